//! A set of members, and the revision that they are to get.

use std::ops::Range;

use crate::{Policy, PolicyError, Report, Seconds, State, policy::DEFAULT};

/// The facts of a StatefulSet.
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
    /// The patch of its status that makes the newest revision the current one. Under `OnDelete`, older Kubernetes never
    /// does that itself.
    pub fn revision_patch(&self, resource_version: Option<&str>) -> serde_json::Value {
        serde_json::json!({
            "metadata": {"resourceVersion": resource_version},
            "status": {"currentRevision": self.update_revision, "currentReplicas": self.replicas()},
        })
    }

    /// `spec.replicas`.
    pub fn replicas(&self) -> u32 {
        self.ordinals.end.saturating_sub(self.ordinals.start)
    }

    /// Whether the status describes the present spec.
    pub fn status_is_current(&self) -> bool {
        self.observed_generation >= self.generation && !self.update_revision.is_empty()
    }

    /// The settings, or the defaults if they are invalid. No member is changed then, but its state is still shown.
    pub fn policy_or_default(&self) -> &Policy {
        self.policy.as_ref().unwrap_or(&DEFAULT)
    }

    /// Whether this generation's rollout has ended, given the members' revisions. A later failure does not reopen it.
    pub(crate) fn has_ended<'a>(&self, mut revisions: impl Iterator<Item = &'a str>) -> bool {
        self.report.as_ref().is_some_and(|report| report.state == State::Complete)
            && revisions.all(|revision| revision == self.update_revision)
    }

    /// Whether `instant` was no later than when this generation was first seen.
    pub(crate) fn is_before_the_change(&self, instant: Seconds, now: Seconds) -> bool {
        instant <= self.report.as_ref().map_or(now, |report| report.started_at)
    }
}
