//! Where clients reach a `Workload`'s pods.
//!
//! ```text
//! render ─▶ Exposure ─(on the controller)─▶ + Services, pods, Nodes ─▶ Addresses ─▶ pod annotations, status
//! ```
//!
//! The [`Exposure`] is kept on the controller, so that a new pod still learns its address while a later spec is refused.

mod addresses;
pub(crate) mod template;
mod way;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::addresses::{Addresses, Replica, Site};
pub(crate) use self::way::{HostSource, PortSource, ServiceName, Way};
use crate::NodeAddressChoice;

/// On the controller: its [`Exposure`], as JSON.
pub(crate) const EXPOSURE_ANNOTATION: &str = "portwarden.dev/exposure";
/// In the pod template. It counts up when a running pod's address has changed, which rolls the pods.
pub(crate) const REVISION_ANNOTATION: &str = "portwarden.dev/address-revision";
/// Of the annotations in which a pod is told its addresses.
pub(crate) const ADVERTISED_PREFIX: &str = "advertised.portwarden.dev/";

/// The annotations that hold a listener's advertised host and port.
pub(crate) fn advertised_annotations(listener: &str) -> [String; 2] {
    ["host", "port"].map(|part| format!("{ADVERTISED_PREFIX}{listener}.{part}"))
}

/// How to find the addresses of the listeners that are external or advertised.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exposure {
    /// Of a StatefulSet; other pods have no ordinals.
    pub(crate) replicas: Option<usize>,
    pub(crate) routes: Vec<Route>,
}

/// The ways to one listener.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Route {
    pub listener: String,
    /// Whether the pods wait to be told their address.
    pub advertised: bool,
    pub node_address: NodeAddressChoice,
    /// To one replica.
    pub replica: Option<Way>,
    /// To any replica. Without it, clients begin with the replicas' own addresses.
    pub bootstrap: Option<Way>,
}

impl Exposure {
    /// The one in the annotations of a rendered Deployment, StatefulSet or DaemonSet.
    pub fn of(controller_annotations: &BTreeMap<String, String>) -> Option<Self> {
        serde_json::from_str(controller_annotations.get(EXPOSURE_ANNOTATION)?).ok()
    }
}
