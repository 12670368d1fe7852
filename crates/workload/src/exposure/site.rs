//! What is observed of a cluster to find addresses.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{NodeAddress, Pod, Service};

use super::{ADVERTISED_PREFIX, REVISION_ANNOTATION};

/// What addresses depend on in a cluster.
#[derive(Clone, Debug, Default)]
pub struct Site {
    /// The `Workload`'s namespace.
    pub namespace: String,
    /// Its Services, by name.
    pub services: BTreeMap<String, Service>,
    /// Its pods, by name.
    pub pods: BTreeMap<String, Replica>,
    /// The addresses of their nodes, by the node's name.
    pub nodes: BTreeMap<String, Vec<NodeAddress>>,
}

/// The parts of a pod that its addresses depend on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Replica {
    /// Absent until it is scheduled.
    pub node: Option<String>,
    /// Absent if its template advertises nothing.
    pub(super) revision: Option<i64>,
    /// The annotations with its advertised addresses.
    pub(super) advertised: BTreeMap<String, String>,
}

impl Replica {
    /// Reads a pod.
    pub fn of(pod: &Pod) -> Self {
        let annotations = || pod.metadata.annotations.iter().flatten();
        let revision = annotations().find(|(key, _)| *key == REVISION_ANNOTATION);
        let advertised = annotations().filter(|(key, _)| key.starts_with(ADVERTISED_PREFIX));
        Self {
            node: pod.spec.as_ref().and_then(|spec| spec.node_name.clone()),
            revision: revision.and_then(|(_, number)| number.parse().ok()),
            advertised: advertised.map(|(key, value)| (key.clone(), value.clone())).collect(),
        }
    }
}
