//! Moves fields from other managers to us.
//!
//! Server-side apply removes only the fields that we own. So to remove somebody else's, we first make it ours.

use portwarden_workload::items_of;
use serde_json::{Value, json};

use crate::write::FIELD_MANAGER;

/// Shows that a field was dropped, which comparing with the live object cannot.
pub(crate) const HASH_ANNOTATION: &str = "portwarden.dev/rendered-hash";

/// Whether an entry of `managedFields` is that of our applies.
pub(crate) fn is_ours(entry: &Value) -> bool {
    entry["manager"] == FIELD_MANAGER
        && entry["operation"] == "Apply"
        && entry["subresource"].is_null()
}

/// The entries of an object's `managedFields`.
pub(crate) fn entries(object: &Value) -> impl Iterator<Item = &Value> {
    items_of(&object["metadata"]["managedFields"])
}

/// Adds one `fieldsV1` to another.
pub(crate) fn unite(fields: &mut Value, more: &Value) {
    let Some(fields) = fields.as_object_mut() else { return };
    for (name, inner) in more.as_object().into_iter().flatten() {
        unite(fields.entry(name).or_insert(json!({})), inner);
    }
}
