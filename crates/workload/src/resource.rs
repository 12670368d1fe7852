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
use serde_with::skip_serializing_none;

pub use self::{config::*, external::*, listener::*, lowering::*, rollout::*, status::*};

/// Pods whose listeners are declared once. Ports, probes, Services, scrape targets and reloads follow from them.
#[skip_serializing_none]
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
    /// Controller kind.
    #[serde(default)]
    pub mode: Mode,
    /// Pod count. A DaemonSet runs one per node and accepts only 1.
    #[serde(default = "one")]
    #[schemars(range(min = 0))]
    pub replicas: i32,
    /// Sockets that the programs listen on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_LISTENERS))]
    pub listeners: Vec<Listener>,
    /// Config files and their reloading. `$(LISTENER_...)` in them is expanded.
    pub config: Option<Config>,
    /// Pod template, without the listeners' ports and probes.
    pub template: PodTemplateSpec,
    /// Volumes that the program rereads itself. Changing any other ConfigMap or Secret in use rolls the pods.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub live_volumes: Vec<String>,
    /// Seconds a new pod must be Ready to count as available.
    #[schemars(range(min = 0))]
    pub min_ready_seconds: Option<i32>,
    /// How pods are replaced.
    pub rollout: Option<Rollout>,
    /// Adds a PodDisruptionBudget. Not for DaemonSets.
    pub disruption_budget: Option<DisruptionBudget>,
    /// A StatefulSet's per-pod claims. They can grow, and outlive the `Workload`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub volume_claim_templates: Vec<PersistentVolumeClaimTemplate>,
    /// Starts a StatefulSet's pods together (default) or in order.
    pub pod_management_policy: Option<PodManagementPolicy>,
    /// Headless Service for the pods' DNS names. Default: `NAME-headless`.
    pub headless_service_name: Option<String>,
    /// Set only in memory, by a kind that is lowered to this `Workload`.
    #[serde(skip)]
    pub lowering: Lowering,
}

impl Workload {
    /// Whether its pods wait for the operator to annotate them with an address.
    pub fn advertises(&self) -> bool {
        self.spec.listeners.iter().any(|spec| spec.is_enabled() && spec.advertise.is_some())
    }
}

/// The most listeners that a `Workload` may have.
pub const MAX_LISTENERS: usize = 128;

fn one() -> i32 {
    1
}

/// The kind of controller that runs the pods.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::IntoStaticStr,
)]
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
        self.into()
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
