//! The real [`next`], on what it would see of a [`World`], and what its steps do there.

use portwarden_plan::Halt;
use portwarden_rollout::{self as rollout, Policy, Set, Target, Trouble, Wait};
use serde_json::json;

use super::world::{Mode, Phase, Spec, World};
use crate::{
    admin::NodeId,
    brokers::{BrokerPod, Cluster, Intent, Leaver, Node, Overview, Probes, Step, next},
};

const NOW: i64 = 1000;

/// One write or call. The operator may be killed before any.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Write {
    Journal(Intent),
    Drain(NodeId),
    Release(NodeId),
    /// The ordinal and the serial number of the pod.
    Evict(u32, u8),
    /// The same, if it is still in this phase.
    Delete(u32, u8, Phase),
    Decommission(NodeId),
    Recommission(NodeId),
    MarkClaim(Leaver),
    Scale(u32),
    NameCanary(u32),
    Finish,
}

/// A fact that is hidden from the operator, to show that a promise rests on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blind {
    EndOfDrain,
    Recovery,
    OwnIntent,
    Membership,
}

pub struct Operator<'a> {
    pub world: &'a World,
    pub blind: Option<Blind>,
}

impl Operator<'_> {
    /// The writes of one reconcile, in order.
    pub fn plan(&self, wanted: Option<u32>) -> Vec<Write> {
        let world = self.world;
        let decision = next(&self.cluster(wanted), self).unwrap();
        let pod = |target: &Target| {
            let ordinal: u32 = target.name.rsplit('-').next().unwrap().parse().unwrap();
            (ordinal, world.slots[ordinal as usize].pod.unwrap())
        };
        let mut intent = world.intent.clone();
        match decision.step {
            Step::Intend(intent) => vec![Write::Journal(intent)],
            Step::Drain(id) => vec![Write::Drain(id)],
            Step::Release(id) => {
                intent.drain.take_if(|drain| drain.id == id);
                vec![Write::Release(id), Write::Journal(intent)]
            }
            Step::Evict(target) => vec![Write::Evict(pod(&target).0, pod(&target).1.serial)],
            Step::Delete(target) => {
                vec![Write::Delete(pod(&target).0, pod(&target).1.serial, pod(&target).1.phase)]
            }
            Step::Decommission(id) => vec![Write::Decommission(id)],
            Step::Recommission(id) => vec![Write::Recommission(id)],
            Step::Retire(leaver) => {
                vec![Write::MarkClaim(leaver), Write::Journal(Intent { leaver: None, ..intent })]
            }
            Step::Shrink(replicas) => vec![Write::Scale(replicas)],
            Step::Finish => vec![Write::Finish],
            Step::Wait(Wait::Starting { ordinal, .. }) => vec![Write::NameCanary(ordinal)],
            Step::Wait(_) | Step::Idle => Vec::new(),
        }
    }

    fn cluster(&self, wanted: Option<u32>) -> Cluster {
        let world = self.world;
        let node = |(id, member): (&NodeId, &super::world::Member)| Node {
            id: *id,
            ordinal: Some(member.ordinal),
            is_alive: member.seems_alive,
            is_leaving: member.is_leaving,
            in_maintenance: member.mode != Mode::Working,
        };
        let mut nodes: Vec<_> = world.members.iter().map(node).collect();
        nodes.retain(|node| self.blind != Some(Blind::Membership) || !node.is_leaving);
        let complaint =
            nodes.iter().any(|node| !node.is_alive).then(|| "nodes are down".to_owned());
        let mut intent = world.intent.clone();
        intent
            .drain
            .take_if(|drain| self.blind == Some(Blind::OwnIntent) && self.is_gone(&drain.pod));
        Cluster {
            now: NOW,
            set: self.set(),
            pods: (0..4).filter_map(|ordinal| self.pod(ordinal)).collect(),
            overview: if world.is_silent {
                Err("silent".to_owned())
            } else {
                Ok(Overview { nodes, leaderless: None, complaint })
            },
            wanted,
            intent,
            lack: None,
            keeps_data: world.keeps_data,
        }
    }

    fn is_gone(&self, uid: &str) -> bool {
        (0..4).filter_map(|ordinal| self.pod(ordinal)).all(|pod| pod.pod.uid != uid)
    }

    fn set(&self) -> Set {
        let World {
            set: Spec { revision, replicas }, current_revision, is_complete, canary, ..
        } = *self.world;
        let report = json!({
            "version": 1, "generation": 1, "state": if is_complete { "Complete" } else { "Progressing" },
            "reason": "", "message": "", "updated": 0, "replicas": replicas, "startedAt": NOW, "progressedAt": NOW,
        });
        Set {
            name: "rp".to_owned(),
            generation: 1,
            ordinals: 0..replicas,
            min_ready_seconds: 12,
            ordered: false,
            observed_generation: 1,
            current_revision: current_revision.to_string(),
            update_revision: revision.to_string(),
            policy: Ok(Policy::default()),
            report: serde_json::from_value(report).unwrap(),
            canary,
        }
    }

    fn pod(&self, ordinal: u32) -> Option<BrokerPod> {
        let slot = self.world.slots[ordinal as usize];
        let own = slot.pod?;
        let ready_since = match own.phase {
            Phase::Fresh => Some(NOW),
            Phase::Steady | Phase::Terminating => Some(0),
            Phase::Starting | Phase::Crashed => None,
        };
        let pod = rollout::Pod {
            name: format!("rp-{ordinal}"),
            ordinal,
            uid: format!("{ordinal}/{}", own.serial),
            revision: own.revision.to_string(),
            terminates_at: (own.phase == Phase::Terminating).then_some(NOW),
            ready_since,
            unready_since: NOW,
            was_ready: own.phase != Phase::Starting,
            trouble: (own.phase == Phase::Crashed).then_some(Trouble::CrashLoop),
            ..rollout::Pod::default()
        };
        let answers = ready_since.is_some() && !self.world.is_silent;
        let id = slot.disk.filter(|_| answers && self.blind != Some(Blind::Membership));
        Some(BrokerPod { pod, id, is_started: ready_since.is_some(), needs_restart: false })
    }

    fn member(&self, ordinal: u32) -> Option<&super::world::Member> {
        self.world.members.get(&self.world.slots[ordinal as usize].disk?)
    }
}

impl Probes for Operator<'_> {
    fn may_restart(&self, _: &Target, _: u32) -> Result<Result<(), Wait>, Halt> {
        Ok(Ok(()))
    }

    fn is_drained(&self, ordinal: u32) -> Result<Result<bool, Wait>, Halt> {
        let is_drained = self
            .member(ordinal)
            .is_some_and(|member| matches!(member.mode, Mode::Drained | Mode::Hooked));
        Ok(Ok(is_drained || self.blind == Some(Blind::EndOfDrain)))
    }

    fn has_caught_up(&self, ordinal: u32) -> Result<Result<(), String>, Halt> {
        let lags = self.member(ordinal).is_some_and(|member| member.is_restarting);
        Ok(if lags && self.blind != Some(Blind::Recovery) { Err(String::new()) } else { Ok(()) })
    }

    fn widest_topic(&self) -> Result<Result<Option<(String, usize)>, Wait>, Halt> {
        Ok(Ok(None))
    }

    fn progress(&self, _: NodeId) -> Result<String, Halt> {
        Ok(String::new())
    }
}

impl Write {
    /// Returns whether it succeeded.
    pub fn make(&self, world: &mut World) -> bool {
        let is_free = |id: &NodeId| {
            world.members.iter().all(|(other, member)| other == id || member.mode == Mode::Working)
        };
        let pod = |ordinal: &u32, serial: &u8| {
            world.slots[*ordinal as usize].pod.filter(|pod| pod.serial == *serial)
        };
        match self {
            Self::Drain(_) | Self::Release(_) | Self::Decommission(_) | Self::Recommission(_)
                if world.is_silent =>
            {
                return false;
            }
            Self::Drain(id) if !is_free(id) => return false,
            Self::Drain(id)
            | Self::Release(id)
            | Self::Decommission(id)
            | Self::Recommission(id) => {
                let Some(member) = world.members.get_mut(id) else {
                    return matches!(self, Self::Release(_));
                };
                match self {
                    Self::Drain(_) => member.mode = Mode::Draining,
                    Self::Release(_) => member.mode = Mode::Working,
                    _ => member.is_leaving = matches!(self, Self::Decommission(_)),
                }
            }
            Self::Evict(ordinal, serial) if pod(ordinal, serial).is_none() => return false,
            Self::Delete(ordinal, serial, phase)
                if pod(ordinal, serial).is_none_or(|pod| pod.phase != *phase) =>
            {
                return false;
            }
            Self::Evict(ordinal, _) | Self::Delete(ordinal, ..) => {
                world.set_phase(*ordinal, Phase::Terminating);
                if let Some(member) =
                    world.slots[*ordinal as usize].disk.and_then(|id| world.members.get_mut(&id))
                {
                    member.is_restarting |= matches!(self, Self::Evict(..));
                }
            }
            Self::Journal(intent) => world.intent = intent.clone(),
            Self::MarkClaim(leaver) => {
                let slot = &mut world.slots[leaver.ordinal as usize];
                slot.is_retired |= world.keeps_data && slot.disk == Some(leaver.id);
            }
            Self::Scale(replicas) => world.set_spec(Spec { replicas: *replicas, ..world.set }),
            Self::NameCanary(ordinal) => world.canary = Some(*ordinal),
            Self::Finish => {
                (world.current_revision, world.is_complete, world.canary) =
                    (world.set.revision, true, None);
            }
        }
        true
    }
}
