use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::HTTPHeader;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Advertise, External};

/// A socket that a container listens on. Every container learns it through the variables
/// `LISTENER_<NAME>_ADDRESS`, `_HOST`, `_PORT` and `_URL`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Listener {
    /// Names the port and its variables: at most 15 lower-case letters, digits and hyphens.
    pub name: String,

    /// Set it to false to remove the listener everywhere: its variables, port, probes, Services and advertisement.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,

    /// The container that binds it. Defaults to the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,

    /// `HOST:PORT`, where the host is an IP address (IPv6 in brackets), `localhost`, `$(POD_IP)`, or empty
    /// for every address. With an optional `addressFrom`, this is the fallback.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,

    /// Reads the address from elsewhere. A change rolls the pods; a bad value is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address_from: Option<AddressSource>,

    /// The transport protocol.
    #[serde(default)]
    pub protocol: Transport,

    /// The scheme of its URL. Defaults to `http`, or `udp`. With `https`, probes and scrapes use TLS.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheme: Option<String>,

    /// Forwards this port of the node to the listener. Not needed under `hostNetwork`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 65535))]
    pub host_port: Option<i32>,

    /// The container's probes that dial this listener.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probes: Option<Probes>,

    /// Puts the listener behind a Service.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<ListenerService>,

    /// Opens the listener to clients outside the cluster, through node ports or load balancers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external: Option<External>,

    /// Tells each pod, before it starts, where clients reach it: `LISTENER_<NAME>_ADVERTISED_HOST` and `_PORT`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advertise: Option<Advertise>,

    /// Has Prometheus scrape the listener, through a PodMonitor where that CRD exists.
    #[serde(skip_serializing_if = "Option::is_none")]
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
    /// A key of a ConfigMap in the same namespace.
    pub config_map_key_ref: ConfigMapKey,
}

/// A key of a ConfigMap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ConfigMapKey {
    /// The ConfigMap's name.
    pub name: String,
    /// The key.
    pub key: String,
    /// Whether `address` applies while the ConfigMap or the key is missing.
    #[serde(default)]
    pub optional: bool,
}

/// Probes of a listener. A container has at most one of each kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Probes {
    /// Holds back the other probes until the program has started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub startup: Option<Probe>,
    /// Decides whether the pod is Ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub readiness: Option<Probe>,
    /// Restarts the container when it fails.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub liveness: Option<Probe>,
}

/// An HTTP probe if it has a `path`, a gRPC probe if it has `grpc`, and otherwise a TCP probe.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Probe {
    /// The path to get.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Headers to send with the request for `path`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub http_headers: Option<Vec<HTTPHeader>>,
    /// Calls the gRPC health service.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grpc: Option<GrpcProbe>,
    /// Seconds before the first probe.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub initial_delay_seconds: Option<i32>,
    /// Seconds between probes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub period_seconds: Option<i32>,
    /// Seconds after which a probe has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<i32>,
    /// Successes in a row that end a failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub success_threshold: Option<i32>,
    /// Failures in a row that count as a failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_threshold: Option<i32>,
}

/// A call to the gRPC health service.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GrpcProbe {
    /// The service to ask about. Defaults to the whole server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<String>,
}

/// A listener's place in a Service. Listeners that name the same Service share it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListenerService {
    /// Whether the Service has a virtual IP, or resolves to the pods.
    #[serde(default, rename = "type")]
    pub type_: ServiceType,
    /// The Service's name. Defaults to the `Workload`'s, or for a headless one to `headlessServiceName`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The port that clients dial. Defaults to the listener's, and then moves with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 65535))]
    pub port: Option<i32>,
    /// The port's application protocol, for meshes and gateways.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app_protocol: Option<String>,
    /// The Service's IP families, the primary one first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ip_families: Option<Vec<IpFamily>>,
    /// Whether the Service has one IP family or both.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ip_family_policy: Option<IpFamilyPolicy>,
    /// Whether pods that are not Ready are listed. True by default for a StatefulSet's headless Service only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub publish_not_ready_addresses: Option<bool>,
    /// Labels for the Service.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Annotations for the Service.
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

/// How a listener is scraped.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Metrics {
    /// The path of the metrics. Defaults to `/metrics`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The time between scrapes, such as `30s`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<String>,
    /// Labels for the PodMonitor, by which a Prometheus selects it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}
