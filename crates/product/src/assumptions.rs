//! What the objects cannot say about their cluster.

use std::collections::{BTreeMap, BTreeSet};

use portwarden_model::ObjectRef;

/// What the objects cannot say about their cluster.
#[derive(Clone, Debug, Default)]
pub struct Assumptions {
    /// The image of the reloader.
    pub sidecar_image: String,
    /// The Secrets with which to pull that image.
    pub sidecar_pull_secrets: Vec<String>,
    /// Whether the PodMonitor CRD is installed, even if it is not among the documents.
    pub pod_monitors: bool,
    /// Whether a key that a ConfigMap lacks may still be on its way, which makes that a warning.
    pub inputs_may_follow: bool,
    /// Whether a scrape, rule or user that a parent leaves out gets only a note, so that it blocks nothing else.
    pub skips_bad_children: bool,
    /// The ConfigMaps and Secrets that are known not to exist.
    pub absent: BTreeSet<ObjectRef>,
    /// Stands in for the UID of a Secret that has none, which salts its hash.
    pub salt: Option<String>,
    /// The products that Portwarden runs in place of their own operator, by name. Of the others only the ports are
    /// predicted, and no field is refused.
    pub taken_over: BTreeSet<&'static str>,
    /// The variables from which products take their defaults.
    pub environment: BTreeMap<String, String>,
    /// About the release that values files are for.
    pub chart: ChartOptions,
}

/// What a chart's values cannot say about their release.
#[derive(Clone, Debug, Default)]
pub struct ChartOptions {
    /// The chart's version or a range of versions, for a release that names none.
    pub version: Option<String>,
    /// The name of the release. Defaults to that of the chart.
    pub name: Option<String>,
    /// Its namespace.
    pub namespace: Option<String>,
    /// Whether a default listener that merely stands beside one of the user's gets a fix.
    pub disable_defaults: bool,
}
