//! Builds the mappings of a config from parts.

use serde_json::{Map, Value};

/// Drops the empty values of a mapping: nulls, and empty lists and mappings.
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
    let mut joined = Map::new();
    for part in parts {
        if let Value::Object(mut entries) = compact(part) {
            joined.append(&mut entries);
        }
    }
    Value::Object(joined)
}
