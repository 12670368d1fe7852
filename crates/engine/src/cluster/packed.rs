//! JSON that is kept for long and read seldom.

use std::sync::LazyLock;

use lz4_flex::block::{compress_prepend_size_with_dict, decompress_size_prepended_with_dict};
use serde_json::Value;

/// Most of a spec is field names and defaults, which a text this short cannot learn from itself.
static DICTIONARY: LazyLock<String> = LazyLock::new(|| {
    let typical = serde_json::from_str::<Value>(include_str!("packed/typical.json"));
    typical.unwrap_or_default().to_string()
});

/// Compressed text. Equal texts give equal values.
#[derive(PartialEq, Eq)]
pub(super) struct Packed(Box<[u8]>);

impl Packed {
    pub fn new(json: &str) -> Self {
        let bytes = compress_prepend_size_with_dict(json.as_bytes(), DICTIONARY.as_bytes());
        Self(bytes.as_slice().into())
    }

    pub fn json(&self) -> Option<Value> {
        let text = decompress_size_prepended_with_dict(&self.0, DICTIONARY.as_bytes()).ok()?;
        serde_json::from_slice(&text).ok()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_comes_back_whole_and_defaults_take_little_room() {
        let defaults = json!({
            "imagePullPolicy": "IfNotPresent",
            "terminationMessagePath": "/dev/termination-log",
            "terminationMessagePolicy": "File",
        });
        for value in [&defaults, &json!(0), &json!("é".repeat(100_000))] {
            assert_eq!(Packed::new(&value.to_string()).json().as_ref(), Some(value));
        }
        let text = defaults.to_string();
        assert!(Packed::new(&text).0.len() < text.len() / 2);
    }
}
