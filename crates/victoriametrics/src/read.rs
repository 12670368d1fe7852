//! Reads the kinds as loosely as upstream's operator does, but drops no field in silence.

use portwarden_workload::{Fault, Reader};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

const STRICT: Reader = Reader {
    unknown: |value| (!is_empty(value)).then_some("Portwarden does not implement this field"),
    same_name: |known, written| letters(known).eq(letters(written)),
    help: "docs/victoriametrics.md lists the supported fields",
};

/// Reads a whole object, refusing by its path each field of the spec that `T` does not have.
///
/// Names match whatever their case and underscores, so `source_labels` is `sourceLabels`.
pub fn read<T: DeserializeOwned + JsonSchema + 'static>(json: &Value) -> Result<T, Vec<Fault>> {
    STRICT.read(json)
}

/// Like [`read`], but passes over the fields that `T` does not have.
pub fn read_leniently<T>(json: &Value) -> Result<T, Vec<Fault>>
where
    T: DeserializeOwned + JsonSchema + 'static,
{
    Reader { unknown: |_| None, ..STRICT }.read(json)
}

fn letters(name: &str) -> impl Iterator<Item = u8> {
    name.bytes().filter(|byte| *byte != b'_').map(|byte| byte.to_ascii_lowercase())
}

/// Helm charts and Go clients write such values for fields that nobody set.
fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.values().all(is_empty),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
