use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{IpFamily, IpFamilyPolicy};

/// The most replicas that may each have a Service, and the most that status lists.
pub const MAX_EXPOSED_REPLICAS: usize = 1000;

/// A listener's place in the Services that open it to clients outside the cluster. Listeners that give the same name
/// share them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct External {
    /// The type of the Services.
    #[serde(rename = "type")]
    pub type_: ExternalType,
    /// One Service for all replicas, one for each replica of a StatefulSet, or both.
    #[serde(default)]
    pub services: ServiceLayout,
    /// Set it to false to manage the Services yourself. The listener is still bound and advertised.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub create_services: Option<bool>,
    /// The name of the shared Service, to which a replica's adds its ordinal. Defaults to `NAME-external`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The Services' own port, which clients of a load balancer dial. Defaults to the listener's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 65535))]
    pub port: Option<i32>,
    /// The node port of the shared Service. Without it, Kubernetes allocates one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 65535))]
    pub node_port: Option<i32>,
    /// The node port of each replica's Service, by ordinal. Without them, Kubernetes allocates.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub node_ports: Vec<i32>,
    /// Whether any node forwards to the pods (the default), or only to those on itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external_traffic_policy: Option<TrafficPolicy>,
    /// The clients that a load balancer admits, such as `192.0.2.0/24`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub source_ranges: Vec<String>,
    /// The host name by which clients know the shared Service.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bootstrap_host: Option<String>,
    /// Asks external-dns to publish `bootstrapHost` for the shared Service, and a replica's advertised host for its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external_dns: Option<bool>,
    /// The port's application protocol, for meshes and load balancers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app_protocol: Option<String>,
    /// The Services' IP families, the primary one first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ip_families: Option<Vec<IpFamily>>,
    /// Whether the Services have one IP family or both.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ip_family_policy: Option<IpFamilyPolicy>,
    /// Whether pods that are not Ready get traffic. True by default for a replica's Service only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub publish_not_ready_addresses: Option<bool>,
    /// Labels for the Services.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Annotations for the Services.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

impl External {
    pub(crate) fn creates_services(&self) -> bool {
        self.create_services != Some(false)
    }
}

/// The type of a Service that is reached from outside.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "as in a Service")]
pub enum ExternalType {
    #[default]
    NodePort,
    LoadBalancer,
}

/// Which Services a listener has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "the field that holds it describes them")]
pub enum ServiceLayout {
    #[default]
    Shared,
    PerReplica,
    Both,
}

impl ServiceLayout {
    pub(crate) fn has_shared(self) -> bool {
        self != Self::PerReplica
    }

    pub(crate) fn is_per_replica(self) -> bool {
        self != Self::Shared
    }
}

/// Where a node sends what reaches it from outside.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "as in a Service")]
pub enum TrafficPolicy {
    #[default]
    Cluster,
    Local,
}

/// The address at which clients reach one replica. What is not given follows from how the listener is exposed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Advertise {
    /// The host of each replica of a StatefulSet, by ordinal.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    /// The host of every replica. It may hold `{ordinal}`, `{pod}`, `{namespace}`, `{node}`, `{nodeAddress}` and
    /// `{nodeAddressHash}`, the first seven hexadecimal digits of that address's SHA-256.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_template: Option<String>,
    /// Appended to the host, after a dot. Given alone, it is appended to the pod's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub domain: Option<String>,
    /// Which of a node's addresses is meant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_address: Option<NodeAddressChoice>,
    /// The port of every replica, where something in front of the cluster changes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 65535))]
    pub port: Option<i32>,
    /// The port of each replica of a StatefulSet, by ordinal.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<i32>,
}

/// Picks one of a node's addresses.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeAddressChoice {
    /// The types of address, the best first. Defaults to `ExternalIP`, then `InternalIP`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub types: Vec<NodeAddressType>,
    /// The family that an IP address must have. Defaults to the first of `external.ipFamilies`, or else the node's first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub family: Option<IpFamily>,
}

/// A type of address in a Node's status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "as in a Node")]
pub enum NodeAddressType {
    ExternalIP,
    InternalIP,
    ExternalDNS,
    InternalDNS,
    Hostname,
}

impl NodeAddressType {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::ExternalIP => "ExternalIP",
            Self::InternalIP => "InternalIP",
            Self::ExternalDNS => "ExternalDNS",
            Self::InternalDNS => "InternalDNS",
            Self::Hostname => "Hostname",
        }
    }
}
