//! A config as its Secret or ConfigMap holds it.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::{
    ByteString,
    api::core::v1::{ConfigMap, Secret},
};
use serde::{Deserialize, Serialize};

use crate::report::Digest;

/// Keys and raw values. It has no `Debug`, so that it cannot reach a log.
#[derive(Serialize, Deserialize)]
pub struct Config {
    digest: Digest,
    entries: BTreeMap<String, ByteString>,
}

impl Config {
    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.entries.iter().map(|(key, value)| (key.as_str(), value.0.as_slice()))
    }
}

impl PartialEq for Config {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

/// All that the reloader writes for the program.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Parts {
    pub config: Arc<Config>,
    /// The files of each `--copy-dir`, by their paths.
    pub volumes: Vec<Arc<Config>>,
}

impl Parts {
    pub fn digests(&self) -> Vec<Digest> {
        [&self.config].into_iter().chain(&self.volumes).map(|part| part.digest()).collect()
    }

    /// Each part from `self` if it is among `digests` in that place, and otherwise from `other`.
    pub fn or(&self, other: &Self, digests: &[Digest]) -> Self {
        let mut digests = digests.iter();
        let mut choose = |own: &Arc<Config>, other: &Arc<Config>| {
            Arc::clone(if digests.next() == Some(&own.digest()) { own } else { other })
        };
        let config = choose(&self.config, &other.config);
        let pairs = self.volumes.iter().zip(&other.volumes);
        Self { config, volumes: pairs.map(|(own, other)| choose(own, other)).collect() }
    }
}

impl<K: Into<String>, V: Into<Vec<u8>>> FromIterator<(K, V)> for Config {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let entries: BTreeMap<_, _> = entries
            .into_iter()
            .map(|(key, value)| (key.into(), ByteString(value.into())))
            .collect();
        Self { digest: Digest::of(entries.iter().map(|(key, value)| (key, &value.0))), entries }
    }
}

impl From<Secret> for Config {
    fn from(secret: Secret) -> Self {
        secret.data.into_iter().flatten().map(|(key, value)| (key, value.0)).collect()
    }
}

impl From<ConfigMap> for Config {
    fn from(map: ConfigMap) -> Self {
        let text = map.data.into_iter().flatten().map(|(key, value)| (key, value.into_bytes()));
        let binary = map.binary_data.into_iter().flatten().map(|(key, value)| (key, value.0));
        text.chain(binary).collect()
    }
}
