//! Lets a VMSingle's claim outlive it as soon as `removePvcAfterDelete` is off, even if the rest of its spec is not applied.

use portwarden_plan::{Action, Halt, Owner, Snapshot, Write};
use serde_json::{Value, json};

use crate::{ParentKind, names::object_name};

const SWITCH: &str = "removePvcAfterDelete";

fn is_kept(resource: &Value) -> bool {
    resource["kind"] == ParentKind::VMSingle.as_str() && resource["spec"][SWITCH] != true
}

/// What would make an earlier spec tie the claim to the resource again.
pub(super) fn to_unset(resource: &Value) -> &'static [&'static str] {
    if is_kept(resource) { &[SWITCH] } else { &[] }
}

pub(super) fn release(owner: &Owner, api: &Snapshot) -> Result<Vec<Write>, Halt> {
    let object = owner.id.sibling("PersistentVolumeClaim", &object_name("vmsingle", owner.json));
    let claim = if is_kept(owner.json) { api.get(&object)? } else { None };
    let change = Action::Owners(json!({"$patch": "delete", "uid": owner.uid()}));
    let write =
        claim.is_some_and(|claim| owner.controls(claim)).then(|| Write::to(&object, claim, change));
    Ok(owner.announce(write.into_iter().collect()))
}
