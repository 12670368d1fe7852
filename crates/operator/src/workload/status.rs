//! The next status, from the last one and what a reconcile found. The same facts always give the same status.

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};
use kube::ResourceExt;
use portwarden_model::names::WORKLOAD_LABEL;
use portwarden_workload::{Rendered, Workload, WorkloadStatus};

use super::{
    progress::{ConfigSpread, Progress, Wait},
    refusal::Refusal,
};
use crate::events::Level;

const ACCEPTED: &str = "Accepted";
const CONFIG_CURRENT: &str = "ConfigCurrent";
const READY: &str = "Ready";
const MAX_MESSAGE_BYTES: usize = 8192;

pub(super) fn next(
    workload: &Workload,
    outcome: Result<&Rendered, &Refusal>,
    progress: &Progress,
    config: Option<&ConfigSpread>,
    now: Timestamp,
) -> WorkloadStatus {
    let last = workload.status.clone().unwrap_or_default();
    let condition = |type_: &str, wait: Option<&Wait>, reason: &str, message: String| {
        let Wait { reason, mut message } =
            wait.cloned().unwrap_or_else(|| Wait::new(reason, message));
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        let status = if wait.is_none() { "True" } else { "False" };
        let unchanged = find(&last, type_).filter(|last| last.status == status);
        Condition {
            type_: type_.to_owned(),
            status: status.to_owned(),
            reason,
            message,
            observed_generation: workload.metadata.generation,
            last_transition_time: unchanged
                .map_or(Time(now), |last| last.last_transition_time.clone()),
        }
    };

    let refusal = outcome.err().map(|refusal| Wait::new(&refusal.reason, &refusal.message));
    let mut conditions =
        vec![condition(ACCEPTED, refusal.as_ref(), "Applied", "the spec is applied".to_owned())];
    if let Some(ConfigSpread { counts, wait }) = config {
        let message = format!(
            "all pods current: {} of {} run the current config",
            counts.current_pods, counts.pods
        );
        conditions.push(condition(CONFIG_CURRENT, wait.as_ref(), "AllPodsCurrent", message));
    }
    let wait = refusal
        .as_ref()
        .or(progress.wait.as_ref())
        .or(config.and_then(|config| config.wait.as_ref()));
    let message =
        format!("{} of {} pods are up to date and available", progress.available, progress.desired);
    conditions.push(condition(READY, wait, "Available", message));

    // After a refusal the pods still run what was applied last.
    let (listeners, sidecar, notes) = match outcome {
        Ok(rendered) => {
            (rendered.listeners.clone(), rendered.sidecar.clone(), rendered.notes.clone())
        }
        Err(_) => (last.listeners, last.sidecar, last.notes),
    };
    WorkloadStatus {
        observed_generation: workload.metadata.generation,
        conditions,
        replicas: progress.replicas,
        updated_replicas: progress.updated,
        ready_replicas: progress.ready,
        available_replicas: progress.available,
        selector: Some(format!("{WORKLOAD_LABEL}={}", workload.name_any())),
        listeners,
        config: config.map(|config| config.counts),
        sidecar,
        notes,
    }
}

/// The conditions whose change deserves an Event.
pub(super) fn news<'a>(
    last: Option<&WorkloadStatus>,
    next: &'a WorkloadStatus,
) -> Vec<(Level, &'a Condition)> {
    let level = |condition: &Condition| {
        let before = last.and_then(|last| find(last, &condition.type_));
        let new_reason = before.is_none_or(|before| before.reason != condition.reason);
        let new_message = before.is_none_or(|before| before.message != condition.message);
        match (condition.type_.as_str(), condition.status == "True") {
            (ACCEPTED, false) => new_message.then_some(Level::Warning),
            (CONFIG_CURRENT, false) => {
                (new_reason && condition.reason != "Reloading").then_some(Level::Warning)
            }
            (READY, true) => new_reason.then_some(Level::Normal),
            _ => None,
        }
    };
    next.conditions.iter().filter_map(|condition| Some((level(condition)?, condition))).collect()
}

pub(super) fn is_accepted(status: &WorkloadStatus) -> bool {
    find(status, ACCEPTED).is_some_and(|condition| condition.status == "True")
}

pub(super) fn is_ready(status: &WorkloadStatus) -> bool {
    find(status, READY).is_some_and(|condition| condition.status == "True")
}

fn find<'a>(status: &'a WorkloadStatus, type_: &str) -> Option<&'a Condition> {
    status.conditions.iter().find(|condition| condition.type_ == type_)
}

#[cfg(test)]
mod tests {
    use portwarden_workload::{SidecarPin, WorkloadSpec};

    use super::*;

    fn step(
        workload: &mut Workload,
        outcome: Result<&Rendered, &Refusal>,
        second: i64,
    ) -> Vec<(Level, String)> {
        let status = next(
            workload,
            outcome,
            &Progress::default(),
            None,
            Timestamp::from_second(second).unwrap(),
        );
        let news = news(workload.status.as_ref(), &status)
            .into_iter()
            .map(|(level, it)| (level, it.reason.clone()))
            .collect();
        workload.status = Some(status);
        news
    }

    fn rendered() -> Rendered {
        let sidecar = Some(SidecarPin {
            image: "old".into(),
            pull_secrets: vec![],
            template_hash: "1".into(),
        });
        Rendered {
            objects: vec![],
            listeners: vec![],
            holds_host_ports: false,
            sidecar,
            notes: vec![],
        }
    }

    #[test]
    fn time_alone_changes_nothing() {
        let mut workload = Workload::new("web", WorkloadSpec::default());
        assert_eq!(
            step(&mut workload, Ok(&rendered()), 1),
            [(Level::Normal, "Available".to_owned())]
        );
        let first = workload.status.clone();
        assert_eq!(step(&mut workload, Ok(&rendered()), 2), []);
        assert_eq!(workload.status, first);
    }

    #[test]
    fn a_refusal_is_told_once_and_keeps_what_was_applied() {
        let mut workload = Workload::new("web", WorkloadSpec::default());
        step(&mut workload, Ok(&rendered()), 1);
        let refusal = Refusal::new("HostPortConflict", "taken".into());
        assert_eq!(
            step(&mut workload, Err(&refusal), 2),
            [(Level::Warning, refusal.reason.clone())]
        );
        assert_eq!(step(&mut workload, Err(&refusal), 3), []);
        let status = workload.status.unwrap();
        assert!(!is_accepted(&status) && !is_ready(&status));
        assert_eq!(status.sidecar, rendered().sidecar);
    }
}
