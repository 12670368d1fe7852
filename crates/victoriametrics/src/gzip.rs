//! Compresses what is stored in Secrets.

use std::io::Read;

use flate2::{
    Compression,
    bufread::{GzDecoder, GzEncoder},
};

/// How much data goes into one Secret, which holds 1 MiB with its keys.
pub const CHUNK_BYTES: usize = 900 << 10;
/// Twice what the reloader unpacks.
const MAX_UNPACKED_BYTES: u64 = 256 << 20;

pub fn pack(bytes: &[u8], level: Compression) -> Vec<u8> {
    let mut packed = Vec::new();
    // Reading from memory cannot fail.
    _ = GzEncoder::new(bytes, level).read_to_end(&mut packed);
    packed
}

pub fn unpack(packed: &[u8]) -> Option<String> {
    let mut text = String::new();
    GzDecoder::new(packed).take(MAX_UNPACKED_BYTES).read_to_string(&mut text).ok()?;
    Some(text)
}
