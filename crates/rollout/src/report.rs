//! Where a rollout stands, as it is stored on the StatefulSet.

use k8s_openapi::api::apps::v1::StatefulSet;
use serde::{Deserialize, Serialize};

use crate::{Policy, Seconds, annotation, step::TURN, time::end_of};

pub(crate) const VERSION: u32 = 1;

/// Where the rollout of one generation stands. It is the only memory that a rollout has, and the budget does not
/// depend on it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub(crate) version: u32,
    /// The generation of the StatefulSet that this is about.
    pub generation: i64,
    /// The state.
    pub state: State,
    /// The cause as one CamelCase word; see [`Wait::reason`](crate::Wait::reason).
    pub reason: String,
    /// The cause in a sentence.
    pub message: String,
    /// How many replicas have the new revision.
    pub updated: u32,
    /// How many replicas there should be.
    pub replicas: u32,
    /// When this generation was first seen.
    pub started_at: Seconds,
    /// When the rollout last made progress.
    pub progressed_at: Seconds,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) canary: Option<Canary>,
}

/// The first pod to get a revision. It holds across generations, so that scaling gives a bad revision no second pod.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Canary {
    pub revision: String,
    pub ordinal: u32,
}

/// The state of a rollout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    /// Every pod got the new revision and came up.
    Complete,
    /// It is under way, or waits for something that should pass.
    Progressing,
    /// Its owner has stopped it.
    Paused,
    /// It is unlikely to end without help. It goes on by itself if the cause passes.
    Stalled,
}

impl Report {
    /// The report on a StatefulSet's present generation, if there is one.
    pub fn of(object: &StatefulSet) -> Option<Self> {
        Self::stored(object).filter(|report| Some(report.generation) == object.metadata.generation)
    }

    /// The ordinal that was named as the first to get `revision`.
    pub(crate) fn canary_of(object: &StatefulSet, revision: &str) -> Option<u32> {
        let canary = Self::stored(object)?.canary?;
        (canary.revision == revision).then_some(canary.ordinal)
    }

    fn stored(object: &StatefulSet) -> Option<Self> {
        let report: Self =
            serde_json::from_str(object.metadata.annotations.as_ref()?.get(annotation::STATUS)?)
                .ok()?;
        (report.version == VERSION).then_some(report)
    }

    /// Whether it says that the set's strategy or annotations cannot be used.
    pub fn is_about_invalid_settings(&self) -> bool {
        self.reason.starts_with("Invalid")
    }

    /// Time spent complete, paused, misconfigured or waiting for its turn does not count towards the deadline.
    pub(crate) fn is_timed(&self) -> bool {
        !matches!(self.state, State::Complete | State::Paused)
            && self.reason != TURN
            && !self.is_about_invalid_settings()
    }

    /// The waits that the owner asked for come on top of the deadline.
    pub(crate) fn stalls_at(&self, policy: &Policy, min_ready_seconds: u32) -> Seconds {
        let asked =
            policy.canary_seconds.max(min_ready_seconds.saturating_add(policy.pause_seconds));
        end_of(self.progressed_at, asked.saturating_add(policy.progress_deadline_seconds))
    }
}
