//! Scrape configs: one job, with any kinds of discovery.

use portwarden_workload::text_of;
use serde_json::{Value, json};

use super::builder::{Jobs, check_namespaces};
use crate::config::{
    field::{Field, Result},
    mapping::join,
    scrape::{endpoint::Limits, spec::ScrapeConfigSpec},
};

impl Jobs<'_, '_> {
    pub(super) fn config(&mut self, spec: &ScrapeConfigSpec) -> Result<Value> {
        let root = Field::spec();
        let mut sources = spec.sources.build(self.scope)?;
        let in_kubernetes = sources.get_mut("kubernetes_sd_configs").and_then(Value::as_array_mut);
        for (index, source) in in_kubernetes.into_iter().flatten().enumerate() {
            let names = source["namespaces"]["names"].as_array().into_iter().flatten();
            let field = root.at("kubernetesSDConfigs").at(index).at("namespaces/names");
            check_namespaces(names.map(text_of), &field, "list whole names, or none for all")?;
            if self.confinement.own_namespace && source["role"] != "node" {
                source["namespaces"] = json!({"names": [self.child.id.namespace]});
            }
        }
        Ok(join([
            json!({"job_name": format!("scrapeConfig/{}", self.full_name())}),
            sources,
            spec.request.build(Limits::default(), self.class, self.scope, &root)?,
            spec.relabeling.build(Vec::new(), self.class, self.scope.version, &root)?,
        ]))
    }
}
