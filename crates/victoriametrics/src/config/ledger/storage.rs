//! A ledger as the contents of Secrets.

use std::io::Read;

use flate2::{
    Compression,
    bufread::{GzDecoder, GzEncoder},
};

use super::Ledger;

/// Twice what the reloader unpacks.
const MAX_UNPACKED_BYTES: u64 = 256 << 20;

impl Ledger {
    /// The key of its Secrets.
    pub const KEY: &str = "ledger.json.gz";
    /// A Secret holds 1 MiB. One with this many bytes is followed by another.
    pub const CHUNK_BYTES: usize = 900 << 10;

    /// The name of a Secret of the resource with this kind and name.
    pub fn secret_name(kind: &str, name: &str, index: usize) -> String {
        format!("ledger-{index}-{}-{name}", kind.to_lowercase())
    }

    /// The same ledger always gives the same bytes.
    pub fn pack(&self) -> Vec<u8> {
        // Neither can fail: it is numbers and strings, and all in memory.
        let (json, mut packed) = (serde_json::to_vec(self).unwrap_or_default(), Vec::new());
        _ = GzEncoder::new(json.as_slice(), Compression::fast()).read_to_end(&mut packed);
        packed
    }

    /// Reads what [`Self::pack`] wrote. Anything else, such as chunks of two writes, gives a blank ledger.
    pub fn unpack(packed: &[u8]) -> Self {
        gunzip(packed).and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default()
    }
}

pub(super) fn gunzip(packed: &[u8]) -> Option<String> {
    let mut text = String::new();
    GzDecoder::new(packed).take(MAX_UNPACKED_BYTES).read_to_string(&mut text).ok()?;
    Some(text)
}
