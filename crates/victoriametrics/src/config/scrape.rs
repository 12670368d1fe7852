//! vmagent's scrape config.

mod agent;
mod api_server;
mod class;
mod endpoint;
mod labels;
mod raw;
mod sources;
pub(super) mod spec;
mod targets;
mod twins;

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

pub use self::raw::SCRAPE_FILE;
use self::{
    agent::{JobRules, JobSettings},
    twins::Twins,
};
pub(super) use self::{
    sources::source_key,
    targets::{Confinement, jobs},
};
use super::{
    Child, Generated, Kind, Observed, Outcome, Parent, RelabelConfig, SecretKey, Text,
    assembly::Assembly,
    emit::Variables,
    field::{Field, Result},
    mapping::compact,
    relabel_rules,
    scope::FilePolicy,
    select::SelectorFields,
    syntax,
};

/// What a VMAgent or VMSingle scrapes.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ScrapeSettings {
    /// Takes every scrape object in the cluster of each kind that has neither selector.
    pub select_all_by_default: bool,
    /// The labels of the VMServiceScrape and ServiceMonitor objects to take.
    pub service_scrape_selector: Option<LabelSelector>,
    /// The labels of their namespaces. Defaults to this namespace.
    pub service_scrape_namespace_selector: Option<LabelSelector>,
    /// The labels of the VMPodScrape and PodMonitor objects to take.
    pub pod_scrape_selector: Option<LabelSelector>,
    /// The labels of their namespaces. Defaults to this namespace.
    pub pod_scrape_namespace_selector: Option<LabelSelector>,
    /// The labels of the VMNodeScrape objects to take.
    pub node_scrape_selector: Option<LabelSelector>,
    /// The labels of their namespaces. Defaults to this namespace.
    pub node_scrape_namespace_selector: Option<LabelSelector>,
    /// The labels of the VMStaticScrape objects to take.
    pub static_scrape_selector: Option<LabelSelector>,
    /// The labels of their namespaces. Defaults to this namespace.
    pub static_scrape_namespace_selector: Option<LabelSelector>,
    /// The labels of the VMProbe and Probe objects to take.
    pub probe_selector: Option<LabelSelector>,
    /// The labels of their namespaces. Defaults to this namespace.
    pub probe_namespace_selector: Option<LabelSelector>,
    /// The labels of the VMScrapeConfig and ScrapeConfig objects to take.
    pub scrape_config_selector: Option<LabelSelector>,
    /// The labels of their namespaces. Defaults to this namespace.
    pub scrape_config_namespace_selector: Option<LabelSelector>,
    /// How often to scrape. Defaults to `30s`.
    pub scrape_interval: Option<Text>,
    /// How long a scrape may take.
    pub scrape_timeout: Option<Text>,
    /// Labels for every scraped series.
    pub external_labels: BTreeMap<String, String>,
    /// The label that holds this object's namespace and name. Defaults to `prometheus`; empty leaves it out.
    pub external_label_name: Option<String>,
    /// The older name of `externalLabelName`, which overrides it.
    pub vm_agent_external_label_name: Option<String>,
    /// Relabels the targets of every job, before the job's own steps.
    pub global_scrape_relabel_configs: Vec<RelabelConfig>,
    /// Relabels the series of every job, before the job's own steps.
    pub global_scrape_metric_relabel_configs: Vec<RelabelConfig>,
    /// Further jobs, as a YAML list of `scrape_config`.
    pub inline_scrape_config: Option<String>,
    /// The Secret key that holds further jobs, as a YAML list of `scrape_config`.
    pub additional_scrape_configs: Option<SecretKey>,
    /// Whether scrape objects may name files in the agent's container.
    #[serde(rename = "arbitraryFSAccessThroughSMs")]
    pub file_access: FileAccess,
    /// Confines each scrape object to the targets in its own namespace.
    pub ignore_namespace_selectors: bool,
    #[serde(flatten)]
    jobs: JobSettings,
}

/// Whether scrape objects may name files in the agent's container.
#[derive(Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FileAccess {
    /// `true` skips every scrape object that names a file or an environment variable. `false` lets those of other
    /// namespaces send files as credentials, the agent's own token among them.
    pub deny: Option<bool>,
}

impl ScrapeSettings {
    fn selectors(&self) -> [SelectorFields<'_>; 6] {
        [
            (
                "serviceScrape",
                &self.service_scrape_selector,
                &self.service_scrape_namespace_selector,
            ),
            ("podScrape", &self.pod_scrape_selector, &self.pod_scrape_namespace_selector),
            ("nodeScrape", &self.node_scrape_selector, &self.node_scrape_namespace_selector),
            ("staticScrape", &self.static_scrape_selector, &self.static_scrape_namespace_selector),
            ("probe", &self.probe_selector, &self.probe_namespace_selector),
            ("scrapeConfig", &self.scrape_config_selector, &self.scrape_config_namespace_selector),
        ]
    }

    fn global(&self, parent: &Parent) -> Result<Value> {
        let spec = Field::spec();
        let mut labels = self.external_labels.clone();
        let name = self.external_label_name.as_ref().or(self.vm_agent_external_label_name.as_ref());
        let name = name.map_or("prometheus", String::as_str);
        if !name.is_empty() {
            labels
                .entry(name.to_owned())
                .or_insert_with(|| format!("{}/{}", parent.namespace, parent.name));
        }
        Ok(compact(json!({
            "scrape_interval": syntax::duration(self.scrape_interval.as_ref(), &spec.at("scrapeInterval"))?.unwrap_or("30s"),
            "scrape_timeout": syntax::duration(self.scrape_timeout.as_ref(), &spec.at("scrapeTimeout"))?,
            "external_labels": labels,
            "relabel_configs": relabel_rules(&self.global_scrape_relabel_configs, "/spec/globalScrapeRelabelConfigs")?,
            "metric_relabel_configs": relabel_rules(&self.global_scrape_metric_relabel_configs, "/spec/globalScrapeMetricRelabelConfigs")?,
        })))
    }
}

/// Generates [`SCRAPE_FILE`], which all shards share. In `daemon_set_mode` it needs the variable `KUBE_NODE_NAME`.
///
/// An error is a fault of the parent's own fields.
pub fn scrape_config(
    parent: &Parent,
    settings: &ScrapeSettings,
    daemon_set_mode: bool,
    observed: &Observed,
) -> Result<Generated> {
    let mut assembly = Assembly::new(parent, observed);
    assembly.files = match settings.file_access.deny {
        None => FilePolicy::SentFromParentNamespace,
        Some(true) => FilePolicy::Denied,
        Some(false) => FilePolicy::SentFromAnywhere,
    };
    assembly.write(SCRAPE_FILE, &json!({"global": settings.global(parent)?}), Variables::Expanded);
    assembly.open_list(SCRAPE_FILE, "scrape_configs");
    let mut owners = raw::add_jobs(settings, &mut assembly)?;
    // `None` until the Secrets of `apiServerConfig` are looked up.
    let rules = assembly.own(|scope| settings.jobs.check(scope))?;
    let confinement = Confinement {
        own_node: daemon_set_mode,
        own_namespace: settings.ignore_namespace_selectors,
        api_selectors: settings.jobs.api_selectors,
        classes: rules.as_ref().map(|rules| &rules.classes),
    };
    let mut access = vec![
        json!([settings.file_access.deny, confinement.own_node, confinement.own_namespace])
            .to_string(),
    ];
    access.extend(rules.as_ref().and_then(JobRules::access));
    let mut twins = Twins::default();
    for child in assembly.select(&settings.selectors(), settings.select_all_by_default)? {
        if let Some(reason) = why_left_out(child, daemon_set_mode) {
            assembly.generated.verdicts.push(child.verdict(Outcome::LeftOut(reason.to_owned())));
            continue;
        }
        let verdict = assembly.generated.verdicts.len();
        let built = assembly.child(child, |spec, scope| {
            scope.incomplete |= rules.is_none();
            let own = jobs(child, spec, confinement, scope)?;
            let access = [access.as_slice(), &scope.access].concat();
            if let Some(original @ Child { spec: Ok(spec), .. }) = twins.original(child)
                && jobs(original, spec, confinement, scope)? == own
            {
                return Ok(None);
            }
            own.iter()
                .try_for_each(|job| owners.check(job, &Field("/metadata/name".to_owned())))?;
            Ok(Some((own, access)))
        });
        let (Some(built), Some(rules)) = (built, &rules) else { continue };
        let Some((mut jobs, access)) = built else {
            twins.add_copy(child, verdict);
            continue;
        };
        if jobs.is_empty() {
            assembly.generated.notes.push(format!("{} lists nothing to scrape", child.id));
            continue;
        }
        twins.add(child, verdict);
        let mut note = None;
        for job in &mut jobs {
            note = rules.apply(&child.id, job).or(note);
            owners.claim(job, child.id.to_string());
        }
        assembly.generated.notes.extend(note);
        assembly.propose(child, &jobs, &access);
    }
    for (_, job) in assembly.choose() {
        assembly.append(SCRAPE_FILE, &job);
    }
    twins.share_outcomes(&mut assembly.generated.verdicts);
    Ok(assembly.generated)
}

fn why_left_out(child: &Child, daemon_set_mode: bool) -> Option<&'static str> {
    let is_node_limited = child.node_selector.is_some();
    match (child.id.kind, daemon_set_mode) {
        (Kind::VMStaticScrape, false) if is_node_limited => {
            Some("it is limited to nodes, so only an agent in daemonSetMode runs it")
        }
        (Kind::VMStaticScrape, true) if is_node_limited => None,
        (Kind::VMPodScrape | Kind::PodMonitor, _) | (_, false) => None,
        (_, true) => Some("daemonSetMode runs only pod scrapes and node-limited static scrapes"),
    }
}
