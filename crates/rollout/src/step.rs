//! What to do next, or why to do nothing.

use crate::PolicyError;

/// The one thing to do next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// The cache suggests a write: read the group without the cache, and decide again.
    Confirm,
    /// Evict this outdated pod, if it still has this UID. A refusal must not be retried on the same facts.
    Evict(Target),
    /// Delete this outdated, broken pod, if it still has this UID and resource version, and so is still broken.
    Delete(Target),
    /// Every pod is updated and up: record the new revision as current, and the rollout as complete.
    Finish,
    /// Nothing may be done yet.
    Wait(Wait),
    /// Nothing is left to do.
    Done,
}

/// The pod to take down, exactly as it was seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target<Text = String> {
    /// `metadata.name`.
    pub name: Text,
    /// `metadata.uid`.
    pub uid: Text,
    /// `metadata.resourceVersion`.
    pub resource_version: Text,
}

impl Target<&str> {
    pub(crate) fn into_owned(self) -> Target {
        Target {
            name: self.name.into(),
            uid: self.uid.into(),
            resource_version: self.resource_version.into(),
        }
    }
}

/// Why a rollout waits. The text has no countdown in it, so it changes only when the cause does.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum Wait {
    #[error(transparent)]
    Invalid(PolicyError),
    #[error("the rollout is paused")]
    Paused,
    #[error("the StatefulSet controller has not yet seen the latest spec")]
    StaleStatus,
    #[error("pod {pod} is the first to get the new revision")]
    Starting { pod: String, ordinal: u32 },
    #[error("pod {pod} came back with revision {got:?}, not {wanted:?}")]
    UnwantedRevision { pod: String, got: String, wanted: String },
    #[error("pod {pod} is being scaled away")]
    ScalingDown { pod: String },
    #[error("pod {pod} {why}")]
    PodDown { pod: String, why: Down },
    #[error("pod {pod} is the canary and must stay up for {seconds} s")]
    Canary { pod: String, seconds: u32 },
    #[error("node {node}, which hosts pod {pod}, is over the memory limit")]
    NodeOverMemoryLimit { node: String, pod: String },
    #[error("{message}")]
    Objection { reason: &'static str, message: String },
    #[error("StatefulSet {set} rolls first")]
    Turn { set: String },
    #[error("StatefulSet {set} of the same group is not whole: {why}")]
    Peer { set: String, why: Box<Wait> },
    #[error("a disruption budget protects pod {pod}: {message}")]
    DisruptionBudget { pod: String, message: String },
    #[error("pod {pod} could not be taken down: {message}")]
    Refused { pod: String, message: String },
}

/// Why a member counts as down, the most telling reason first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum Down {
    #[error("is failing: {0}")]
    Failing(String),
    #[error("cannot be scheduled")]
    Unschedulable,
    #[error("is terminating")]
    Terminating,
    #[error("is not ready")]
    Unready,
    #[error("restarted and must stay up for {0} s")]
    Restarted(u32),
    #[error("must stay ready for {0} s")]
    Warming(u32),
    #[error("has not passed the gate: {0}")]
    Gated(String),
    #[error("has not recovered: {0}")]
    Recovering(String),
    #[error("rests for {0} s")]
    Resting(u32),
    #[error("does not exist yet")]
    Missing,
}

impl Wait {
    /// What to wait for after the API server has refused to take `pod` down.
    pub fn refused(pod: &Target, status: &kube::core::Status) -> Self {
        let pod = pod.name.clone();
        let mut causes = status.details.iter().flat_map(|details| &details.causes);
        match causes.find(|cause| cause.reason == "DisruptionBudget") {
            Some(cause) => Self::DisruptionBudget { pod, message: cause.message.clone() },
            None => Self::Refused { pod, message: status.message.chars().take(400).collect() },
        }
    }

    /// One word for the cause, from a fixed list, as conditions, Events and metrics want it.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Invalid(PolicyError::Strategy(_)) => "InvalidStrategy",
            Self::Invalid(_) => "InvalidAnnotation",
            Self::Paused => "Paused",
            Self::StaleStatus => "StaleStatus",
            Self::Starting { .. } => "Starting",
            Self::UnwantedRevision { .. } => "UnwantedRevision",
            Self::ScalingDown { .. } => "ScalingDown",
            Self::PodDown { why: Down::Failing(_), .. } => "PodFailing",
            Self::PodDown { why: Down::Restarted(_), .. } => "PodRestarted",
            Self::PodDown { why: Down::Gated(_), .. } => "GateClosed",
            Self::PodDown { why: Down::Recovering(_), .. } => "Recovering",
            Self::PodDown { why: Down::Resting(_), .. } => "PauseBetweenPods",
            Self::PodDown { .. } => "PodUnavailable",
            Self::Canary { .. } => "Canary",
            Self::NodeOverMemoryLimit { .. } => "NodeOverMemoryLimit",
            Self::Objection { reason, .. } => reason,
            Self::Turn { .. } => TURN,
            Self::Peer { .. } => "GroupNotWhole",
            Self::DisruptionBudget { .. } => "DisruptionBudget",
            Self::Refused { .. } => "TakedownRefused",
        }
    }
}

pub(crate) const TURN: &str = "GroupOrder";
