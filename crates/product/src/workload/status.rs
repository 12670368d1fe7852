//! A `Workload`'s next status, from the last one and what a reconcile found. The same facts always give the same status.

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use portwarden_model::names::WORKLOAD_LABEL;
use portwarden_plan::{
    Action, ConfigSpread, Owner, Progress, Write,
    conditions::{self, Succession},
};
use portwarden_workload::{Addresses, Workload, WorkloadStatus};
use serde_json::json;

use crate::product::Outcome;

pub(super) fn next(
    workload: &Workload,
    outcome: &Outcome,
    progress: &Progress,
    config: Option<&ConfigSpread>,
    addresses: Addresses,
    now: Timestamp,
) -> WorkloadStatus {
    let last = workload.status.clone().unwrap_or_default();
    let succession =
        Succession { last: &last.conditions, generation: workload.metadata.generation, now };
    let mut conditions = succession.standard(outcome.refusal, progress, config);
    conditions.extend(outcome.record.condition(&succession));

    let rendered = outcome.applied.and_then(|applied| Some(&applied.units.first()?.rendered));
    // If nothing was rendered, the pods still run what was applied last.
    let (listeners, sidecar, notes) = match rendered {
        Some(rendered) => {
            (rendered.listeners.clone(), rendered.sidecar.clone(), rendered.notes.clone())
        }
        None => (last.listeners, last.sidecar, last.notes),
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
        addresses: addresses.status,
        address_revision: last
            .address_revision
            .max(Some(addresses.revision))
            .filter(|revision| *revision > 0),
        config: config.map(|config| config.counts),
        sidecar,
        notes,
    }
}

/// Nothing, unless the status has changed.
pub(super) fn writes(
    owner: &Owner,
    last: Option<&WorkloadStatus>,
    next: &WorkloadStatus,
) -> Vec<Write> {
    if last == Some(next) {
        return Vec::new();
    }
    let last = last.map_or(&[][..], |status| &status.conditions);
    let events = conditions::events(owner, last, &next.conditions);
    [owner.write(Action::ApplyStatus(json!(next)))].into_iter().chain(events).collect()
}
