//! The ConfigMaps and Secrets that a config reads, and the Secrets that it writes for its users.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use portwarden_model::ObjectRef;
use portwarden_plan::{Action, Halt, Owner, Snapshot, Write, all, diff};
use portwarden_workload::RenderedObject;
use serde_json::json;

use super::kinds::UPSTREAM;
use crate::config::Observed;

/// Watches all that is `wanted`, and reads what `config` lacks. Returns whether it lacked any.
pub(super) fn load(
    api: &Snapshot,
    config: &mut Observed,
    wanted: &BTreeSet<ObjectRef>,
) -> Result<bool, Halt> {
    for input in wanted {
        api.watch(input);
    }
    let unread = wanted.iter().filter(|input| !config.inputs.contains_key(input));
    let found = all(unread.map(|input| Ok((input.clone(), api.contents(input)?))))?;
    let has_grown = !found.is_empty();
    config.inputs.extend(found);
    Ok(has_grown)
}

/// The Secret belongs to its VMUser, which may be in another namespace than the VMAuth.
pub(super) fn user_secret_writes(api: &Snapshot, secret: &Secret) -> Result<Vec<Write>, Halt> {
    let Some(user) = secret.owner_references().first() else { return Ok(Vec::new()) };
    let rendered = RenderedObject::beside("vmuser", json!(secret), Vec::new());
    let object = rendered.reference();
    // It is put back when somebody changes it.
    api.watch(&object);
    let metadata = json!({"namespace": object.namespace, "name": user.name, "uid": user.uid});
    let user = json!({"apiVersion": user.api_version, "kind": user.kind, "metadata": metadata});
    let mut writes = diff::writes(api, &Owner::new(&user, Some(&UPSTREAM)), &[&rendered])?;
    // A generated password was read from this very Secret. If that has changed since, the write would undo a rotation.
    let version = api.get(&object)?.and_then(ResourceExt::resource_version);
    for write in &mut writes {
        if let (Action::Apply(json), Some(version)) = (&mut write.action, &version) {
            json["metadata"]["resourceVersion"] = json!(version);
        }
    }
    Ok(writes)
}
