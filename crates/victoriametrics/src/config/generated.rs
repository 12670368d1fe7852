//! What a generator answers.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use k8s_openapi::api::core::v1::Secret;
use portwarden_workload::Fault;

use super::{ChildId, Lookup, Proposal, Selectors};

/// The config of one parent.
#[derive(Clone, Default)]
pub struct Generated {
    /// The Secrets and ConfigMaps that it depends on. It is complete once all of them are observed.
    pub wanted: BTreeSet<Lookup>,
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

/// What became of one child.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    /// Which child.
    pub child: ChildId,
    /// The generation that was judged.
    pub generation: Option<i64>,
    /// The judgement.
    pub outcome: Outcome,
}

/// The judgements of a [`Verdict`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It is in the config.
    Applied,
    /// It is skipped for these faults of its own.
    Refused(Vec<Fault>),
    /// The program rejects it.
    Rejected {
        /// What a pod said.
        reason: String,
        /// Whether its last accepted version stays in the config.
        keeps_last: bool,
    },
    /// It is held back while the child that the program rejects is being found.
    Waiting,
    /// This parent does not run its like, for the reason given.
    LeftOut(String),
    /// It is skipped since it depends on something that was not looked up.
    Unknown,
}

impl Outcome {
    /// Why the child will not be in the config as it stands, unless it will.
    pub fn obstacle(&self) -> Option<String> {
        match self {
            Self::Applied | Self::Waiting => None,
            Self::Rejected { reason, keeps_last: false } | Self::LeftOut(reason) => {
                Some(reason.clone())
            }
            Self::Rejected { reason, keeps_last: true } => {
                Some(format!("{reason}; its last accepted version stays in use"))
            }
            Self::Refused(faults) => {
                Some(faults.iter().map(Fault::to_string).collect::<Vec<_>>().join("; "))
            }
            Self::Unknown => Some("something that it refers to could not be looked up".to_owned()),
        }
    }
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
        let mut generated = f.debug_struct("Generated");
        generated
            .field("wanted", &self.wanted)
            .field("verdicts", &self.verdicts)
            .finish_non_exhaustive()
    }
}
