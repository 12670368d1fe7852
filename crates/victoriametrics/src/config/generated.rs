//! What a generator answers.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    io::Read,
};

use flate2::{Compression, bufread::GzEncoder};
use k8s_openapi::api::core::v1::Secret;
use portwarden_workload::Fault;

use super::{ChildId, Lookup};

/// The config of one parent.
#[derive(Clone, Default)]
pub struct Generated {
    /// The Secrets and ConfigMaps that it depends on. It is complete once all of them are observed.
    pub wanted: BTreeSet<Lookup>,
    /// What became of each selected child, oldest first.
    pub verdicts: Vec<Verdict>,
    /// The `vmuser-NAME` Secrets. Write them before the config, since they keep the generated passwords.
    pub user_secrets: Vec<Secret>,
    pub(crate) configs: BTreeMap<String, ConfigFile>,
    /// The passwords, keys and certificates that the configs refer to.
    pub(crate) assets: BTreeMap<String, String>,
}

#[derive(Clone, Default)]
pub(crate) struct ConfigFile {
    pub text: String,
    pub confidential: bool,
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
    /// This parent does not run its like, for the reason given.
    LeftOut(String),
    /// It is skipped since it depends on something that was not looked up.
    Unknown,
}

impl Generated {
    /// Every file by its name, as the program sees it.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        let configs = self.configs.iter().map(|(name, file)| (name, &file.text));
        configs.chain(&self.assets).map(|(name, text)| (name.as_str(), text.as_str()))
    }

    /// The data of the Secret from which the reloader writes the files.
    pub fn data(&self) -> BTreeMap<String, Vec<u8>> {
        let assets =
            self.assets.iter().map(|(name, text)| (name.clone(), text.clone().into_bytes()));
        self.configs.iter().map(compress).chain(assets).collect()
    }

    /// Like [`Self::data`], without the files that hold a credential.
    pub fn printable_data(&self) -> BTreeMap<String, Vec<u8>> {
        self.configs.iter().filter(|(_, file)| !file.confidential).map(compress).collect()
    }
}

fn compress((name, file): (&String, &ConfigFile)) -> (String, Vec<u8>) {
    let mut bytes = Vec::new();
    match GzEncoder::new(file.text.as_bytes(), Compression::default()).read_to_end(&mut bytes) {
        Ok(_) => (format!("{name}.gz"), bytes),
        Err(_) => (name.clone(), file.text.clone().into_bytes()),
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
