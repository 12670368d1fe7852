//! A small Kubernetes: one StatefulSet, its pods, and what `decide` is shown of them.

use std::collections::BTreeMap;

use portwarden_rollout::{
    self as rollout, GateAnswer, Member, Policy, Report, Seconds, Set, Trouble, Wait, annotation,
};

use crate::system::Scenario;

pub const MAX_REPLICAS: usize = 4;
pub const NOW: Seconds = 1000;
/// When the present generation was first seen.
const STARTED: Seconds = NOW - 200;
const MIN_READY_SECONDS: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Revision {
    Old,
    New,
    /// Becomes Ready, then crashes before it has been up for the canary's time.
    Bad,
    /// Runs, and is never Ready.
    Hanging,
    /// Its image does not exist.
    Absent,
}

impl Revision {
    pub fn is_good(self) -> bool {
        matches!(self, Self::Old | Self::New)
    }
}

/// Time is not counted. A pod passes these marks in order, at any pace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Phase {
    /// Being deleted, and still Ready.
    Terminating,
    /// In a crash loop, or unable to start.
    Crashed,
    /// Running for long, and not Ready.
    Unready,
    /// Unready, but only just.
    JustUnready,
    Starting,
    /// Ready for less than `minReadySeconds`.
    Warming,
    /// Available, but it has not yet recovered, so its gate is closed.
    Recovering,
    Available,
    /// Up for longer than the canary's time.
    Steady,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pod {
    pub revision: Revision,
    pub phase: Phase,
    pub restarted: bool,
    pub history: History,
    /// Whether it objects to any member stopping. For a pod, its node is short of memory.
    pub objects: bool,
}

/// Whether a pod that is not Ready ever was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum History {
    NeverReady,
    /// It has been down since before the template last changed.
    FailedBefore,
    /// It is Ready, or has been since that change.
    Ready,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pods(pub [Option<Pod>; MAX_REPLICAS]);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Spec {
    pub revision: Revision,
    pub replicas: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StatefulSet {
    pub generation: u8,
    pub observed_generation: u8,
    pub current_revision: Revision,
    pub reported_complete: bool,
    pub canary: Option<(Revision, u8)>,
}

impl Pods {
    pub fn is_available(&self, ordinal: usize) -> bool {
        self.0[ordinal].is_some_and(|pod| pod.phase >= Phase::Recovering)
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, Pod)> {
        self.0.into_iter().enumerate().filter_map(|(ordinal, pod)| Some((ordinal, pod?)))
    }
}

pub fn policy(scenario: &Scenario) -> Policy {
    Policy::parse(&BTreeMap::from([
        (annotation::MAX_UNAVAILABLE.to_owned(), scenario.budget.to_string()),
        (annotation::POD_ORDER.to_owned(), scenario.pod_order.to_owned()),
        (annotation::WAIT_FOR_MEMORY.to_owned(), "true".to_owned()),
        (annotation::GATE_PORT.to_owned(), "80".to_owned()),
    ]))
    .unwrap()
}

/// The facts that the operator would extract.
pub fn observe(scenario: &Scenario, policy: &Policy, set: StatefulSet, pods: Pods) -> Member {
    let update_revision = scenario.spec(set.observed_generation).revision;
    let canary = set.canary.filter(|(revision, _)| *revision == update_revision);
    let mut member = Member {
        set: Set {
            name: "db".into(),
            generation: set.generation.into(),
            ordinals: 0..scenario.spec(set.generation).replicas.into(),
            min_ready_seconds: if scenario.min_ready { MIN_READY_SECONDS } else { 0 },
            ordered: scenario.ordered,
            observed_generation: set.observed_generation.into(),
            current_revision: name(set.current_revision),
            update_revision: name(update_revision),
            policy: Ok(policy.clone()),
            report: None,
            canary: canary.map(|(_, ordinal)| ordinal.into()),
        },
        pods: pods.iter().map(|(ordinal, pod)| facts(ordinal, pod)).collect(),
    };
    member.set.report = Some(if set.reported_complete {
        Report::complete(&member, NOW)
    } else {
        Report::waiting(&member, &Wait::StaleStatus, STARTED)
    });
    member
}

pub fn facts(ordinal: usize, pod: Pod) -> rollout::Pod {
    let ready_since = match pod.phase {
        Phase::Crashed | Phase::Unready | Phase::JustUnready | Phase::Starting => None,
        Phase::Warming => Some(NOW),
        Phase::Recovering | Phase::Available => Some(NOW - 10),
        Phase::Steady | Phase::Terminating => Some(NOW - 100),
    };
    rollout::Pod {
        name: ["0", "1", "2", "3"][ordinal].into(),
        ordinal: ordinal.try_into().unwrap(),
        revision: name(pod.revision),
        created: STARTED - 100,
        terminates_at: (pod.phase == Phase::Terminating).then_some(NOW),
        ready_since,
        unready_since: match (pod.phase, pod.history) {
            (Phase::JustUnready, History::Ready) => NOW,
            (_, History::Ready) => NOW - 100,
            _ => 0,
        },
        was_ready: pod.history != History::NeverReady,
        running_since: (pod.phase == Phase::Unready).then_some(0),
        trouble: (pod.phase == Phase::Crashed).then(|| match pod.revision {
            Revision::Absent => Trouble::CannotStart("ImagePullBackOff".into()),
            _ => Trouble::CrashLoop,
        }),
        restarted_at: ready_since.filter(|_| pod.restarted),
        gate: if pod.phase == Phase::Recovering {
            GateAnswer::Closed(String::new())
        } else {
            GateAnswer::Open
        },
        node_over_memory_limit: pod.objects,
        ..rollout::Pod::default()
    }
}

fn name(revision: Revision) -> String {
    ["old", "new", "bad", "hanging", "absent"][revision as usize].into()
}
