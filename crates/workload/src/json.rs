//! Reads objects that are plain JSON. What is absent, or of another type, counts as empty.

use portwarden_model::ObjectRef;
use serde_json::Value;

/// The items of a list.
pub fn items_of(list: &Value) -> std::slice::Iter<'_, Value> {
    list.as_array().map(|items| items.iter()).unwrap_or_default()
}

/// The text of a string.
pub fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The kind, namespace and name of an object.
pub fn reference_of(object: &Value) -> ObjectRef {
    let (kind, metadata) = (text_of(&object["kind"]), &object["metadata"]);
    ObjectRef::new(kind, metadata["namespace"].as_str(), text_of(&metadata["name"]))
}
