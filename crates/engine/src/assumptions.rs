//! What the documents cannot say about the cluster.

use std::collections::BTreeSet;

use portwarden_model::ObjectRef;

/// What the documents cannot say about the cluster.
#[derive(Clone, Debug, Default)]
pub struct Assumptions {
    /// The image of the reloader.
    pub sidecar_image: String,
    /// Whether the PodMonitor CRD is installed, even if it is not among the documents.
    pub pod_monitors: bool,
    /// Whether a key that a ConfigMap lacks may still be on its way, which makes that a warning.
    pub inputs_may_follow: bool,
    /// Whether a scrape, rule or user that a parent leaves out gets only a note, so that it holds nothing else back.
    pub skips_bad_children: bool,
    /// The ConfigMaps and Secrets that are known not to exist.
    pub absent: BTreeSet<ObjectRef>,
    /// Stands in for the UID of a Secret that has none, which salts its hash.
    pub salt: Option<String>,
    /// Which operator runs the VictoriaMetrics kinds.
    pub vm_operator: VmOperator,
    /// That operator's `VM_*` variables.
    pub vm_defaults: portwarden_victoriametrics::Defaults,
    /// What the values of Redpanda's chart cannot say.
    pub redpanda: portwarden_redpanda::Options,
}

/// Which operator runs the kinds of `operator.victoriametrics.com`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum VmOperator {
    /// VictoriaMetrics' own. Its controllers are predicted as far as ports go, and no field is refused.
    #[default]
    Upstream,
    /// Portwarden.
    Portwarden,
}
