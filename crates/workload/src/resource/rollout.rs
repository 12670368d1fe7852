use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// How pods are replaced after a change.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rollout {
    /// Default: `Portwarden` for StatefulSets, else `RollingUpdate`.
    pub strategy: Option<Strategy>,
    /// Number or percentage of pods that may be down.
    pub max_unavailable: Option<IntOrString>,
    /// Extra pods a Deployment or DaemonSet may start. Default with a host port: none.
    pub max_surge: Option<IntOrString>,
    /// A group's StatefulSets roll one at a time. Default: the `Workload`'s name.
    pub group: Option<String>,
    /// Position in the group, lowest first.
    pub order: Option<i32>,
    /// How long the first new pod must stay up before the next. Default: 30.
    #[schemars(range(min = 0))]
    pub canary_seconds: Option<i32>,
    /// Pause after each new pod.
    #[schemars(range(min = 0))]
    pub pause_seconds: Option<i32>,
    /// Time without progress that counts as stalled. Default: 600.
    #[schemars(range(min = 1))]
    pub progress_deadline_seconds: Option<i32>,
    /// Node label; pods that are down together share its value.
    pub zone_label: Option<String>,
    /// Waits while any pod's node exceeds the memory limit. Needs the node agent.
    pub wait_for_memory: Option<bool>,
    /// Check for each new pod, for programs that are Ready before they recover.
    pub gate: Option<Gate>,
    /// Pauses the rollout.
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
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Gate {
    /// Listener to query.
    pub listener: String,
    /// Default: `/`, or `/metrics` with `metric`.
    pub path: Option<String>,
    /// Required comparison, such as `replication_lag_seconds <= 10`.
    pub metric: Option<String>,
}

/// A limit on evictions. With neither field, one pod may be down.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DisruptionBudget {
    /// Number or percentage of pods that may be down.
    pub max_unavailable: Option<IntOrString>,
    /// Number or percentage of pods that must stay up.
    pub min_available: Option<IntOrString>,
}
