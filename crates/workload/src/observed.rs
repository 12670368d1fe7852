use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use k8s_openapi::api::core::v1::LimitRange;

use crate::Input;

/// Everything that rendering needs to know besides the `Workload` itself.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// The ConfigMaps and Secrets that were looked up: `None` for one known not to exist.
    /// One that is not listed is unknown, as when rendering offline.
    pub inputs: BTreeMap<Input, Option<Contents>>,
    /// What its namespace holds.
    pub namespace: Namespace,
    /// Whether the cluster is known to have the PodMonitor CRD.
    pub pod_monitors: bool,
    /// The image for the reloader of a new or changed pod template.
    pub sidecar_image: String,
    /// The Secrets with which to pull that image.
    pub sidecar_pull_secrets: Vec<String>,
}

/// What is known of the namespace in which the pods run.
#[derive(Clone, Debug, Default)]
pub struct Namespace {
    /// They bound the requests and limits of the containers that we add.
    pub limit_ranges: Vec<LimitRange>,
    /// The ServiceAccounts that are somebody else's. The operator needs no list, as it refuses a name that is taken.
    pub foreign_accounts: BTreeSet<String>,
}

/// The data of a ConfigMap or Secret.
#[derive(Clone, Default)]
pub struct Contents {
    /// The object's UID, if it came from a cluster.
    pub uid: Option<String>,
    /// Its keys with their decoded values.
    pub data: BTreeMap<String, Vec<u8>>,
}

/// Shows the keys only: the values may be secret.
impl fmt::Debug for Contents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.data.keys()).finish()
    }
}
