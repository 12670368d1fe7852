//! What an agent adds to, or enforces on, the jobs of all its scrape objects.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    api_server::ApiServer,
    class::{Classes, ScrapeClass},
    labels::set,
};
use crate::config::{
    ChildId, Kind, RelabelConfig, Text,
    emit::find_variable,
    field::{Field, Result, bail, given},
    mapping::compact,
    relabel,
    scope::Scope,
    syntax,
};
use crate::version::Version;

/// The fields of an agent that change its jobs.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct JobSettings {
    /// Relabels the targets of each VMServiceScrape and ServiceMonitor, after its own steps.
    service_scrape_relabel_template: Vec<RelabelConfig>,
    /// The same for each VMPodScrape and PodMonitor.
    pod_scrape_relabel_template: Vec<RelabelConfig>,
    /// The same for each VMNodeScrape.
    node_scrape_relabel_template: Vec<RelabelConfig>,
    /// The same for each VMStaticScrape.
    static_scrape_relabel_template: Vec<RelabelConfig>,
    /// The same for each VMProbe and Probe.
    probe_scrape_relabel_template: Vec<RelabelConfig>,
    /// The same for each VMScrapeConfig and ScrapeConfig.
    scrape_config_relabel_template: Vec<RelabelConfig>,
    /// Defaults that scrape objects choose by name.
    scrape_classes: Vec<ScrapeClass>,
    /// Raises any shorter interval that a scrape object sets.
    min_scrape_interval: Option<Text>,
    /// Lowers any longer interval that a scrape object sets.
    max_scrape_interval: Option<Text>,
    /// Fails a scrape that has more samples, in each job without a limit of its own.
    sample_limit: u32,
    /// Turns `honorLabels` off in every scrape object.
    override_honor_labels: bool,
    /// Turns `honorTimestamps` off in every scrape object.
    override_honor_timestamps: bool,
    /// A label that every target gets, with the namespace of its scrape object.
    enforced_namespace_label: Option<String>,
    /// Has the API server apply the selectors of scrape objects, in place of relabeling.
    #[serde(rename = "enableKubernetesAPISelectors")]
    pub api_selectors: bool,
    /// The cluster in which to discover. Defaults to the agent's own.
    api_server_config: Option<ApiServer>,
}

/// [`JobSettings`] that have been checked.
pub(super) struct JobRules<'a> {
    settings: &'a JobSettings,
    pub classes: Classes<'a>,
    /// By [selector prefix](Kind::selector_prefix).
    templates: BTreeMap<&'static str, Vec<Value>>,
    /// Each bound in seconds, and as it is written.
    min_interval: Option<(f64, &'a str)>,
    max_interval: Option<(f64, &'a str)>,
    /// The keys that each entry of `kubernetes_sd_configs` gets.
    api_server: Value,
}

impl JobSettings {
    pub fn check(&self, scope: &mut Scope) -> Result<JobRules<'_>> {
        let (spec, mut templates) = (Field::spec(), BTreeMap::new());
        for (kind, stem, rules) in [
            (Kind::VMServiceScrape, "serviceScrape", &self.service_scrape_relabel_template),
            (Kind::VMPodScrape, "podScrape", &self.pod_scrape_relabel_template),
            (Kind::VMNodeScrape, "nodeScrape", &self.node_scrape_relabel_template),
            (Kind::VMStaticScrape, "staticScrape", &self.static_scrape_relabel_template),
            (Kind::VMProbe, "probeScrape", &self.probe_scrape_relabel_template),
            (Kind::VMScrapeConfig, "scrapeConfig", &self.scrape_config_relabel_template),
        ] {
            let field = spec.at(format!("{stem}RelabelTemplate"));
            templates.insert(kind.selector_prefix(), shared_steps(rules, scope.version, &field)?);
        }
        let field = spec.at("apiServerConfig");
        let api_server = self.api_server_config.as_ref().map(|api| api.build(scope, &field));
        let api_server = api_server.transpose()?.unwrap_or_default();
        refuse_variables(&api_server, &field)?;
        Ok(JobRules {
            settings: self,
            classes: Classes::new(&self.scrape_classes, scope)?,
            templates,
            min_interval: bound(self.min_scrape_interval.as_ref(), &spec.at("minScrapeInterval"))?,
            max_interval: bound(self.max_scrape_interval.as_ref(), &spec.at("maxScrapeInterval"))?,
            api_server,
        })
    }

    /// Only recent releases have `global.sample_limit`, so each job gets it.
    pub fn limit_samples(&self, job: &mut Value) {
        if self.sample_limit > 0 && job.get("sample_limit").is_none_or(|limit| limit == 0) {
            job["sample_limit"] = json!(self.sample_limit);
        }
    }
}

impl JobRules<'_> {
    /// Identifies the restrictions and credentials, so that no earlier version of a job outlives a change of them.
    pub fn access(&self) -> Option<String> {
        let JobSettings { override_honor_labels, override_honor_timestamps, .. } = self.settings;
        let label = given(&self.settings.enforced_namespace_label);
        let access =
            json!([override_honor_labels, override_honor_timestamps, label, self.api_server]);
        (access != json!([false, false, null, null])).then(|| access.to_string())
    }

    /// Applies them to one job of `child`. Returns a note if that removes one of its steps.
    pub fn apply(&self, child: &ChildId, job: &mut Value) -> Option<String> {
        self.settings.limit_samples(job);
        self.limit_interval(job);
        if self.settings.override_honor_labels && job.get("honor_labels").is_some() {
            job["honor_labels"] = Value::Null;
        }
        if self.settings.override_honor_timestamps {
            job["honor_timestamps"] = json!(false);
        }
        // A scrape config says for itself where it discovers.
        if !matches!(child.kind, Kind::VMScrapeConfig | Kind::ScrapeConfig)
            && let Some(keys) = self.api_server.as_object()
        {
            let sources = list(job, "kubernetes_sd_configs").into_iter().flatten();
            sources.filter_map(Value::as_object_mut).for_each(|source| source.extend(keys.clone()));
        }
        let label = given(&self.settings.enforced_namespace_label);
        let template = self.templates.get(child.kind.selector_prefix()).into_iter().flatten();
        let last = template.cloned().chain(label.map(|label| set(label, &child.namespace)));
        match list(job, "relabel_configs") {
            Some(steps) => steps.extend(last),
            None => job["relabel_configs"] = last.collect(),
        }
        let note = label.filter(|label| remove_writes(job, label)).map(|label| {
            format!("{child} runs without its metric relabeling of the enforced label {label}")
        });
        *job = compact(job.take());
        note
    }

    fn limit_interval(&self, job: &mut Value) {
        let Some(seconds) = job["scrape_interval"].as_str().and_then(syntax::seconds) else {
            return;
        };
        let raised = self.min_interval.filter(|(min, _)| seconds <= *min);
        if let Some((_, bound)) = raised.or(self.max_interval.filter(|(max, _)| seconds > *max)) {
            job["scrape_interval"] = json!(bound);
        }
    }
}

fn list<'a>(job: &'a mut Value, key: &str) -> Option<&'a mut Vec<Value>> {
    job.get_mut(key)?.as_array_mut()
}

/// Removes the steps that write `label` on scraped series, and says whether there were any.
fn remove_writes(job: &mut Value, label: &str) -> bool {
    list(job, "metric_relabel_configs")
        .is_some_and(|steps| steps.extract_if(.., |step| step["target_label"] == label).count() > 0)
}

fn bound<'a>(text: Option<&'a Text>, field: &Field) -> Result<Option<(f64, &'a str)>> {
    let text = syntax::duration(text, field)?;
    refuse_variables(&json!(text), field)?;
    Ok(text.and_then(|text| Some((syntax::seconds(text)?, text))))
}

/// Relabeling of the agent's that goes into the jobs of its scrape objects.
pub(super) fn shared_steps(
    rules: &[RelabelConfig],
    version: Version,
    field: &Field,
) -> Result<Vec<Value>> {
    let steps = relabel::steps(rules, version, field)?;
    steps.iter().try_for_each(|step| refuse_variables(step, field))?;
    Ok(steps)
}

/// In the job of a scrape object all text stays text, even the agent's.
pub(super) fn refuse_variables(value: &Value, field: &Field) -> Result<()> {
    if find_variable(value).is_some() {
        let help = "write the value out, or relabel in `globalScrapeRelabelConfigs`";
        bail!(field, "has a `%{NAME}`, which is not replaced in the jobs of scrape objects", help);
    }
    Ok(())
}
