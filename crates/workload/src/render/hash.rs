//! The short hashes in annotations and status.

use sha2::{Digest, Sha256};

/// Sixteen hexadecimal digits. Each part is hashed with its length, so that two cannot run together.
pub(super) fn hash<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    let leading =
        hasher.finalize().iter().take(8).fold(0_u64, |number, byte| number << 8 | u64::from(*byte));
    format!("{leading:016x}")
}
