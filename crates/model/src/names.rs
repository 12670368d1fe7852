//! The labels and annotations that more than one part of Portwarden reads or writes.

/// Label on everything rendered from a `Workload`; its value is that `Workload`'s name.
pub const WORKLOAD_LABEL: &str = "portwarden.dev/workload";

/// Label that hands a StatefulSet to the rollout controller; its value is the group.
pub const ROLLOUT_LABEL: &str = "portwarden.dev/rollout";

/// Namespace label: when `"true"`, new pods are repaired.
pub const REPAIR_LABEL: &str = "portwarden.dev/repair";

/// Pod annotation in which the operator notes the last report of the pod's reloader.
pub const CONFIG_REPORT_ANNOTATION: &str = "portwarden.dev/config-report";

/// Where a reloader mounts the Secret in which the operator keeps its key and the last good config.
pub const RELOADER_STATE_MOUNT: &str = "/var/run/portwarden/operator";

/// Prefix of the variables through which a `Workload`'s containers learn their addresses.
pub const LISTENER_VARIABLE_PREFIX: &str = "LISTENER_";

/// Marks a generated Secret that holds credentials, and so is never printed.
pub const CREDENTIALS_ANNOTATION: &str = "portwarden.dev/holds-credentials";

/// On a pod template: a hash of the ConfigMaps and Secrets that its pods read only at start.
pub const INPUTS_HASH_ANNOTATION: &str = "portwarden.dev/inputs-hash";

/// The reloader's variable for the user name with which it logs in to its program.
pub const USERNAME_VARIABLE: &str = "PORTWARDEN_USERNAME";

/// The reloader's variable for that user's password.
pub const PASSWORD_VARIABLE: &str = "PORTWARDEN_PASSWORD";

/// The reloader's variable for the key that guards the program's reload URL.
pub const RELOAD_KEY_VARIABLE: &str = "PORTWARDEN_RELOAD_KEY";

/// The reloader's variable for the key that guards the URL at which it confirms a reload.
pub const CONFIRM_KEY_VARIABLE: &str = "PORTWARDEN_CONFIRM_KEY";

/// Marks a rendered object that must outlive its resource, and so gets no owner.
pub const KEEP_ANNOTATION: &str = "portwarden.dev/keep";

/// Kubernetes' label with a StatefulSet pod's own name, by which a Service leads to that pod alone.
pub const POD_NAME_LABEL: &str = "statefulset.kubernetes.io/pod-name";

/// On a Service: the host that external-dns publishes for it.
pub const DNS_ANNOTATION: &str = "external-dns.alpha.kubernetes.io/hostname";
