//! The names by which the operator and the reloader know a config.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

/// Identifies files by their content. Anybody could test a guess against it, so it is as secret as they are,
/// and does not print. [`super::ReportKey::hash`] gives the name that may be shown.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest(pub(super) u64);

impl Digest {
    /// Of a Secret's or ConfigMap's keys and raw values, before any unpacking or expansion. Order does not matter.
    pub fn of<N: AsRef<str> + Ord, B: AsRef<[u8]>>(
        files: impl IntoIterator<Item = (N, B)>,
    ) -> Self {
        let files: BTreeMap<_, _> = files.into_iter().collect();
        let parts =
            files.iter().flat_map(|(name, content)| [name.as_ref().as_bytes(), content.as_ref()]);
        Self(portwarden_model::hash::of_parts(parts))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Digest").finish_non_exhaustive()
    }
}

/// A [`Digest`] under a key, which tells nothing to those who lack the key. It prints as 16 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ConfigHash(pub(super) u64);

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

    #[test]
    fn order_does_not_matter_but_boundaries_do() {
        assert_eq!(Digest::of([("a", "1"), ("b", "2")]), Digest::of([("b", "2"), ("a", "1")]));
        assert_ne!(Digest::of([("a", "bc")]), Digest::of([("ab", "c")]));
        assert_ne!(Digest::of([("a", "")]), Digest::of([("a", ""), ("b", "")]));
    }
}
