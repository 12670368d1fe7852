//! A product's entry in the list of products.

use portwarden_manifest::Object;
use portwarden_model::Page;
use portwarden_plan::Predecessor;
use serde_json::Value;

use crate::{
    assumptions::Assumptions,
    chart::Chart,
    kind::{Kind, Role},
    product::Product,
};

/// All that is known of a product without running it. Watches, RBAC and webhook rules are derived from it.
pub struct Table {
    /// As in `install --with` and `--chart`.
    pub name: &'static str,
    /// Its kinds. One that has two roles is listed twice.
    pub kinds: Vec<Kind>,
    /// The manual pages of the rules that only it raises.
    pub rules: &'static [Page],
    /// How the operator runs it, if it does.
    pub part: Option<Part>,
    /// The Helm chart whose values it reads, if any.
    pub chart: Option<Chart>,
    /// Makes an instance that has seen no object yet.
    pub new: fn(&Assumptions) -> Box<dyn Product>,
}

/// A product as a part of the operator.
pub struct Part {
    /// One line for `--help`.
    pub help: &'static str,
    /// The `controller` label of its metrics.
    pub controller: &'static str,
    /// Whether its kinds are Portwarden's own. Other projects' parts and CRDs are installed only on request.
    pub is_native: bool,
    /// The CRDs of its kinds.
    pub definitions: fn() -> Vec<Value>,
    /// The cluster-wide RBAC rules that it gives to its pods, and that the operator must therefore hold.
    pub grants: Vec<Value>,
    /// The operator whose objects it takes over.
    pub predecessor: Option<&'static Predecessor>,
    /// What the variables that set its defaults start with.
    pub variable_prefix: Option<&'static str>,
}

impl Table {
    /// Its kinds with this role.
    pub fn kinds_with(&self, role: Role) -> impl Iterator<Item = &Kind> {
        self.kinds.iter().filter(move |kind| kind.role == role)
    }

    /// Whether it reconciles the objects of this type.
    pub fn runs(&self, api_version: &str, kind: &str) -> bool {
        self.kinds_with(Role::Resource).any(|own| own.matches(api_version, kind))
    }

    /// Whether [`Product::expand`] has anything to say about this object.
    pub fn expands(&self, object: &Object) -> bool {
        self.kinds_with(Role::Resource).any(|own| own.api.group == object.group())
            || self.chart.as_ref().is_some_and(|chart| (chart.holds_values)(object))
    }

    /// Whether Portwarden is taken to run its resources, rather than their own operator.
    pub fn is_run(&self, assumptions: &Assumptions) -> bool {
        let is_taken_over = assumptions.taken_over.contains(self.name);
        self.part.as_ref().is_some_and(|part| part.is_native || is_taken_over)
    }
}
