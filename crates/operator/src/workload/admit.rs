//! Runs the rules on what was rendered, against everything else in the cluster.

use portwarden_check::Facts;
use portwarden_manifest::Object;
use portwarden_model::{ObjectRef, Severity, names::ROLLOUT_LABEL};
use tokio::sync::MutexGuard;

use super::{
    State,
    apply::Desired,
    owner::Owner,
    refusal::{Halt, Refusal},
};
use crate::{Part, inventory::describe};

/// Leave to write. While it lives, no other claim on host ports is judged.
pub(super) struct Admission<'a> {
    _claim: Option<MutexGuard<'a, ()>>,
    pub warnings: Vec<String>,
}

/// Refuses the errors that the change itself brings, so that a fault that is there already never blocks an image bump.
pub(super) async fn admit<'a>(
    state: &'a State,
    owner: &Owner<'_>,
    desired: &Desired<'_>,
    removed: &[ObjectRef],
) -> Result<Admission<'a>, Halt> {
    let needs_rollouts = desired
        .objects
        .iter()
        .any(|object| object.json["metadata"]["labels"][ROLLOUT_LABEL].is_string());
    if needs_rollouts && !state.context.args.has(Part::Rollouts) {
        let message =
            "the operator runs without its rollouts part, so set the strategy to RollingUpdate";
        return Err(Refusal::new("RolloutsAreOff", message.to_owned()).into());
    }
    let (key, config) = (&owner.id, state.context.config());
    let mut objects: Vec<_> =
        desired.objects.iter().map(|object| Object::from_json(&object.json)).collect();
    objects.extend(desired.inputs.iter().cloned());
    let facts = Facts::gather(&objects, &config.settings);
    let own = Object::from_json(owner.json);

    let claim = if facts.claims_shared_ports() { Some(state.admission.lock().await) } else { None };
    if claim.is_some() && desired.is_new_claim && state.memory().queue.must_wait(key) {
        return Err(Halt::NotItsTurn);
    }
    let inventory = state.context.inventory();
    let mut findings = inventory.brought_by_facts(&facts, removed, &config);
    for place in findings.iter_mut().flat_map(|finding| &mut finding.locations) {
        if desired.objects.iter().any(|object| object.reference() == place.object) {
            place.object = own.reference().clone();
        }
    }
    let findings = inventory.as_reported(findings, &[own], &config);
    let (errors, warnings): (Vec<_>, Vec<_>) =
        findings.into_iter().partition(|finding| finding.severity == Severity::Error);
    if let Some(refusal) = Refusal::of_findings(&errors) {
        state.memory().queue.lost(key);
        return Err(refusal.into());
    }
    Ok(Admission { _claim: claim, warnings: warnings.iter().map(describe).collect() })
}
