//! Short SHA-256 hashes. They are stored in clusters and baselines, so their values must never change.

use sha2::{Digest, Sha256};

/// The first `digits` (at most 64) hexadecimal digits of the SHA-256 of `bytes`, as `sha256sum | head -c DIGITS`.
pub fn hex_prefix(bytes: impl AsRef<[u8]>, digits: usize) -> String {
    let nibbles = Sha256::digest(bytes).into_iter().flat_map(|byte| [byte >> 4, byte & 0xf]);
    nibbles.take(digits).filter_map(|nibble| char::from_digit(nibble.into(), 16)).collect()
}

/// The first 64 bits of the SHA-256 of `parts`. Each is hashed with its length, so that two cannot run together.
pub fn of_parts(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> u64 {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_be_bytes());
        hasher.update(part);
    }
    first_64_bits(&hasher.finalize())
}

/// The start of a digest, as a big-endian number.
pub fn first_64_bits(digest: &[u8]) -> u64 {
    digest.iter().take(8).fold(0, |number, byte| number << 8 | u64::from(*byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_those_of_sha256sum() {
        assert_eq!(hex_prefix("abc", 7), "ba7816b");
        assert_eq!(format!("{:016x}", of_parts(["a"])), hex_prefix("\0\0\0\0\0\0\0\x01a", 16));
    }
}
