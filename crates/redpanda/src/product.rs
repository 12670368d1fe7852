//! The chart as a product.

use std::sync::LazyLock;

use portwarden_manifest::Object;
use portwarden_product::{Chart, Documents, Expansion, Kind, Product, Role, Table};

use crate::{
    chart::Version,
    release::{Release, VALUES_TYPE, holds_values, secrets},
};

/// Its entry in the list of products.
pub static TABLE: LazyLock<Table> = LazyLock::new(|| Table {
    name: "redpanda",
    kinds: vec![
        Kind::custom("cluster.redpanda.com", "*", "Redpanda", Role::Foreign),
        Kind::custom("helm.toolkit.fluxcd.io", "*", "HelmRelease", Role::Foreign),
    ],
    rules: crate::rules::RULES,
    part: None,
    chart: Some(Chart {
        values_type: VALUES_TYPE,
        holds_values,
        secrets,
        check_version: |text| text.parse::<Version>().map(drop),
    }),
    new: |_| Box::new(Redpanda),
});

struct Redpanda;

impl Product for Redpanda {
    fn expand(&self, documents: &Documents, expansion: &mut Expansion) {
        for release in Release::among(documents.objects, &documents.assumptions.chart) {
            let mut review = release.review();
            // A real Service beside its release replaces the predicted one, unless files are about to change it.
            review.service.take_if(|predicted| {
                let mut real = documents.objects.iter();
                real.any(|object| {
                    object.reference() == predicted.reference()
                        && (!is_live(object) || is_live(release.object))
                })
            });
            expansion.add_chart(review);
        }
    }
}

fn is_live(object: &Object) -> bool {
    object.root().get("metadata").get("uid").exists()
}
