//! The keys of the annotations on a StatefulSet that configure its rollout, and of the one that reports on it.

/// How many pods may be down at once: a number or a percentage.
pub const MAX_UNAVAILABLE: &str = "portwarden.dev/max-unavailable";
/// How long the first pod of a revision, and any pod that restarted, must stay up.
pub const CANARY_SECONDS: &str = "portwarden.dev/canary-seconds";
/// How long each new pod waits, once available, before it frees its share of the budget.
pub const PAUSE_SECONDS: &str = "portwarden.dev/pause-seconds";
/// `true` stops every takedown.
pub const PAUSED: &str = "portwarden.dev/paused";
/// The set's place in its group; lower goes first.
pub const ORDER: &str = "portwarden.dev/rollout-order";
/// `descending` or `ascending`: the order of ordinals in which pods are replaced.
pub const POD_ORDER: &str = "portwarden.dev/pod-order";
/// A Node label; pods are down together only when their nodes agree on it.
pub const ZONE_LABEL: &str = "portwarden.dev/zone-label";
/// `true` evicts no pod while a node that hosts one of the set's is over the memory limit.
pub const WAIT_FOR_MEMORY: &str = "portwarden.dev/wait-for-memory";
/// How long a rollout may go without progress before it is reported as stalled.
pub const PROGRESS_DEADLINE_SECONDS: &str = "portwarden.dev/progress-deadline-seconds";
/// The number or name of the port on which new pods are asked whether they have recovered.
pub const GATE_PORT: &str = "portwarden.dev/gate-port";
/// The HTTP path that must answer with a 2xx status.
pub const GATE_PATH: &str = "portwarden.dev/gate-path";
/// A comparison that a metric in the answer must satisfy.
pub const GATE_METRIC: &str = "portwarden.dev/gate-metric";
/// What the pods are, such as `brokers`, if a product replaces them itself. The rollout controller then leaves the set alone.
pub const MEMBERS: &str = "portwarden.dev/members";
/// The [`Report`](crate::Report), as JSON. Kubernetes' own controller drops foreign conditions from the status.
pub const STATUS: &str = "portwarden.dev/rollout-status";
