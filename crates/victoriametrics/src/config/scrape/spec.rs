//! The specs of the scrape kinds. Each of Prometheus' kinds is read as its VictoriaMetrics equivalent.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    endpoint::{Limits, Relabeling, Request},
    sources::Sources,
};
use crate::config::{RelabelConfig, Text};

/// Scrapes the endpoints of Services.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::config) struct ServiceScrapeSpec {
    /// The ports to scrape, one job each.
    pub(super) endpoints: Vec<Endpoint>,
    /// What is a target. Defaults to `endpoints`.
    pub(super) discovery_role: Option<ServiceRole>,
    /// The labels of the Service to copy to its targets.
    pub(super) target_labels: Vec<String>,
    #[serde(flatten)]
    pub(super) discovery: Discovery,
}

/// What a VMServiceScrape discovers.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum ServiceRole {
    Endpoints,
    Service,
    Endpointslice,
    Endpointslices,
}

/// Scrapes pods.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::config) struct PodScrapeSpec {
    /// The ports to scrape, one job each.
    pub(super) pod_metrics_endpoints: Vec<PodEndpoint>,
    #[serde(flatten)]
    pub(super) discovery: Discovery,
}

/// What the scrapes of Services and of pods share.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Discovery {
    /// One of the agent's `scrapeClasses`. Defaults to its default class.
    pub scrape_class: Option<String>,
    /// The labels of the objects to scrape. Empty takes all.
    pub selector: LabelSelector,
    /// Their namespaces. Defaults to this one.
    pub namespace_selector: NamespaceSelector,
    /// The label of the discovered object whose value becomes `job`.
    pub job_label: Option<String>,
    /// The labels of the pod to copy to its targets.
    pub pod_target_labels: Vec<String>,
    /// Further metadata for relabeling.
    #[serde(rename = "attach_metadata")]
    pub attach_metadata: AttachMetadata,
    #[serde(flatten)]
    pub limits: Limits,
}

/// The namespaces in which to look.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct NamespaceSelector {
    /// All of them.
    pub any: bool,
    /// Those of these names.
    pub match_names: Vec<String>,
}

/// Further metadata for relabeling.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct AttachMetadata {
    /// Adds the labels of the pod's node.
    pub node: Option<bool>,
    /// Adds the labels of the namespace.
    pub namespace: Option<bool>,
}

/// A port to scrape.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Endpoint {
    /// The port's name. A number stands for the port in the target's address.
    pub port: Option<Text>,
    /// The name or number of the container's port, if `port` is left out.
    pub target_port: Option<Text>,
    /// Further metadata for relabeling.
    #[serde(rename = "attach_metadata")]
    pub attach_metadata: AttachMetadata,
    #[serde(flatten)]
    pub request: Request,
    #[serde(flatten)]
    pub relabeling: Relabeling,
}

/// A port of a pod to scrape.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodEndpoint {
    /// The number of the container's port, if `port` is left out.
    pub port_number: Option<u32>,
    /// Leaves out the pods that have failed or succeeded. Defaults to true.
    pub filter_running: Option<bool>,
    #[serde(flatten)]
    pub endpoint: Endpoint,
}

/// Scrapes nodes.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::config) struct NodeScrapeSpec {
    /// One of the agent's `scrapeClasses`. Defaults to its default class.
    pub(super) scrape_class: Option<String>,
    /// The labels of the nodes to scrape. Empty takes all.
    pub(super) selector: LabelSelector,
    /// The port's number. Defaults to the kubelet's.
    pub(super) port: Option<Text>,
    /// The label of the node whose value becomes `job`.
    pub(super) job_label: Option<String>,
    /// The labels of the node to copy to its target.
    pub(super) target_labels: Vec<String>,
    #[serde(flatten)]
    pub(super) request: Request,
    #[serde(flatten)]
    pub(super) relabeling: Relabeling,
}

/// Scrapes fixed addresses.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::config) struct StaticScrapeSpec {
    /// One of the agent's `scrapeClasses`. Defaults to its default class.
    pub(super) scrape_class: Option<String>,
    /// The value of the `job` label.
    pub(super) job_name: Option<String>,
    /// The groups of addresses, one job each.
    pub(super) target_endpoints: Vec<StaticEndpoint>,
    #[serde(flatten)]
    pub(super) limits: Limits,
}

/// Addresses that are scraped alike.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct StaticEndpoint {
    #[serde(flatten)]
    pub addresses: Addresses,
    #[serde(flatten)]
    pub request: Request,
    #[serde(flatten)]
    pub relabeling: Relabeling,
}

/// Fixed targets.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Addresses {
    /// The addresses.
    pub targets: Vec<String>,
    /// Labels for all of them.
    pub labels: BTreeMap<String, String>,
}

/// Has a prober, such as the blackbox exporter, try targets.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::config) struct ProbeSpec {
    /// One of the agent's `scrapeClasses`. Defaults to its default class.
    pub(super) scrape_class: Option<String>,
    /// The value of the `job` label.
    pub(super) job_name: Option<String>,
    /// The prober.
    pub(super) vm_prober_spec: Prober,
    /// The prober's module.
    pub(super) module: Option<String>,
    /// What to probe.
    pub(super) targets: ProbeTargets,
    /// Relabels the scraped series.
    pub(super) metric_relabel_configs: Vec<RelabelConfig>,
    #[serde(flatten)]
    pub(super) request: Request,
}

/// Scrapes what any of vmagent's kinds of service discovery finds.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::config) struct ScrapeConfigSpec {
    /// One of the agent's `scrapeClasses`. Defaults to its default class.
    pub(super) scrape_class: Option<String>,
    #[serde(flatten)]
    pub(super) sources: Sources,
    #[serde(flatten)]
    pub(super) request: Request,
    #[serde(flatten)]
    pub(super) relabeling: Relabeling,
}

/// Where a prober listens.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Prober {
    /// Its host and port.
    pub url: String,
    /// `http` or `https`.
    pub scheme: Option<String>,
    /// Its path. Defaults to `/probe`.
    pub path: Option<String>,
}

/// What to probe.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ProbeTargets {
    /// Fixed targets.
    pub r#static: Option<StaticProbe>,
    /// The older name of `static`.
    pub static_config: Option<StaticProbe>,
    /// The hosts and paths of Ingresses.
    pub ingress: Option<DiscoveredProbe>,
    /// The addresses of other objects.
    pub kubernetes: Vec<DiscoveredProbe>,
}

/// Fixed targets to probe.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct StaticProbe {
    /// Relabels the targets.
    pub relabeling_configs: Vec<RelabelConfig>,
    #[serde(flatten)]
    pub addresses: Addresses,
}

/// Objects to probe.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct DiscoveredProbe {
    /// `ingress`, `service`, `pod` or `node`. Defaults to `ingress`.
    pub role: Option<String>,
    /// Their labels. Empty takes all.
    pub selector: LabelSelector,
    /// Their namespaces. Defaults to this one.
    pub namespace_selector: NamespaceSelector,
    /// Relabels the targets.
    pub relabeling_configs: Vec<RelabelConfig>,
}
