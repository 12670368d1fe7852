//! One child's part of a config.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The `child` of the part that is the parent's own part.
pub(super) const OWN: &str = "";

/// A hash of some texts. It is stored only beside those texts, in a Secret.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(in crate::config) struct Digest(u64);

impl Digest {
    pub fn of(texts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        Self(portwarden_model::hash::of_parts(texts))
    }

    pub(super) fn bytes(self) -> [u8; 8] {
        self.0.to_be_bytes()
    }
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::config) struct Part {
    pub(super) child: String,
    pub(super) version: Digest,
    /// A hash of the child's identity, credentials and permissions.
    access: Digest,
    /// Each is one item of a YAML list. They are shared, as a reconcile has each part several times.
    pub entries: Vec<Arc<str>>,
    pub quotes_credentials: bool,
}

impl Part {
    pub fn new(
        child: String,
        entries: Vec<String>,
        access: Digest,
        quotes_credentials: bool,
    ) -> Self {
        let version = Digest::of([&child].into_iter().chain(&entries));
        let entries = entries.into_iter().map(Arc::from).collect();
        Self { child, version, access, entries, quotes_credentials }
    }

    /// The parent's own part, whose entries are the beginnings of its files.
    pub fn own(entries: Vec<String>, access: Digest, quotes_credentials: bool) -> Self {
        Self::new(OWN.to_owned(), entries, access, quotes_credentials)
    }

    /// An old part must not keep alive a password or a permission that its child has lost.
    pub(super) fn may_replace(&self, wanted: &Self) -> bool {
        self.version == wanted.version || self.access == wanted.access
    }
}
