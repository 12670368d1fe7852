//! Makes the report: how far a rollout is, and whether it has stalled.

use crate::{
    AsReplica, Down, Member, Report, Seconds, State, Wait,
    census::Census,
    report::{Canary, VERSION},
};

impl Report {
    /// The report on a rollout that has ended.
    pub fn complete(member: &Member<impl AsReplica>, now: Seconds) -> Self {
        let message = format!("every pod has revision {}", member.set.update_revision);
        Self::new(&member.census(now), State::Complete, "Complete", message)
    }

    /// The report on a rollout that waits. It equals the last one unless something has changed.
    pub fn waiting(member: &Member<impl AsReplica>, wait: &Wait, now: Seconds) -> Self {
        let state = match wait {
            Wait::Paused => State::Paused,
            Wait::Invalid(_) | Wait::PodDown { why: Down::Failing(_), .. } => State::Stalled,
            _ => State::Progressing,
        };
        let ordinal = match wait {
            Wait::Starting { ordinal, .. } => Some(*ordinal),
            _ => member.set.canary,
        };
        let mut report = Self::new(&member.census(now), state, wait.reason(), wait.to_string());
        let revision = member.set.update_revision.clone();
        report.canary = ordinal.map(|ordinal| Canary { revision, ordinal });
        if let Ok(policy) = &member.set.policy
            && state == State::Progressing
            && report.is_timed()
            && now >= report.stalls_at(policy, member.set.min_ready_seconds)
        {
            let deadline = policy.progress_deadline_seconds;
            (report.state, report.reason) = (State::Stalled, "ProgressDeadlineExceeded".to_owned());
            report.message = format!("no progress for {deadline} s: {wait}");
        }
        report
    }

    fn new(census: &Census, state: State, reason: &str, message: String) -> Self {
        let (set, now) = (census.set, census.now);
        let updated = if set.status_is_current() { census.updated().count() } else { 0 };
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
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        annotation,
        fixtures::{NOW, member},
    };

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
