use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// The most replicas that may each have a Service, and the most that status lists.
pub const MAX_EXPOSED_REPLICAS: usize = 1000;

/// A listener's place in the Services that open it to clients outside the cluster. Listeners that give the same name
/// share them.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct External {
    /// Service type.
    #[serde(rename = "type")]
    pub type_: ExternalType,
    /// One Service for all replicas, one per StatefulSet replica, or both.
    #[serde(default)]
    pub services: ServiceLayout,
    /// False leaves the Services to you. The listener stays bound and advertised.
    pub create_services: Option<bool>,
    /// Shared Service's name; per-replica Services append their ordinal. Default: `NAME-external`.
    pub name: Option<String>,
    /// Service port, which load balancer clients dial. Default: the listener's.
    #[schemars(range(min = 1, max = 65535))]
    pub port: Option<i32>,
    /// Shared Service's node port. Default: allocated.
    #[schemars(range(min = 1, max = 65535))]
    pub node_port: Option<i32>,
    /// Per-replica node ports, by ordinal. Default: allocated.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub node_ports: Vec<i32>,
    /// Whether a node forwards to any pod (default) or only its own.
    pub external_traffic_policy: Option<TrafficPolicy>,
    /// Clients that a load balancer admits, such as `192.0.2.0/24`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub source_ranges: Vec<String>,
    /// Clients' host name for the shared Service.
    pub bootstrap_host: Option<String>,
    /// Has external-dns publish `bootstrapHost`, and each replica's advertised host, for their Services.
    pub external_dns: Option<bool>,
    /// Application protocol, for meshes and load balancers.
    pub app_protocol: Option<String>,
    /// IP families, primary first.
    pub ip_families: Option<Vec<IpFamily>>,
    /// One IP family or both.
    pub ip_family_policy: Option<IpFamilyPolicy>,
    /// Routes to unready pods. Default: only for per-replica Services.
    pub publish_not_ready_addresses: Option<bool>,
    /// Service labels.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Service annotations.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

impl External {
    /// The name of the shared Service, and the prefix of the replicas'.
    pub(crate) fn base_name(&self, workload: &str) -> String {
        self.name.clone().unwrap_or_else(|| format!("{workload}-external"))
    }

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
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Advertise {
    /// StatefulSet replicas' hosts, by ordinal.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    /// Every replica's host. Placeholders: `{ordinal}`, `{pod}`, `{namespace}`, `{node}`, `{nodeAddress}`,
    /// `{nodeAddressHash}` (first seven hex digits of its SHA-256).
    pub host_template: Option<String>,
    /// Appended after a dot to the host, or else to the pod name.
    pub domain: Option<String>,
    /// Which node address to use.
    pub node_address: Option<NodeAddressChoice>,
    /// Every replica's port, if translated outside the cluster.
    #[schemars(range(min = 1, max = 65535))]
    pub port: Option<i32>,
    /// StatefulSet replicas' ports, by ordinal.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<i32>,
}

/// Picks one of a node's addresses.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeAddressChoice {
    /// Address types, preferred first. Default: `ExternalIP`, `InternalIP`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub types: Vec<NodeAddressType>,
    /// IP family. Default: the first of `external.ipFamilies`, else the node's first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub family: Option<IpFamily>,
}

/// A type of address in a Node's status.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr,
)]
#[expect(missing_docs, reason = "as in a Node")]
pub enum NodeAddressType {
    ExternalIP,
    InternalIP,
    ExternalDNS,
    InternalDNS,
    Hostname,
}

/// An IP family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "as in a Service")]
pub enum IpFamily {
    IPv4,
    IPv6,
}

/// How many IP families a Service has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "as in a Service")]
pub enum IpFamilyPolicy {
    SingleStack,
    PreferDualStack,
    RequireDualStack,
}
