//! A small cluster: Kubernetes, the brokers, and what can go wrong with either.

use std::collections::BTreeMap;

use crate::{admin::NodeId, brokers::Intent};

/// A revision whose brokers never start.
pub const BAD: u8 = 9;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Spec {
    pub revision: u8,
    pub replicas: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    Starting,
    /// Ready, but not for long enough for the cluster's report to know.
    Fresh,
    Steady,
    Crashed,
    Terminating,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pod {
    pub serial: u8,
    pub revision: u8,
    pub phase: Phase,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Slot {
    pub pod: Option<Pod>,
    pub pods_made: u8,
    /// The id on its disk.
    pub disk: Option<NodeId>,
    pub is_retired: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    Working,
    Draining,
    Drained,
    /// By a pod's stop hook, which its next start undoes.
    Hooked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    pub ordinal: u32,
    pub mode: Mode,
    pub is_leaving: bool,
    /// What the cluster last reported.
    pub seems_alive: bool,
    /// From its eviction by the operator until it has caught up.
    pub is_restarting: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct World {
    /// The StatefulSet's template and count.
    pub set: Spec,
    pub current_revision: u8,
    pub is_complete: bool,
    pub canary: Option<u32>,
    pub slots: [Slot; 4],
    pub members: BTreeMap<NodeId, Member>,
    pub next_id: NodeId,
    pub intent: Intent,
    pub is_silent: bool,
    pub keeps_data: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Event {
    /// Whatever comes next for the pod of this ordinal.
    Pod(u32),
    /// The same for a member: a drain or a decommission ends, or it catches up.
    Member(NodeId),
    /// The cluster's report catches up.
    Report,
    AnswerAgain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    Crash(u32),
    NodeDrain(u32),
    Silence,
}

impl World {
    /// A cluster at rest, whose ids run against its ordinals.
    pub fn new(spec: Spec, keeps_data: bool) -> Self {
        let (mut slots, mut members) = ([Slot::default(); 4], BTreeMap::new());
        for (ordinal, id) in (0..spec.replicas).rev().zip(0..) {
            let pod = Some(Pod { serial: 0, revision: spec.revision, phase: Phase::Steady });
            slots[ordinal as usize] = Slot { pod, pods_made: 0, disk: Some(id), is_retired: false };
            members.insert(id, Member::new(ordinal));
        }
        Self {
            set: spec,
            current_revision: spec.revision,
            is_complete: true,
            canary: None,
            slots,
            members,
            next_id: 10,
            intent: Intent::default(),
            is_silent: false,
            keeps_data,
        }
    }

    pub fn is_alive(&self, id: NodeId) -> bool {
        let runs = |pod: Pod| matches!(pod.phase, Phase::Fresh | Phase::Steady);
        self.slots.iter().any(|slot| slot.disk == Some(id) && slot.pod.is_some_and(runs))
    }

    pub fn events(&self) -> impl Iterator<Item = (Event, Self)> {
        let all = (0..4).map(Event::Pod).chain(self.members.keys().copied().map(Event::Member));
        let all = all.chain([Event::Report, Event::AnswerAgain]);
        all.map(|event| (event, self.after(event))).filter(move |(_, next)| next != self)
    }

    pub fn after(&self, event: Event) -> Self {
        let mut next = self.clone();
        match event {
            Event::Pod(ordinal) => next.advance_pod(ordinal),
            Event::Member(id) => next.advance_member(id),
            Event::Report => {
                for (id, member) in &mut next.members {
                    member.seems_alive = self.is_alive(*id);
                }
            }
            Event::AnswerAgain => next.is_silent = false,
        }
        next
    }

    fn advance_pod(&mut self, ordinal: u32) {
        let is_reported =
            self.members.iter().all(|(id, member)| member.seems_alive == self.is_alive(*id));
        let (is_wanted, slot) = (ordinal < self.set.replicas, &mut self.slots[ordinal as usize]);
        let Some(pod) = &mut slot.pod else {
            if is_wanted {
                slot.pods_made += 1;
                slot.pod = Some(Pod {
                    serial: slot.pods_made,
                    revision: self.set.revision,
                    phase: Phase::Starting,
                });
            }
            return;
        };
        let is_rejected = slot.disk.is_some_and(|id| !self.members.contains_key(&id));
        match pod.phase {
            Phase::Terminating => {
                slot.pod = None;
                slot.disk.take_if(|_| !self.keeps_data);
            }
            _ if !is_wanted => pod.phase = Phase::Terminating,
            Phase::Starting | Phase::Crashed if pod.revision == BAD || is_rejected => {
                pod.phase = Phase::Crashed;
            }
            Phase::Starting | Phase::Crashed => {
                pod.phase = Phase::Fresh;
                let id = *slot.disk.get_or_insert(self.next_id);
                self.next_id = self.next_id.max(id + 1);
                let member = self.members.entry(id).or_insert(Member::new(ordinal));
                if member.mode == Mode::Hooked {
                    member.mode = Mode::Working;
                }
            }
            Phase::Fresh if is_reported => pod.phase = Phase::Steady,
            Phase::Fresh | Phase::Steady => {}
        }
    }

    fn advance_member(&mut self, id: NodeId) {
        let is_alive = self.is_alive(id);
        let Some(member) = self.members.get_mut(&id) else { return };
        match member.mode {
            _ if member.is_leaving => _ = self.members.remove(&id),
            Mode::Draining if is_alive => member.mode = Mode::Drained,
            Mode::Working if is_alive => member.is_restarting = false,
            _ => {}
        }
    }

    pub fn faults(&self) -> Vec<Fault> {
        let is_up = |ordinal: &u32| {
            self.slots[*ordinal as usize].pod.is_some_and(|pod| pod.phase == Phase::Steady)
        };
        let of_pods = (0..4)
            .filter(is_up)
            .flat_map(|ordinal| [Fault::Crash(ordinal), Fault::NodeDrain(ordinal)]);
        of_pods.chain((!self.is_silent).then_some(Fault::Silence)).collect()
    }

    pub fn suffer(&mut self, fault: Fault) {
        match fault {
            Fault::Crash(ordinal) => self.set_phase(ordinal, Phase::Crashed),
            Fault::NodeDrain(ordinal) => {
                self.set_phase(ordinal, Phase::Terminating);
                let is_free = self.members.values().all(|member| member.mode == Mode::Working);
                let own =
                    self.slots[ordinal as usize].disk.and_then(|id| self.members.get_mut(&id));
                if let Some(member) = own.filter(|_| is_free) {
                    member.mode = Mode::Hooked;
                }
            }
            Fault::Silence => self.is_silent = true,
        }
    }

    pub fn set_phase(&mut self, ordinal: u32, phase: Phase) {
        if let Some(pod) = &mut self.slots[ordinal as usize].pod {
            pod.phase = phase;
        }
    }

    /// A change to the StatefulSet's spec, which starts a new report.
    pub fn set_spec(&mut self, spec: Spec) {
        if spec != self.set {
            self.canary.take_if(|_| spec.revision != self.set.revision);
            (self.set, self.is_complete) = (spec, false);
        }
    }
}

impl Member {
    fn new(ordinal: u32) -> Self {
        Self {
            ordinal,
            mode: Mode::Working,
            is_leaving: false,
            seems_alive: true,
            is_restarting: false,
        }
    }
}
