//! JSON that is kept for long and read seldom.

use std::io::{Read, Write};

use flate2::{Compression, bufread::DeflateDecoder, write::DeflateEncoder};
use serde_json::Value;

/// Compressed text. Equal texts give equal values.
#[derive(PartialEq, Eq)]
pub(super) struct Packed(Box<[u8]>);

impl Packed {
    pub fn new(json: &str) -> Self {
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
        // Writing to memory does not fail.
        let bytes = encoder.write_all(json.as_bytes()).and_then(|()| encoder.finish());
        Self(bytes.unwrap_or_default().as_slice().into())
    }

    pub fn json(&self) -> Option<Value> {
        let mut text = Vec::new();
        DeflateDecoder::new(&*self.0).read_to_end(&mut text).ok()?;
        serde_json::from_slice(&text).ok()
    }
}
