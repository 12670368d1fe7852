//! Where clients reach a `Workload`'s pods.
//!
//! ```text
//! render ─▶ Exposure ─(on the controller)─▶ + Services, pods, Nodes ─▶ Addresses ─▶ pod annotations, status
//! ```
//!
//! The [`Exposure`] is kept on the controller, so that a new pod still learns its address while a later spec is refused.

mod addresses;
mod lookup;
mod site;
pub(crate) mod template;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::{
    addresses::Addresses,
    site::{Replica, Site},
};
use crate::NodeAddressChoice;

/// On the controller: its [`Exposure`], as JSON.
pub(crate) const EXPOSURE_ANNOTATION: &str = "portwarden.dev/exposure";
/// In the pod template. It counts up when a running pod's address has changed, which rolls the pods.
pub(crate) const REVISION_ANNOTATION: &str = "portwarden.dev/address-revision";
/// The prefix of the annotations that hold a pod's advertised addresses.
pub(crate) const ADVERTISED_PREFIX: &str = "advertised.portwarden.dev/";

/// The annotations that hold a listener's advertised host and port.
pub(crate) fn advertised_annotations(listener: &str) -> [String; 2] {
    ["host", "port"].map(|part| format!("{ADVERTISED_PREFIX}{listener}.{part}"))
}

/// How to find the addresses of the listeners that are external or advertised.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exposure {
    /// Only for a StatefulSet; other pods have no ordinals.
    pub(crate) replicas: Option<usize>,
    pub(crate) routes: Vec<Route>,
}

/// How clients reach one listener.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Route {
    pub listener: String,
    /// Whether the pods wait for their address before they start.
    pub advertised: bool,
    pub node_address: NodeAddressChoice,
    /// To one replica.
    pub replica: Option<Endpoint>,
    /// To any replica. Without it, clients begin with the replicas' own addresses.
    pub bootstrap: Option<Endpoint>,
}

/// Where the two halves of an address come from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Endpoint {
    pub host: HostSource,
    pub port: PortSource,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum HostSource {
    Template(String),
    ByOrdinal(Vec<String>),
    LoadBalancer(ServiceName),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum PortSource {
    Fixed(i32),
    ByOrdinal(Vec<i32>),
    NodePort(ServiceName),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum ServiceName {
    Shared(String),
    /// Without the ordinal.
    PerReplica(String),
}

impl ServiceName {
    pub fn of_replica(stem: &str, ordinal: usize) -> String {
        format!("{stem}-{ordinal}")
    }
}

impl Exposure {
    /// The one in the annotations of a rendered Deployment, StatefulSet or DaemonSet.
    pub fn of(controller_annotations: &BTreeMap<String, String>) -> Option<Self> {
        serde_json::from_str(controller_annotations.get(EXPOSURE_ANNOTATION)?).ok()
    }
}
