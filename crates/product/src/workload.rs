//! `Workload` as a product.

mod expand;

use std::sync::LazyLock;

use portwarden_workload::{Workload, custom_resource_definition};
use serde_json::json;

use crate::{Documents, Expansion, Kind, Part, Product, Role, Table};

/// Its entry in the list of products.
pub static TABLE: LazyLock<Table> = LazyLock::new(|| Table {
    name: "workloads",
    kinds: vec![
        Kind { is_custom: true, ..Kind::built_in::<Workload>(Role::Resource) },
        Kind::custom("monitoring.coreos.com", "v1", "PodMonitor", Role::Child),
    ],
    rules: portwarden_workload::RULES,
    part: Some(Part {
        help: "Run Workloads",
        controller: "workload",
        is_native: true,
        definitions: || vec![json!(custom_resource_definition())],
        grants: Vec::new(),
        variable_prefix: None,
    }),
    chart: None,
    new: |_| Box::new(Workloads),
});

struct Workloads;

impl Product for Workloads {
    fn expand(&self, documents: &Documents, expansion: &mut Expansion) {
        expand::all(documents, expansion);
    }
}
