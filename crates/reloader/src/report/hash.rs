//! The name by which the operator and the reloader know a config.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Identifies a config by its content. It prints as 16 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ConfigHash(u64);

/// Hashes a Secret's or ConfigMap's keys and raw values, before any unpacking or expansion. Order does not matter.
pub fn config_hash<N: AsRef<str> + Ord, B: AsRef<[u8]>>(
    files: impl IntoIterator<Item = (N, B)>,
) -> ConfigHash {
    let mut hasher = Sha256::new();
    for (name, content) in files.into_iter().collect::<BTreeMap<_, _>>() {
        for part in [name.as_ref().as_bytes(), content.as_ref()] {
            hasher.update((part.len() as u64).to_be_bytes());
            hasher.update(part);
        }
    }
    ConfigHash(hasher.finalize().iter().take(8).fold(0, |hash, byte| hash << 8 | u64::from(*byte)))
}

impl fmt::Display for ConfigHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl fmt::Debug for ConfigHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<ConfigHash> for String {
    fn from(hash: ConfigHash) -> Self {
        hash.to_string()
    }
}

impl TryFrom<String> for ConfigHash {
    type Error = std::num::ParseIntError;

    fn try_from(digits: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&digits, 16).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An operator and a reloader of different releases must agree. The value is from `sha256sum`.
    #[test]
    fn the_hash_is_stable() {
        assert_eq!(config_hash([("a", "bc")]).to_string(), "3fafa1cf2f19a7c1");
    }

    #[test]
    fn order_does_not_matter_but_boundaries_do() {
        assert_eq!(config_hash([("a", "1"), ("b", "2")]), config_hash([("b", "2"), ("a", "1")]));
        assert_ne!(config_hash([("a", "bc")]), config_hash([("ab", "c")]));
        assert_ne!(config_hash([("a", "")]), config_hash([("a", ""), ("b", "")]));
    }
}
