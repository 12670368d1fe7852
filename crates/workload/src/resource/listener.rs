use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::HTTPHeader;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Advertise, External, IpFamily, IpFamilyPolicy};

/// A socket that a container listens on. Every container learns it through the variables
/// `LISTENER_<NAME>_ADDRESS`, `_HOST`, `_PORT` and `_URL`.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Listener {
    /// Names the port and its variables. Up to 15 lower-case letters, digits and hyphens.
    pub name: String,
    /// False removes its variables, port, probes, Services and advertisement.
    pub enabled: Option<bool>,
    /// Container that binds it. Default: the first.
    pub container: Option<String>,
    /// `HOST:PORT`. The host is an IP (IPv6 in brackets), `localhost`, `$(POD_IP)`, or empty for all addresses.
    /// Fallback for an optional `addressFrom`.
    pub address: Option<String>,
    /// Address source. A change rolls the pods; a bad value is refused.
    pub address_from: Option<AddressSource>,
    /// Transport protocol.
    #[serde(default)]
    pub protocol: Transport,
    /// URL scheme. Default: `http` or `udp`. With `https`, probes and scrapes use TLS.
    pub scheme: Option<String>,
    /// Port of the node to forward here. Unneeded with `hostNetwork`.
    #[schemars(range(min = 1, max = 65535))]
    pub host_port: Option<i32>,
    /// Probes of this listener.
    pub probes: Option<Probes>,
    /// Puts it behind a Service.
    pub service: Option<ListenerService>,
    /// Exposes it outside the cluster, through node ports or load balancers.
    pub external: Option<External>,
    /// Gives each pod its client-facing address at start: `LISTENER_<NAME>_ADVERTISED_HOST` and `_PORT`.
    pub advertise: Option<Advertise>,
    /// Adds a Prometheus PodMonitor, if that CRD exists.
    pub metrics: Option<Metrics>,
}

impl Listener {
    pub(crate) fn is_enabled(&self) -> bool {
        self.enabled != Some(false)
    }
}

/// A transport protocol.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Transport {
    #[default]
    Tcp,
    Udp,
}

impl From<Transport> for portwarden_model::Protocol {
    fn from(transport: Transport) -> Self {
        match transport {
            Transport::Tcp => Self::Tcp,
            Transport::Udp => Self::Udp,
        }
    }
}

/// Where an address is kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AddressSource {
    /// ConfigMap key in this namespace.
    pub config_map_key_ref: ConfigMapKey,
}

/// A key of a ConfigMap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ConfigMapKey {
    /// ConfigMap name.
    pub name: String,
    /// Key.
    pub key: String,
    /// Uses `address` while the ConfigMap or key is missing.
    #[serde(default)]
    pub optional: bool,
}

/// Probes of a listener. A container has at most one of each kind.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Probes {
    /// Delays the other probes until it passes.
    pub startup: Option<Probe>,
    /// Decides pod readiness.
    pub readiness: Option<Probe>,
    /// Restarts the container on failure.
    pub liveness: Option<Probe>,
}

/// An HTTP probe if it has a `path`, a gRPC probe if it has `grpc`, and otherwise a TCP probe.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Probe {
    /// HTTP path.
    pub path: Option<String>,
    /// HTTP request headers.
    pub http_headers: Option<Vec<HTTPHeader>>,
    /// gRPC health check.
    pub grpc: Option<GrpcProbe>,
    /// Delay before the first probe.
    pub initial_delay_seconds: Option<i32>,
    /// Probe interval.
    pub period_seconds: Option<i32>,
    /// Probe timeout.
    pub timeout_seconds: Option<i32>,
    /// Consecutive successes to recover.
    pub success_threshold: Option<i32>,
    /// Consecutive failures to fail.
    pub failure_threshold: Option<i32>,
}

/// A call to the gRPC health service.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GrpcProbe {
    /// Service to check. Default: the whole server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<String>,
}

/// A listener's place in a Service. Listeners that name the same Service share it.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListenerService {
    /// A virtual IP, or DNS records for the pods.
    #[serde(default, rename = "type")]
    pub type_: ServiceType,
    /// Default: the `Workload`'s name, or `headlessServiceName` if headless.
    pub name: Option<String>,
    /// Port that clients dial. Default: follows the listener's.
    #[schemars(range(min = 1, max = 65535))]
    pub port: Option<i32>,
    /// Application protocol, for meshes and gateways.
    pub app_protocol: Option<String>,
    /// IP families, primary first.
    pub ip_families: Option<Vec<IpFamily>>,
    /// One IP family or both.
    pub ip_family_policy: Option<IpFamilyPolicy>,
    /// Lists unready pods. Default: only for a StatefulSet's headless Service.
    pub publish_not_ready_addresses: Option<bool>,
    /// Service labels.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Service annotations.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

/// The type of a Service.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "as in Kubernetes")]
pub enum ServiceType {
    #[default]
    ClusterIP,
    Headless,
}

/// How a listener is scraped.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Metrics {
    /// Metrics path. Default: `/metrics`.
    pub path: Option<String>,
    /// Scrape interval, such as `30s`.
    pub interval: Option<String>,
    /// PodMonitor labels, for Prometheus to select by.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}
