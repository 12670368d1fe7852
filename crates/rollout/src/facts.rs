//! All that a decision rests on.

use std::ops::Range;

use crate::{GateAnswer, Policy, PolicyError, Report};

/// An instant, in whole seconds since the Unix epoch, which is as fine as Kubernetes records it.
pub type Seconds = i64;

/// The input of [`decide`](crate::decide).
#[derive(Clone, Copy, Debug)]
pub struct Observed<'a> {
    /// The time of the observation.
    pub now: Seconds,
    /// Where the facts come from.
    pub source: Source,
    /// The set to decide for.
    pub member: &'a Member,
    /// Its group, with or without the set itself.
    pub group: &'a [Member],
}

/// Where facts come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// A watch, which may be behind by any amount.
    Cache,
    /// Uncached lists made just now: first the pods, then the sets, so that no pod is newer than its set's spec.
    Fresh,
}

/// A StatefulSet and the pods that it owns.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// The StatefulSet.
    pub set: Set,
    /// Its pods, in any order.
    pub pods: Vec<Pod>,
}

/// What matters of a StatefulSet.
#[derive(Clone, Debug, PartialEq)]
pub struct Set {
    /// `metadata.name`.
    pub name: String,
    /// `metadata.generation`.
    pub generation: i64,
    /// The ordinals that should have a pod.
    pub ordinals: Range<u32>,
    /// `spec.minReadySeconds`.
    pub min_ready_seconds: u32,
    /// Whether Kubernetes creates a pod only once all before it are available (`OrderedReady`).
    pub ordered: bool,
    /// `status.observedGeneration`.
    pub observed_generation: i64,
    /// `status.currentRevision`.
    pub current_revision: String,
    /// `status.updateRevision`: the revision to roll to, if the status is current.
    pub update_revision: String,
    /// Its settings.
    pub policy: Result<Policy, PolicyError>,
    /// The last report on this generation.
    pub report: Option<Report>,
    /// The ordinal that a report, of this generation or an earlier one, named as the first to get `update_revision`.
    pub canary: Option<u32>,
}

impl Set {
    /// `spec.replicas`.
    pub fn replicas(&self) -> u32 {
        self.ordinals.end.saturating_sub(self.ordinals.start)
    }

    /// Whether the status describes the present spec.
    pub fn status_is_current(&self) -> bool {
        self.observed_generation >= self.generation && !self.update_revision.is_empty()
    }
}

/// What matters of a pod.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pod {
    /// `metadata.name`.
    pub name: String,
    /// The number at the end of its name.
    pub ordinal: u32,
    /// `metadata.uid`.
    pub uid: String,
    /// `metadata.resourceVersion`.
    pub resource_version: String,
    /// The revision that it was made from.
    pub revision: String,
    /// When it was created.
    pub created: Seconds,
    /// When its grace period ends, if it is being deleted. It may still look Ready.
    pub terminates_at: Option<Seconds>,
    /// Since when it has been Ready, if it is.
    pub ready_since: Option<Seconds>,
    /// Since when it has not been Ready, if it is not.
    pub unready_since: Seconds,
    /// Whether it is Ready, or has ever been.
    pub was_ready: bool,
    /// Since when all its containers have been running, if they are and have passed their startup probes.
    pub running_since: Option<Seconds>,
    /// When one of its containers last started again.
    pub restarted_at: Option<Seconds>,
    /// What keeps it from running.
    pub trouble: Option<Trouble>,
    /// The node that it is bound to.
    pub node: Option<String>,
    /// Its node's value of the policy's zone label.
    pub zone: Option<String>,
    /// Whether its node is known to be over the memory limit.
    pub node_over_memory_limit: bool,
    /// What it said at the policy's gate.
    pub gate: GateAnswer,
}

impl Pod {
    /// Whether it is being deleted.
    pub fn is_terminating(&self) -> bool {
        self.terminates_at.is_some()
    }
}

/// What keeps a pod from running.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// No node has room for it yet.
    Unschedulable,
    /// A container cannot start; this is the kubelet's word for it.
    CannotStart(String),
    /// A container keeps crashing.
    CrashLoop,
}
