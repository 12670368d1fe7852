//! A ledger as the contents of Secrets.

use flate2::Compression;

use super::Ledger;
use crate::gzip;

impl Ledger {
    /// The key of its Secrets.
    pub const KEY: &str = "ledger.json.gz";
    /// A Secret holds 1 MiB. One with this many bytes is followed by another.
    pub const CHUNK_BYTES: usize = gzip::CHUNK_BYTES;

    /// The name of a Secret of the resource with this kind and name.
    pub fn secret_name(kind: &str, name: &str, index: usize) -> String {
        format!("ledger-{index}-{}-{name}", kind.to_lowercase())
    }

    /// The same ledger always gives the same bytes.
    pub fn pack(&self) -> Vec<u8> {
        // Numbers and strings always serialize.
        gzip::pack(&serde_json::to_vec(self).unwrap_or_default(), Compression::fast())
    }

    /// Reads what [`Self::pack`] wrote. Anything else, such as chunks of two writes, gives a blank ledger.
    pub fn unpack(packed: &[u8]) -> Self {
        gzip::unpack(packed).and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default()
    }
}
