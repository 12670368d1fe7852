//! Builds the mappings of a config from parts.

use serde_json::{Map, Value};

/// Drops the keys of a mapping that say nothing: nulls, and empty lists and mappings.
pub(crate) fn compact(mut value: Value) -> Value {
    if let Value::Object(entries) = &mut value {
        entries.retain(|_, value| match value {
            Value::Null => false,
            Value::Array(items) => !items.is_empty(),
            Value::Object(entries) => !entries.is_empty(),
            _ => true,
        });
    }
    value
}

/// The keys of several mappings, [`compact`]ed.
pub(super) fn join(parts: impl IntoIterator<Item = Value>) -> Value {
    let entries = parts.into_iter().flat_map(|part| match compact(part) {
        Value::Object(entries) => entries,
        _ => Map::new(),
    });
    Value::Object(entries.collect())
}
