//! Where a rollout stands, as it is stored on the StatefulSet.

use k8s_openapi::api::apps::v1::StatefulSet;
use serde::{Deserialize, Serialize};

use crate::{Down, Member, Policy, Seconds, Set, Wait, annotation, health::end_of, step::TURN};

const VERSION: u32 = 1;

/// Where the rollout of one generation stands. It is the only memory that a rollout has, and the budget does not
/// depend on it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    version: u32,
    /// The generation of the StatefulSet that this is about.
    pub generation: i64,
    /// The state in a word.
    pub state: State,
    /// The cause in a word; see [`Wait::reason`].
    pub reason: String,
    /// The cause in a sentence.
    pub message: String,
    /// How many replicas have the new revision.
    pub updated: u32,
    /// How many replicas there should be.
    pub replicas: u32,
    /// When this generation was first seen.
    pub started_at: Seconds,
    /// When the rollout last moved on.
    pub progressed_at: Seconds,
    #[serde(skip_serializing_if = "Option::is_none")]
    canary: Option<Canary>,
}

/// The first pod to get a revision. It holds across generations, so that scaling gives a bad revision no second pod.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Canary {
    revision: String,
    ordinal: u32,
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

    /// The report on a rollout that has ended.
    pub fn complete(member: &Member, now: Seconds) -> Self {
        let message = format!("every pod has revision {}", member.set.update_revision);
        Self::new(member, now, State::Complete, "Complete", message)
    }

    /// The report on a rollout that waits. It equals the last one unless something has changed.
    pub fn waiting(member: &Member, wait: &Wait, now: Seconds) -> Self {
        let state = match wait {
            Wait::Paused => State::Paused,
            Wait::Invalid(_) | Wait::PodDown { why: Down::Failing(_), .. } => State::Stalled,
            _ => State::Progressing,
        };
        let ordinal = match wait {
            Wait::Starting { ordinal, .. } => Some(*ordinal),
            _ => member.set.canary,
        };
        let report = Self {
            canary: ordinal
                .map(|ordinal| Canary { revision: member.set.update_revision.clone(), ordinal }),
            ..Self::new(member, now, state, wait.reason(), wait.to_string())
        };
        match &member.set.policy {
            Ok(policy)
                if state == State::Progressing
                    && report.is_timed()
                    && now >= report.stalls_at(&member.set, policy) =>
            {
                let message =
                    format!("no progress for {} s: {wait}", policy.progress_deadline_seconds);
                Self {
                    state: State::Stalled,
                    reason: "ProgressDeadlineExceeded".to_owned(),
                    message,
                    ..report
                }
            }
            _ => report,
        }
    }

    fn new(member: &Member, now: Seconds, state: State, reason: &str, message: String) -> Self {
        let set = &member.set;
        let updated = member
            .replicas()
            .filter(|pod| set.status_is_current() && member.is_updated(pod))
            .count();
        let mut report = Self {
            version: VERSION,
            generation: set.generation,
            state,
            reason: reason.to_owned(),
            message,
            updated: u32::try_from(updated).unwrap_or(u32::MAX),
            replicas: set.replicas(),
            started_at: now,
            progressed_at: now,
            canary: None,
        };
        if let Some(last) = &set.report {
            report.started_at = last.started_at;
            if report.updated <= last.updated && report.is_timed() == last.is_timed() {
                report.progressed_at = last.progressed_at;
            }
        }
        report
    }

    /// Whether it says that the set's strategy or annotations cannot be used.
    pub fn is_about_invalid_settings(&self) -> bool {
        self.reason.starts_with("Invalid")
    }

    /// Time spent complete, paused, misconfigured or waiting for its turn does not count towards the deadline.
    fn is_timed(&self) -> bool {
        !matches!(self.state, State::Complete | State::Paused)
            && self.reason != TURN
            && !self.is_about_invalid_settings()
    }

    /// The waits that the owner asked for come on top of the deadline.
    pub(crate) fn stalls_at(&self, set: &Set, policy: &Policy) -> Seconds {
        let asked =
            policy.canary_seconds.max(set.min_ready_seconds.saturating_add(policy.pause_seconds));
        end_of(self.progressed_at, asked.saturating_add(policy.progress_deadline_seconds))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{NOW, member};

    fn unready() -> Wait {
        Wait::PodDown { pod: "db-2".into(), why: Down::Unready }
    }

    fn after(first: &Wait, pods: &str, seconds: Seconds) -> (Report, Report) {
        let first = Report::waiting(&member("old old new", &[]), first, NOW);
        let mut later = member(pods, &[]);
        later.set.report = Some(first.clone());
        (first, Report::waiting(&later, &unready(), NOW + seconds))
    }

    #[test]
    fn the_same_wait_gives_the_same_report() {
        let (first, second) = after(&unready(), "old old new", 630);
        assert_eq!(first, second);
    }

    #[test]
    fn no_progress_past_the_deadline_is_a_stall() {
        let (_, report) = after(&unready(), "old old new", 631);
        assert_eq!(
            (report.state, &*report.message),
            (State::Stalled, "no progress for 600 s: pod db-2 is not ready")
        );
    }

    #[test]
    fn progress_a_resume_and_its_turn_restart_the_deadline() {
        assert_eq!(after(&unready(), "old new new", 9000).1.state, State::Progressing);
        assert_eq!(after(&Wait::Paused, "old old new", 9000).1.state, State::Progressing);
        assert_eq!(
            after(&Wait::Turn { set: "a".into() }, "old old new", 9000).1.state,
            State::Progressing
        );
    }

    #[test]
    fn the_canary_outlasts_a_generation_but_not_its_revision() {
        let starting = Wait::Starting { pod: "db-2".into(), ordinal: 2 };
        let report = Report::waiting(&member("old old old", &[]), &starting, NOW);
        let annotations = json!({annotation::STATUS: serde_json::to_string(&report).unwrap()});
        let object = json!({"metadata": {"generation": 3, "annotations": annotations}});
        let object = serde_json::from_value(object).unwrap();
        let canaries = ["new", "newer"].map(|revision| Report::canary_of(&object, revision));
        assert_eq!((Report::of(&object), canaries), (None, [Some(2), None]));
    }

    #[test]
    fn only_a_known_version_about_this_generation_is_read() {
        let read = |version, generation| {
            let stored = json!({"version": version, "generation": 2, "state": "Paused", "reason": "Paused",
                "message": "", "updated": 1, "replicas": 3, "startedAt": 5, "progressedAt": 6});
            let annotations = json!({annotation::STATUS: stored.to_string()});
            let object =
                json!({"metadata": {"generation": generation, "annotations": annotations}});
            Report::of(&serde_json::from_value(object).unwrap()).map(|report| report.state)
        };
        assert_eq!([read(1, 2), read(1, 3), read(2, 2)], [Some(State::Paused), None, None]);
    }
}
