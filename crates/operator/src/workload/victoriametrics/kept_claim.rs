//! Lets a VMSingle's claim outlive it as soon as `removePvcAfterDelete` is off, even if the rest of its spec is not applied.

use kube::ResourceExt;
use portwarden_model::ObjectRef;
use portwarden_victoriametrics::ParentKind;
use serde_json::{Value, json};

use crate::workload::{State, apply, observe, owner::Owner, write::Write};

const SWITCH: &str = "removePvcAfterDelete";

fn is_kept(resource: &Value) -> bool {
    resource["kind"] == ParentKind::VMSingle.as_str() && resource["spec"][SWITCH] != true
}

/// Keeps an earlier spec from tying the claim to the resource again.
pub(super) fn carry_over(resource: &Value, earlier: &mut Value) {
    if let Some(spec) = earlier["spec"].as_object_mut().filter(|_| is_kept(resource)) {
        spec.remove(SWITCH);
    }
}

pub(super) async fn release(state: &State, owner: &Owner<'_>) -> kube::Result<()> {
    if !is_kept(owner.json) {
        return Ok(());
    }
    let (namespace, name) = (owner.id.namespace.as_deref(), format!("vmsingle-{}", owner.id.name));
    let object = ObjectRef::new("PersistentVolumeClaim", namespace, &name);
    let claim = observe::child(&state.context.client, &object).await?;
    let Some(uid) = claim.filter(|claim| owner.controls(claim)).and_then(|claim| claim.uid())
    else {
        return Ok(());
    };
    let change = json!({"$patch": "delete", "uid": owner.uid()});
    apply::perform(state, owner, &[Write::Owners { object, uid, change }]).await
}
