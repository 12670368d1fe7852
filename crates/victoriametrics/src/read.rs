//! Reads the kinds as leniently as upstream's operator does, but never drops a field silently.

use portwarden_workload::Reader;
use serde_json::Value;

/// Refuses each unsupported field by its path. Names match regardless of case and underscores, so `source_labels` is
/// `sourceLabels`, and a list may be named in the singular, as most Helm charts name `extraEnvs`.
pub const STRICT: Reader = Reader {
    unknown: |value| (!is_empty(value)).then_some("Portwarden does not implement this field"),
    same_name: |known, written| {
        [Some(known), known.strip_suffix('s')]
            .into_iter()
            .flatten()
            .any(|name| letters(name).eq(letters(written)))
    },
    help: "docs/victoriametrics-fields.md lists the supported fields",
};

/// Like [`STRICT`], but ignores unsupported fields.
pub const LENIENT: Reader = Reader { unknown: |_| None, ..STRICT };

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
