//! Keeps hold of pods while their StatefulSet is being recreated.
//!
//! They have no controller then, and would outlive a resource that is deleted or changes its mode. So the resource
//! becomes their second owner, until the next StatefulSet has adopted them.

use portwarden_model::ObjectRef;
use portwarden_plan::{Action, Halt, Observed, Owner, PodState, Watched, Write, all_flat};
use serde_json::json;

/// The writes that must come before those of `writes` that orphan pods.
pub(super) fn take(watched: &Watched, owner: &Owner, writes: &[Write]) -> Vec<Write> {
    let orphaning = writes.iter().filter(|write| write.action == Action::Orphan);
    let pods = orphaning.flat_map(|set| {
        // Pods of another controller may have the same label.
        let labelled = watched.pods.of(&set.object.with_kind("Workload"));
        labelled.filter(|(_, state)| state.controller_uid == set.uid)
    });
    pods.filter(|(pod, _)| watched.co_owned_pods.get(pod).is_none())
        .map(|(pod, state)| Write::to_uid(pod, &state.uid, Action::Owners(owner.reference())))
        .collect()
}

/// The writes that let go of the pods that have been adopted.
pub(super) fn give_up(observed: Observed, owner: &Owner) -> Result<Vec<Write>, Halt> {
    let controlled =
        co_owned(observed.watched, owner).filter(|(.., state)| state.controller_uid.is_some());
    all_flat(controlled.map(|(pod, set, state)| {
        // The StatefulSet that is on its way out still controls them for a moment.
        let set = observed.api.get(&set)?.filter(|set| set.metadata.deletion_timestamp.is_none());
        let is_adopted = set.is_some_and(|set| set.metadata.uid == state.controller_uid);
        let change = Action::Owners(json!({"$patch": "delete", "uid": owner.uid()}));
        Ok(is_adopted.then(|| Write::to_uid(pod, &state.uid, change)))
    }))
}

/// The pods that none of the `wanted` objects will adopt, with their UIDs.
pub(super) fn abandoned<'a>(
    watched: &'a Watched,
    owner: &Owner,
    wanted: &[ObjectRef],
) -> impl Iterator<Item = (&'a ObjectRef, &'a String)> {
    co_owned(watched, owner)
        .filter(|(_, set, state)| state.controller_uid.is_none() && !wanted.contains(set))
        .map(|(pod, _, state)| (pod, &state.uid))
}

/// Each with its StatefulSet.
fn co_owned<'a>(
    watched: &'a Watched,
    owner: &Owner,
) -> impl Iterator<Item = (&'a ObjectRef, ObjectRef, &'a PodState)> {
    let own = watched.co_owned_pods.of(&owner.id).filter(|(_, uid)| *uid == owner.uid());
    own.filter_map(|(pod, _)| {
        let (workload, state) = watched.pods.get(pod)?;
        Some((pod, workload.with_kind("StatefulSet"), state))
    })
}
