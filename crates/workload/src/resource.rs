//! The API types. Their doc comments are the descriptions that `kubectl explain` shows.

#![expect(clippy::duplicated_attributes, reason = "printer columns may have the same type")]

mod config;
mod external;
mod listener;
mod lowering;
mod rollout;
mod status;

use k8s_openapi::api::core::v1::{PersistentVolumeClaimTemplate, PodTemplateSpec};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{config::*, external::*, listener::*, lowering::*, rollout::*, status::*};

/// Pods whose listeners are declared once. Ports, probes, Services, scrape targets and reloads follow from them.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "portwarden.dev",
    version = "v1alpha1",
    kind = "Workload",
    doc = "Runs pods as a Deployment, StatefulSet or DaemonSet, with every port declared in one place.",
    namespaced,
    shortname = "pwl",
    category = "all",
    status = "WorkloadStatus",
    derive = "PartialEq",
    scale(
        spec_replicas_path = ".spec.replicas",
        status_replicas_path = ".status.replicas",
        label_selector_path = ".status.selector"
    ),
    printcolumn(name = "Mode", type_ = "string", json_path = ".spec.mode"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].status"
    ),
    printcolumn(name = "Pods", type_ = "integer", json_path = ".status.replicas"),
    printcolumn(name = "Available", type_ = "integer", json_path = ".status.availableReplicas"),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].reason"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].message",
        priority = "1"
    )
)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadSpec {
    /// The kind of controller that runs the pods.
    #[serde(default)]
    pub mode: Mode,

    /// The number of pods. A DaemonSet runs one on each node and takes no other number.
    #[serde(default = "one")]
    #[schemars(range(min = 0))]
    pub replicas: i32,

    /// The sockets that the pod's programs listen on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_LISTENERS))]
    pub listeners: Vec<Listener>,

    /// Config files, in which `$(LISTENER_...)` is expanded, and how the program reloads them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<Config>,

    /// An ordinary pod template, without the ports and probes that follow from listeners.
    pub template: PodTemplateSpec,

    /// Volumes of the template whose files the program reads again by itself. A change to any other
    /// ConfigMap or Secret that the pod uses rolls the pods.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub live_volumes: Vec<String>,

    /// For how many seconds a new pod must be Ready before it counts as available.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub min_ready_seconds: Option<i32>,

    /// How pods are replaced after a change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Rollout>,

    /// Limits evictions with a PodDisruptionBudget. Not for a DaemonSet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disruption_budget: Option<DisruptionBudget>,

    /// A claim for each pod of a StatefulSet. Claims may grow, and outlive the `Workload`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub volume_claim_templates: Vec<PersistentVolumeClaimTemplate>,

    /// Whether a StatefulSet starts its pods together (the default) or one after another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_management_policy: Option<PodManagementPolicy>,

    /// The name of the headless Service that gives pods their DNS names. Defaults to `NAME-headless`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headless_service_name: Option<String>,

    /// Set only in memory, by a kind that is lowered to this `Workload`.
    #[serde(skip)]
    pub lowering: Lowering,
}

impl Workload {
    /// Whether its pods wait for the operator to tell them an address.
    pub fn advertises(&self) -> bool {
        self.spec.listeners.iter().any(|it| it.is_enabled() && it.advertise.is_some())
    }
}

/// The most listeners that a `Workload` may have.
pub const MAX_LISTENERS: usize = 128;

fn one() -> i32 {
    1
}

/// The kind of controller that runs the pods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "each is named after its Kubernetes kind")]
pub enum Mode {
    #[default]
    Deployment,
    StatefulSet,
    DaemonSet,
}

impl Mode {
    /// The controller's `kind`.
    pub fn kind(self) -> &'static str {
        match self {
            Self::Deployment => "Deployment",
            Self::StatefulSet => "StatefulSet",
            Self::DaemonSet => "DaemonSet",
        }
    }
}

/// The order in which a StatefulSet starts and stops its pods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "as in a StatefulSet")]
pub enum PodManagementPolicy {
    #[default]
    Parallel,
    OrderedReady,
}
