//! The kinds as a product.

mod expand;
mod kinds;

use std::sync::LazyLock;

use portwarden_product::{Documents, Expansion, Part, Product, Table};

use crate::{crd::custom_resource_definitions, kinds::discovery_rules, observed::Defaults};

const NAME: &str = "victoriametrics";

/// Its entry in the list of products.
pub static TABLE: LazyLock<Table> = LazyLock::new(|| Table {
    name: NAME,
    kinds: kinds::all(),
    rules: &[],
    part: Some(Part {
        help: "Run the kinds of the VictoriaMetrics operator, in its place",
        controller: NAME,
        is_native: false,
        definitions: custom_resource_definitions,
        grants: discovery_rules().as_array().cloned().unwrap_or_default(),
        variable_prefix: Some("VM_"),
    }),
    chart: None,
    new: |assumptions| {
        Box::new(VictoriaMetrics { defaults: Defaults::new(assumptions.environment.clone()) })
    },
});

struct VictoriaMetrics {
    defaults: Defaults,
}

impl Product for VictoriaMetrics {
    fn expand(&self, documents: &Documents, expansion: &mut Expansion) {
        if documents.assumptions.taken_over.contains(NAME) {
            expand::render(documents, &self.defaults, expansion);
        } else {
            expand::predict(documents, expansion);
        }
    }
}
