use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How pods are replaced after a change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rollout {
    /// Who replaces the pods. Defaults to `Portwarden` for a StatefulSet, and otherwise to `RollingUpdate`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strategy: Option<Strategy>,

    /// How many pods may be down: a number or a percentage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_unavailable: Option<IntOrString>,

    /// How many extra pods a Deployment or DaemonSet may start. Defaults to none when the pod holds a host port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_surge: Option<IntOrString>,

    /// StatefulSets of one group roll one at a time. Defaults to the `Workload`'s name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,

    /// The place in the group; lower goes first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<i32>,

    /// For how long the first new pod must stay up before a second is touched. Defaults to 30.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub canary_seconds: Option<i32>,

    /// The rest after each new pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub pause_seconds: Option<i32>,

    /// After how long without progress the rollout counts as stalled. Defaults to 600.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub progress_deadline_seconds: Option<i32>,

    /// A Node label; pods that are down together stay within one of its values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zone_label: Option<String>,

    /// Waits while a node that hosts one of the pods is over the memory limit. Needs the node agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait_for_memory: Option<bool>,

    /// A check that each new pod must pass, for programs that are Ready before they have recovered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<Gate>,

    /// Holds the rollout where it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paused: Option<bool>,
}

/// Who replaces the pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Strategy {
    /// Portwarden's rollout controller, for a StatefulSet.
    Portwarden,
    /// Kubernetes, a few pods at a time.
    RollingUpdate,
    /// Kubernetes, all pods at once, for a Deployment.
    Recreate,
}

/// A request that a new pod must answer well before the rollout goes on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Gate {
    /// The listener to ask.
    pub listener: String,
    /// The path to get. Defaults to `/`, or with a metric to `/metrics`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// A comparison that must hold, such as `replication_lag_seconds <= 10`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metric: Option<String>,
}

/// A limit on evictions. With neither field, one pod may be down.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DisruptionBudget {
    /// How many pods may be down: a number or a percentage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_unavailable: Option<IntOrString>,
    /// How many pods must stay up: a number or a percentage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_available: Option<IntOrString>,
}
