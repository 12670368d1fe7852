//! Alertmanager's config.

use portwarden_workload::Fault;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{
    Generated, Kind, Observed, Parent, assembly::Assembly, field::Result, select::SelectorFields,
};

#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct RoutingSpec {}

impl RoutingSpec {
    pub(super) fn read(_json: &Value, kind: Kind) -> Result<Box<Self>, Vec<Fault>> {
        Err(vec![super::unsupported(kind.as_str())])
    }
}

/// Generates no file, only a refusal of each selected child, as its kind is not implemented.
pub(crate) fn refuse_selected(
    parent: &Parent,
    fields: SelectorFields,
    all_by_default: bool,
    observed: &Observed,
) -> Result<Generated> {
    let mut assembly = Assembly::new(parent, observed);
    for child in assembly.select(&[fields], all_by_default)? {
        assembly.child(child, |_, _| Ok(()));
    }
    Ok(assembly.generated)
}
