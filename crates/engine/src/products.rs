//! The list of products. The operator and the install manifests know them only from here.

use std::{collections::BTreeMap, ops::Range, sync::LazyLock};

use portwarden_manifest::Object;
use portwarden_product::{Chart, Part, Table};

static PRODUCTS: [&LazyLock<Table>; 4] = [
    &portwarden_product::workload::TABLE,
    &portwarden_victoriametrics::TABLE,
    &portwarden_redpanda::TABLE,
    &portwarden_network::TABLE,
];

/// Every product.
pub fn all() -> impl Iterator<Item = &'static Table> {
    PRODUCTS.iter().map(|table| &***table)
}

/// Those that the operator can run.
pub fn parts() -> impl Iterator<Item = (&'static Table, &'static Part)> {
    all().filter_map(|table| Some((table, table.part.as_ref()?)))
}

/// Those that read a chart's values.
pub fn charts() -> impl Iterator<Item = (&'static Table, &'static Chart)> {
    all().filter_map(|table| Some((table, table.chart.as_ref()?)))
}

/// The product that reconciles objects of this type.
pub fn running(api_version: &str, kind: &str) -> Option<&'static Table> {
    all().find(|table| table.runs(api_version, kind))
}

/// Whether an object holds the values of a chart that we know.
pub fn holds_values(object: &Object) -> bool {
    charts().any(|(_, chart)| (chart.holds_values)(object))
}

/// The stretches of an object's text that may hold a credential among those values.
pub fn secrets(object: &Object) -> impl Iterator<Item = Range<usize>> {
    charts().flat_map(|(_, chart)| (chart.secrets)(object))
}

/// Those of `variables` from which a product takes a default.
pub fn defaults_among(
    variables: impl IntoIterator<Item = (std::ffi::OsString, std::ffi::OsString)>,
) -> BTreeMap<String, String> {
    let prefixes: Vec<_> = parts().filter_map(|(_, part)| part.variable_prefix).collect();
    (variables.into_iter())
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        .filter(|(name, _)| prefixes.iter().any(|prefix| name.starts_with(prefix)))
        .collect()
}
