use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::Transport;

/// What the operator last saw and did.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadStatus {
    /// Generation described here.
    pub observed_generation: Option<i64>,
    /// `Accepted`: the spec passed all checks and is applied. `ConfigCurrent`: all pods run the current config.
    /// `Ready`: both, and all pods are updated and available.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// Pod count.
    #[serde(default)]
    pub replicas: i32,
    /// Pods with the current template.
    #[serde(default)]
    pub updated_replicas: i32,
    /// Ready pods.
    #[serde(default)]
    pub ready_replicas: i32,
    /// Pods Ready for `minReadySeconds`.
    #[serde(default)]
    pub available_replicas: i32,
    /// Pod selector, for autoscalers.
    pub selector: Option<String>,
    /// Listeners as last applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub listeners: Vec<ListenerStatus>,
    /// Client addresses of external or advertised listeners.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<AddressStatus>,
    /// Increases, rolling the pods, when a running pod's address changes.
    pub address_revision: Option<i64>,
    /// Config delivery progress.
    pub config: Option<ConfigStatus>,
    /// Reloader image; updated only with another pod change.
    pub sidecar: Option<SidecarPin>,
    /// Warnings, and omissions with reasons.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// A listener with its address resolved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ListenerStatus {
    /// Listener name.
    pub name: String,
    /// Bound address.
    pub address: String,
    /// Transport protocol.
    pub protocol: Transport,
}

/// How many pods run the current config.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConfigStatus {
    /// Pod count.
    pub pods: i32,
    /// Pods that accepted the current config.
    pub current_pods: i32,
}

/// The reloader image that goes with one pod template.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SidecarPin {
    /// Image.
    pub image: String,
    /// Image pull Secrets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pull_secrets: Vec<String>,
    /// Hash of the remaining pod template.
    pub template_hash: String,
}

/// Where clients reach a listener that is external or advertised.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AddressStatus {
    /// Listener name.
    pub listener: String,
    /// Up to three addresses to dial first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bootstrap: Vec<String>,
    /// Pods with known addresses.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replicas: Vec<ReplicaAddress>,
}

/// Where clients reach one pod.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReplicaAddress {
    /// Pod name.
    pub pod: String,
    /// `HOST:PORT`.
    pub address: String,
}
