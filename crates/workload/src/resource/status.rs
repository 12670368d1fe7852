use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Transport;

/// What the operator last saw and did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadStatus {
    /// The generation that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// `Accepted`: the spec passed every check and is applied. `ConfigCurrent`: every pod runs the current
    /// config. `Ready`: both hold, and every pod is up to date and available.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,

    /// The number of pods.
    #[serde(default)]
    pub replicas: i32,

    /// The number of pods that have the current template.
    #[serde(default)]
    pub updated_replicas: i32,

    /// The number of pods that are Ready.
    #[serde(default)]
    pub ready_replicas: i32,

    /// The number of pods that have been Ready for `minReadySeconds`.
    #[serde(default)]
    pub available_replicas: i32,

    /// The label selector of the pods, for autoscalers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,

    /// The listeners as last applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub listeners: Vec<ListenerStatus>,

    /// Where clients reach the listeners that are external or advertised.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<AddressStatus>,

    /// Counts up when the address of a running pod changes, which rolls the pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address_revision: Option<i64>,

    /// How far the current config has spread.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<ConfigStatus>,

    /// The reloader's image, which changes only together with something else in the pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sidecar: Option<SidecarPin>,

    /// What was left out and why, and warnings.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// A listener with its address resolved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ListenerStatus {
    /// The listener's name.
    pub name: String,
    /// The address that it binds.
    pub address: String,
    /// Its transport protocol.
    pub protocol: Transport,
}

/// How many pods run the current config.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConfigStatus {
    /// The number of pods.
    pub pods: i32,
    /// The number of pods whose program has accepted the current config.
    pub current_pods: i32,
}

/// The reloader image that goes with one pod template.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SidecarPin {
    /// The image.
    pub image: String,
    /// The Secrets with which it is pulled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pull_secrets: Vec<String>,
    /// A hash of everything else in the pod template.
    pub template_hash: String,
}

/// Where clients reach a listener that is external or advertised.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AddressStatus {
    /// The listener's name.
    pub listener: String,
    /// Up to three addresses, any of which a client may dial first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bootstrap: Vec<String>,
    /// The pods whose own address is known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replicas: Vec<ReplicaAddress>,
}

/// Where clients reach one pod.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReplicaAddress {
    /// The pod's name.
    pub pod: String,
    /// `HOST:PORT`.
    pub address: String,
}
