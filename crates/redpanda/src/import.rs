//! A release as a `Workload` and its `redpanda.yaml`.

mod config;
mod host;
mod importer;
mod left_out;
mod listeners;
mod pod;
mod security;

use portwarden_model::Finding;
use serde_json::{Value as Json, json};

use self::importer::Importer;
use crate::{Release, merged::Merged, rules::invalid_chart_value};

/// A release, converted.
#[derive(Debug)]
#[non_exhaustive]
pub struct Import {
    /// The ConfigMap and the `Workload`.
    pub objects: Vec<Json>,
    /// What was left out or changed, and what must be provided.
    pub notes: Vec<String>,
}

impl Release<'_> {
    /// Converts the listeners that the user asked for, or says everything that cannot be carried over.
    pub fn import(&self, with_defaults: bool) -> Result<Import, Vec<Finding>> {
        let merged = Merged::of(self);
        let mut importer = Importer::new(&merged);
        match invalid_chart_value::check(&merged).filter(|_| !self.is_partial) {
            Some(findings) => importer.refusals = findings,
            None => importer.refuse(
                &merged.values,
                "some values are templated, or kept elsewhere",
                "import the output of `helm get values`",
            ),
        }
        if merged.replicas() > portwarden_workload::MAX_EXPOSED_REPLICAS {
            let replicas = merged.values.at("statefulset.replicas");
            importer.refuse(&replicas, "there are too many brokers", "import fewer");
        }
        if !importer.refusals.is_empty() {
            return Err(importer.refusals);
        }

        let name = merged.full_name();
        let chosen = listeners::choose(&mut importer, with_defaults);
        let declared: Vec<_> =
            chosen.iter().map(|listener| listeners::declare(&mut importer, listener)).collect();

        let files = config::files(&mut importer, &chosen);
        let mut spec = pod::spec(&mut importer);
        spec["listeners"] = json!(declared);
        spec["config"] =
            json!({"configMap": format!("{name}-config"), "mountPath": pod::CONFIG_SOURCE});
        left_out::list(&mut importer);
        if !importer.refusals.is_empty() {
            return Err(importer.refusals);
        }
        let metadata = |name: &str| json!({"name": name, "namespace": self.namespace});
        let mut objects = vec![
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata(&format!("{name}-config")), "data": files}),
            json!({"apiVersion": "portwarden.dev/v1alpha1", "kind": "Workload", "metadata": metadata(&name), "spec": spec}),
        ];
        objects.iter_mut().for_each(portwarden_workload::drop_nulls);
        Ok(Import { objects, notes: importer.notes })
    }
}
