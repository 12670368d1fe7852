//! What lowering needs to know besides the resource itself.

use std::collections::{BTreeMap, BTreeSet};

use portwarden_model::ObjectRef;
use serde_json::Value;

use crate::{
    config::{self, Proposal},
    program::Program,
};

/// The cluster state that a resource depends on.
///
/// Which ConfigMaps, Secrets and controllers matter shows only while lowering, so the caller looks up what
/// [`Wanted`] names and lowers again. One that stays unlisted is unknown, as when rendering offline.
#[derive(Default)]
pub struct Observed {
    /// The scrapes, rules and users, and the ConfigMaps and Secrets.
    pub config: config::Observed,
    pub(crate) backends: Vec<BackendUrls>,
    /// The Deployments, StatefulSets and DaemonSets as they run now: `None` for one that does not.
    pub controllers: BTreeMap<ObjectRef, Option<Value>>,
    /// What its `Workload`s are rendered with, but for their inputs.
    pub surroundings: portwarden_workload::Observed,
    /// The operator's `VM_*` variables.
    pub defaults: Defaults,
}

impl Observed {
    /// A cluster of which nothing is known yet.
    pub fn new(defaults: Defaults, sidecar_image: String) -> Self {
        let surroundings = portwarden_workload::Observed { sidecar_image, ..Default::default() };
        Self { surroundings, defaults, ..Self::default() }
    }

    /// Says where the programs of all resources are, so that users and alerts can be routed to them.
    pub fn set_backends(&mut self, backends: Vec<BackendUrls>) {
        self.config.backends =
            backends.iter().map(|backend| (backend.id.clone(), backend.url.clone())).collect();
        self.backends = backends;
    }
}

/// What one lowering asked of [`Observed`], whether or not it was there.
#[derive(Clone, Default)]
pub struct Wanted {
    /// ConfigMaps and Secrets.
    pub inputs: BTreeSet<ObjectRef>,
    /// Keys of [`Observed::controllers`].
    pub controllers: BTreeSet<ObjectRef>,
    /// What it proposes to the ledger, if it has a generated config.
    pub proposal: Option<Proposal>,
}

/// The variables from which upstream's operator takes its default versions, images, ports and resources.
#[derive(Clone, Debug, Default)]
pub struct Defaults(BTreeMap<String, String>);

impl Defaults {
    /// Those among `variables` that start with `VM_` and are not empty.
    pub fn new(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let is_default =
            |(name, value): &(String, String)| name.starts_with("VM_") && !value.is_empty();
        Self(variables.into_iter().filter(is_default).collect())
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// One of a program's own variables, by the end of its name.
    pub(crate) fn of(&self, program: &Program, suffix: &str) -> Option<&str> {
        self.get(&format!("{}{suffix}", program.variables))
    }

    pub(crate) fn is_on(&self, name: &str) -> bool {
        self.get(name) == Some("true")
    }
}

/// Where one program of a resource is reached.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BackendUrls {
    pub(crate) id: ObjectRef,
    /// Those of its resource.
    pub(crate) labels: BTreeMap<String, String>,
    /// The URL of its Service.
    pub(crate) url: String,
    /// The URL of each pod of an Alertmanager.
    pub(crate) pod_urls: Vec<String>,
}
