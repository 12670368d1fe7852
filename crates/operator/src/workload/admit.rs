//! Runs the rules on what was rendered, against everything else in the cluster.

use portwarden_check::Facts;
use portwarden_manifest::Object;
use portwarden_model::{Finding, ObjectRef, Severity, names::ROLLOUT_LABEL};
use portwarden_workload::RenderedObject;
use tokio::sync::MutexGuard;

use super::{
    State,
    apply::Desired,
    memory::Memory,
    orphans,
    owner::Owner,
    refusal::{Halt, Refusal},
};
use crate::{
    Part,
    inventory::{Inventory, describe, is_conflict},
    kinds,
    watch::Key,
};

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

    let claim = if facts.claims_shared_ports() { Some(state.admission.lock().await) } else { None };
    let inventory = state.context.inventory();
    let is_resuming = removed.iter().all(|object| !kinds::is_controller(&object.kind))
        && is_resuming(&state.memory(), &inventory, desired);
    let is_contender = claim.is_some() && desired.is_new_claim && !is_resuming;
    if is_contender && must_wait(&mut state.memory(), &inventory, key) {
        return Err(Halt::NotItsTurn);
    }
    let mut findings = inventory.brought_by_facts(&facts, removed, &config);
    findings.retain(|finding| !(is_resuming && is_conflict(finding)));
    // The inventory reads a running pod with its ConfigMaps as they are now, so it takes a bad edit for an old fault.
    if desired.objects.iter().any(|it| inventory.has_other_inputs(&it.reference(), &it.json)) {
        let mut in_inputs = facts.findings(&config.settings);
        in_inputs.retain(|finding| {
            finding.locations.iter().any(|place| place.object.kind == "ConfigMap")
                && !findings.contains(finding)
        });
        findings.extend(in_inputs);
    }
    let warnings = weigh(state, &inventory, owner, &desired.objects, findings)?;
    let orphaned = is_contender.then(|| {
        orphans::refusal(
            &state.memory(),
            &inventory,
            &desired.objects,
            removed,
            owner.id.namespace.as_deref(),
        )
    });
    if let Some(refusal) = orphaned.flatten() {
        state.memory().queue.lost(key);
        return Err(refusal.into());
    }
    Ok(Admission { _claim: claim, warnings })
}

/// The warnings among `findings` about `objects`, or the refusal for their errors, which a freed port may lift.
pub(super) fn weigh(
    state: &State,
    inventory: &Inventory,
    owner: &Owner,
    objects: &[&RenderedObject],
    mut findings: Vec<Finding>,
) -> Result<Vec<String>, Refusal> {
    // The objects may not exist yet, so their owner is named.
    for place in findings.iter_mut().flat_map(|finding| &mut finding.locations) {
        if objects.iter().any(|object| object.reference() == place.object) {
            place.object = owner.id.clone();
        }
    }
    let (own, config) = (Object::from_json(owner.json), state.context.config());
    let (errors, warnings): (Vec<_>, Vec<_>) = (inventory.as_reported(findings, &[own], &config))
        .into_iter()
        .partition(|finding| finding.severity == Severity::Error);
    // Nobody knows who reads a status, so it names nothing in other namespaces.
    let audience = owner.id.namespace.as_deref();
    if let Some(refusal) = Refusal::of_findings(&errors, audience) {
        state.memory().queue.lost(&owner.id);
        return Err(refusal);
    }
    Ok(warnings.iter().map(|finding| describe(finding, audience)).collect())
}

/// Whether a StatefulSet is to be made anew around pods that still run, and so still hold their ports.
fn is_resuming(memory: &Memory, inventory: &Inventory, desired: &Desired) -> bool {
    let sets = desired.objects.iter().map(|object| object.reference());
    let mut missing =
        sets.filter(|set| set.kind == "StatefulSet" && inventory.known(set).is_none());
    desired.keeps_listeners
        && missing.any(|set| {
            let workload = Key::new(set.namespace.as_deref().unwrap_or_default(), &set.name);
            memory.pods.of(&workload).next().is_some()
        })
}

/// While a controller is being made the inventory misses its ports, so its resource goes before any other claim.
fn must_wait(memory: &mut Memory, inventory: &Inventory, claimant: &ObjectRef) -> bool {
    if is_halfway(memory, claimant) {
        return false;
    }
    let is_recreating = memory.released.iter().any(|(owner, set)| {
        owner != claimant && memory.queue.contains(owner) && inventory.known(set).is_none()
    });
    is_recreating
        || memory.queue.unjudged().any(|other| is_halfway(memory, other))
        || memory.queue.must_wait(claimant)
}

/// Whether a resource has been admitted and lacks a controller. After a restart, no pod may be left to tell.
fn is_halfway(memory: &Memory, resource: &ObjectRef) -> bool {
    let mut children = memory.children.of(resource).map(|(object, _)| object).peekable();
    let wanted = memory.controller_counts.get(resource).copied().unwrap_or(1);
    children.peek().is_some()
        && children.filter(|object| kinds::is_controller(&object.kind)).count() < wanted
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workload::memory::Child;

    #[test]
    fn a_resource_that_lacks_one_of_its_controllers_is_halfway() {
        let (mut memory, cluster) = (Memory::default(), ObjectRef::new("VMCluster", None, "db"));
        memory.controller_counts.insert(cluster.clone(), 2);
        for (name, expected) in [("vmselect-db", true), ("vmstorage-db", false)] {
            let child = (cluster.clone(), Child { uid: String::new(), owner_uid: None });
            memory.children.set(&ObjectRef::new("StatefulSet", None, name), Some(child));
            assert_eq!(is_halfway(&memory, &cluster), expected, "{name}");
        }
    }
}
