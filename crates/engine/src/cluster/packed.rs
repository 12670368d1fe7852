//! JSON that is kept for long and read seldom.

use std::io::{Read, Write};
use std::sync::LazyLock;

use flate2::{Compression, bufread::DeflateDecoder, write::DeflateEncoder};
use serde_json::Value;

/// Most of a spec is field names and defaults, which a text this short cannot learn from itself.
static DICTIONARY: LazyLock<String> = LazyLock::new(|| {
    let typical = serde_json::from_str::<Value>(include_str!("packed/typical.json"));
    typical.unwrap_or_default().to_string()
});

/// The start that all streams share.
static START: LazyLock<Option<Vec<u8>>> = LazyLock::new(|| Some(primed()?.get_ref().clone()));

/// An encoder that has seen the dictionary. The backend of `flate2` that we use cannot be given one.
fn primed() -> Option<DeflateEncoder<Vec<u8>>> {
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(DICTIONARY.as_bytes()).and_then(|()| encoder.flush()).ok()?;
    Some(encoder)
}

/// The rest of a deflate stream after [`START`]. Equal texts give equal values.
#[derive(PartialEq, Eq)]
pub(super) struct Packed(Box<[u8]>);

impl Packed {
    pub fn new(json: &str) -> Option<Self> {
        let mut encoder = primed()?;
        encoder.get_mut().clear();
        encoder.write_all(json.as_bytes()).ok()?;
        Some(Self(encoder.finish().ok()?.as_slice().into()))
    }

    pub fn json(&self) -> Option<Value> {
        let mut text = Vec::new();
        DeflateDecoder::new(START.as_deref()?.chain(&*self.0)).read_to_end(&mut text).ok()?;
        serde_json::from_slice(text.get(DICTIONARY.len()..)?).ok()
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
            assert_eq!(Packed::new(&value.to_string()).unwrap().json().as_ref(), Some(value));
        }
        let text = defaults.to_string();
        assert!(Packed::new(&text).unwrap().0.len() < text.len() / 2);
    }
}
