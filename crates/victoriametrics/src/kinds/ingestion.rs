//! What VMAgent and VMSingle share: scraping, relabeling and aggregation.

use portwarden_workload::Mode;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{aggregation::Aggregation, insert_ports::InsertPorts};
use crate::{
    component::{Component, Files},
    config::{
        RelabelConfig, SCRAPE_FILE, ScrapeSettings, SecretKey, relabel_rules, scrape_config, yaml,
    },
    context::Context,
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Ingestion {
    ingest_only_mode: Option<bool>,
    #[serde(flatten)]
    scrapes: ScrapeSettings,
    relabel_config: Option<SecretKey>,
    inline_relabel_config: Vec<RelabelConfig>,
    stream_aggr_config: Aggregation,
    insert_ports: InsertPorts,
}

impl Ingestion {
    /// Completes `files` and gives them to the program, unless there are none.
    pub fn apply(
        &self,
        context: &mut Context,
        program: &mut Component,
        mut files: Files,
        relabel_flag: &str,
        scrapes_by_default: bool,
    ) {
        self.insert_ports.apply(program);
        let rules = relabeling(
            context,
            (&self.inline_relabel_config, "/spec/inlineRelabelConfig"),
            (self.relabel_config.as_ref(), "/spec/relabelConfig"),
        );
        let path = rules.map(|rules| files.add("relabeling.yaml", rules));
        program.flags.set_some(relabel_flag, path);
        let (field, version) = ("/spec/streamAggrConfig", program.version(context));
        let row = self.stream_aggr_config.flags(
            context,
            &mut files,
            ("aggregation.yaml", field),
            ",",
            version,
        );
        program.flags.set_row("streamAggr", row);

        let scrapes = self.ingest_only_mode.map_or(scrapes_by_default, |only| !only);
        files.is_confirmed = scrapes;
        if scrapes {
            let per_node = program.mode == Mode::DaemonSet;
            program.generate(context, &mut files, |parent, observed| {
                scrape_config(parent, &self.scrapes, per_node, observed)
            });
            program.flags.push("promscrape.config", format!("{}/{SCRAPE_FILE}", files.directory));
            program.allow(context, &discovery_rules());
        } else if self.scrapes != ScrapeSettings::default() {
            context.note("the scrape settings are not used, as ingestOnlyMode is on".to_owned());
        }
        program.files = (scrapes || !files.is_empty()).then_some(files);
    }
}

/// The inline rules followed by those in a ConfigMap, each given with its field. `None` if there are neither.
pub fn relabeling(
    context: &mut Context,
    inline: (&[RelabelConfig], &str),
    in_config_map: (Option<&SecretKey>, &str),
) -> Option<String> {
    let steps =
        relabel_rules(inline.0, inline.1).map_err(|fault| context.faults.push(fault)).ok()?;
    let rules = if steps.is_empty() { String::new() } else { yaml(&steps.into()) };
    let mut text = (!inline.0.is_empty()).then_some(rules);
    if let Some(key) = in_config_map.0 {
        text.get_or_insert_default().extend(context.optional_text(key, in_config_map.1));
    }
    text
}

/// What a scraper may read. The operator can grant this only if it may read the same.
pub fn discovery_rules() -> Vec<Value> {
    let read = |group: &str, resources: &[&str]| json!({"apiGroups": [group], "resources": resources, "verbs": ["get", "list", "watch"]});
    vec![
        read("", &["endpoints", "namespaces", "nodes", "nodes/metrics", "pods", "services"]),
        read("discovery.k8s.io", &["endpointslices"]),
        read("networking.k8s.io", &["ingresses"]),
        json!({"nonResourceURLs": ["/metrics", "/metrics/resources", "/metrics/slis"], "verbs": ["get"]}),
    ]
}
