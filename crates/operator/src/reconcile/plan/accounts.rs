//! Takes the right to read a Secret from a ServiceAccount that is not the resource's own.
//!
//! Applying the resource does that too, but one that is paused or refused may not be applied for months.

use kube::ResourceExt;
use portwarden_model::ObjectRef;
use portwarden_plan::{Action, Halt, Observed, Owner, Snapshot, Write, all_flat};
use portwarden_workload::items_of;
use serde_json::json;

pub(super) fn revoke_foreign(observed: Observed, owner: &Owner) -> Result<Vec<Write>, Halt> {
    let roles = observed.watched.children.of(&owner.id).filter(|(object, _)| object.kind == "Role");
    all_flat(roles.map(|(role, _)| revoke(observed.api, owner, role)))
}

fn revoke(api: &Snapshot, owner: &Owner, role: &ObjectRef) -> Result<Option<Write>, Halt> {
    let Some(live) = api.get(role)?.filter(|live| owner.controls(live)) else { return Ok(None) };
    let (on_secrets, others): (Vec<_>, Vec<_>) =
        items_of(&live.data["rules"]).partition(|rule| rule["resources"] == json!(["secrets"]));
    if on_secrets.is_empty() || !is_bound_to_a_foreign_account(api, owner, role)? {
        return Ok(None);
    }
    let patch = json!({"metadata": {"resourceVersion": live.resource_version()}, "rules": others});
    Ok(Some(Write::to(role, Some(live), Action::Merge(patch))))
}

fn is_bound_to_a_foreign_account(
    api: &Snapshot,
    owner: &Owner,
    role: &ObjectRef,
) -> Result<bool, Halt> {
    let binding = api.get(&role.with_kind("RoleBinding"))?;
    let name = binding.and_then(|binding| binding.data["subjects"][0]["name"].as_str());
    let Some(name) = name else { return Ok(false) };
    let account = api.get(&role.sibling("ServiceAccount", name))?;
    Ok(account.is_none_or(|account| !owner.controls(account)))
}
