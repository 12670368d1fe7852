//! Moves fields from other managers to us.
//!
//! Server-side apply removes only the fields that we own. So to remove somebody else's, we first make it ours.

use kube::{
    Client, ResourceExt,
    api::{DynamicObject, Patch, PatchParams},
};
use portwarden_model::ObjectRef;
use serde_json::{Value, json};

use crate::kinds;
use crate::workload::{plan::HASH_ANNOTATION, write::FIELD_MANAGER};

/// Whether an entry of `managedFields` is that of our applies.
pub(in crate::workload) fn is_ours(entry: &Value) -> bool {
    entry["manager"] == FIELD_MANAGER
        && entry["operation"] == "Apply"
        && entry["subresource"].is_null()
}

/// The entries of an object's `managedFields`.
pub(in crate::workload) fn entries(object: &Value) -> &[Value] {
    object["metadata"]["managedFields"].as_array().map_or(&[], Vec::as_slice)
}

/// Adds one `fieldsV1` to another.
pub(in crate::workload) fn unite(fields: &mut Value, more: &Value) {
    let Some(fields) = fields.as_object_mut() else { return };
    for (name, inner) in more.as_object().into_iter().flatten() {
        unite(fields.entry(name).or_insert(json!({})), inner);
    }
}

/// Replaces `managedFields`, which changes nothing that runs. Returns the object as it then stands.
pub(in crate::workload) async fn replace(
    client: &Client,
    object: &ObjectRef,
    live: &DynamicObject,
    entries: &[Value],
    finalizers: &[String],
) -> kube::Result<DynamicObject> {
    // Without its hash the object is applied, even if it has all that we want.
    let patch = json!({"metadata": {
        "resourceVersion": live.resource_version(),
        "managedFields": entries,
        "finalizers": finalizers,
        "annotations": {HASH_ANNOTATION: null},
    }});
    let api = kinds::child_api(client, object);
    api.patch(&object.name, &PatchParams::default(), &Patch::Merge(patch)).await
}
