//! Runs the rules on what was rendered, against everything else in the cluster.

use portwarden_check::Facts;
use portwarden_engine::IgnoreAnnotation;
use portwarden_manifest::Object;
use portwarden_model::{Finding, ObjectRef, Severity};
use portwarden_workload::{Rendered, Workload};
use serde_json::json;
use tokio::sync::MutexGuard;

use super::{
    State,
    memory::Memory,
    refusal::{Halt, Refusal, describe},
    status,
};
use crate::watch::Key;

/// Leave to write. While it lives, no other claim on host ports is judged.
pub(super) struct Admission<'a> {
    _claim: Option<MutexGuard<'a, ()>>,
    pub warnings: Vec<String>,
}

/// Refuses the errors that the change itself brings, so that a fault that is there already never blocks an image bump.
pub(super) async fn admit<'a>(
    state: &'a State,
    workload: &Workload,
    rendered: &Rendered,
    inputs: Vec<Object>,
    removed: &[ObjectRef],
) -> Result<Admission<'a>, Halt> {
    let (key, config) = (Key::of(workload), state.context.config());
    let mut objects: Vec<_> =
        rendered.objects.iter().map(|object| Object::from_json(&object.json)).collect();
    objects.extend(inputs);
    let facts = Facts::gather(&objects, &config.settings);
    let own = Object::from_json(&json!(workload));

    let claim = if facts.claims_shared_ports() { Some(state.admission.lock().await) } else { None };
    let mut memory = state.memory();
    if claim.is_some() && is_new_claim(workload, rendered) && memory.queue.must_wait(&key) {
        return Err(Halt::NotItsTurn);
    }
    let mut findings = memory.index.brought_by(&facts, removed, &config.settings);
    findings.retain_mut(|finding| {
        let mut on_others =
            finding.locations.iter().flat_map(|location| memory.ignores_on(&location.object));
        let ignored = on_others.any(|ignore| ignore.covers(finding));
        name_owners(finding, own.reference(), rendered, &memory);
        !(ignored
            || IgnoreAnnotation::of(&own).any(|ignore| ignore.covers(finding))
            || config.silences(finding))
    });
    let (errors, warnings): (Vec<_>, Vec<_>) =
        findings.into_iter().partition(|finding| finding.severity == Severity::Error);
    if let Some(refusal) = Refusal::of_findings(&errors) {
        memory.queue.lost(&key);
        return Err(refusal.into());
    }
    Ok(Admission { _claim: claim, warnings: warnings.iter().map(describe).collect() })
}

fn is_new_claim(workload: &Workload, rendered: &Rendered) -> bool {
    !workload.status.as_ref().is_some_and(|status| {
        status::is_accepted(status)
            && status.observed_generation == workload.metadata.generation
            && status.listeners == rendered.listeners
    })
}

/// Names a `Workload` in place of an object rendered from it, as that is what its user can change.
fn name_owners(finding: &mut Finding, own: &ObjectRef, rendered: &Rendered, memory: &Memory) {
    for location in &mut finding.locations {
        if rendered.objects.iter().any(|object| object.reference() == location.object) {
            location.object = own.clone();
        } else if let Some((owner, _)) = memory.children.get(&location.object) {
            location.object = ObjectRef::new(&own.kind, Some(&owner.namespace), &owner.name);
        }
    }
}
