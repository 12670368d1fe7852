//! The scrapes of fixed addresses.

use serde_json::{Value, json};

use super::builder::{Jobs, node_selector_field};
use crate::config::{
    emit::THIS_NODE,
    field::{Field, Result, bail, given},
    mapping::{compact, join},
    scrape::{
        labels::{copy, matching_text, meta, set},
        spec::{Addresses, StaticScrapeSpec},
    },
};

impl Jobs<'_, '_> {
    pub(super) fn fixed(&mut self, spec: &StaticScrapeSpec) -> Result<Vec<Value>> {
        let root = Field::spec();
        let mut jobs = Vec::new();
        for (index, (endpoint, field)) in
            root.each("targetEndpoints", &spec.target_endpoints).enumerate()
        {
            if endpoint.addresses.targets.is_empty() {
                continue;
            }
            let name = format!("staticScrape/{}/{index}", self.full_name());
            let configs = endpoint.addresses.static_configs(&field)?;
            let sources = match &self.child.node_selector {
                Some(selector) => endpoint.addresses.on_nodes(&name, selector)?,
                None => vec![(json!({"job_name": name, "static_configs": configs}), Vec::new())],
            };
            let request = endpoint.request.build(spec.limits, self.class, self.scope, &field)?;
            for (source, mut steps) in sources {
                steps.extend(given(&spec.job_name).map(|job| set("job", job)));
                let relabeling =
                    endpoint.relabeling.build(steps, self.class, self.scope.version, &field)?;
                jobs.push(join([source, request.clone(), relabeling]));
            }
        }
        Ok(jobs)
    }
}

impl Addresses {
    pub(super) fn static_configs(&self, field: &Field) -> Result<Value> {
        if let Some(index) = self.targets.iter().position(|target| target.trim().is_empty()) {
            bail!(field.at("targets").at(index), "is empty", "write HOST:PORT");
        }
        Ok(json!([compact(json!({"targets": self.targets, "labels": self.labels}))]))
    }

    /// All pods of a DaemonSet share one config. So each discovers its own node, keeps it if the labels match,
    /// and turns it into the target. That yields one target, so each address has its own job.
    fn on_nodes(&self, name: &str, selector: &str) -> Result<Vec<(Value, Vec<Value>)>> {
        let mut shared = matching_text("node", selector, &node_selector_field())?;
        shared.extend([set("job", name), copy(&meta("node_name"), "node")]);
        let labels = self.labels.iter().filter(|(label, _)| !label.is_empty());
        let jobs = self.targets.iter().enumerate().map(|(index, target)| {
            let source = json!({
                "job_name": format!("{name}/{index}"),
                "kubernetes_sd_configs": [{"role": "node", "selectors": [{"role": "node", "field": THIS_NODE}]}],
            });
            let mut steps = shared.clone();
            steps.extend([set("__address__", target), set("instance", target)]);
            steps.extend(labels.clone().map(|(label, value)| set(label, value)));
            (source, steps)
        });
        Ok(jobs.collect())
    }
}
