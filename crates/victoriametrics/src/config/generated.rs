//! The output of a config generator.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use k8s_openapi::api::core::v1::Secret;
use portwarden_model::ObjectRef;

use super::{Proposal, Selectors, Verdict};

/// The config of one parent.
#[derive(Clone, Default)]
pub struct Generated {
    /// The Secrets and ConfigMaps that it depends on. It is complete once all of them are observed.
    pub wanted: BTreeSet<ObjectRef>,
    /// What became of each selected child, oldest first.
    pub verdicts: Vec<Verdict>,
    /// The fields of those children that have no effect.
    pub notes: Vec<String>,
    /// The `vmuser-NAME` Secrets. Write them before the config, since they keep the generated passwords.
    pub user_secrets: Vec<Secret>,
    /// What the ledger is to record before the config is published.
    pub proposal: Option<Proposal>,
    pub(crate) selectors: Selectors,
    pub(super) configs: BTreeMap<String, String>,
    /// Whether the configs themselves hold a credential.
    pub(super) quotes_credentials: bool,
    /// The passwords, keys and certificates that the configs refer to.
    pub(super) assets: BTreeMap<String, String>,
}

impl Generated {
    /// Every file by its name, as the program sees it.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.configs.iter().chain(&self.assets).map(|(name, text)| (name.as_str(), text.as_str()))
    }

    /// Whether a file holds a credential, or anything else from a Secret.
    pub fn holds_credentials(&self) -> bool {
        self.quotes_credentials || !self.assets.is_empty()
    }
}

/// Leaves out the contents, which may be secret.
impl fmt::Debug for Generated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Generated")
            .field("wanted", &self.wanted)
            .field("verdicts", &self.verdicts)
            .finish_non_exhaustive()
    }
}
