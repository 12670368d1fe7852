//! The jobs of each scrape kind, with the names and target labels that upstream's operator gives them.

mod discovered;
mod fixed;
mod probe;

use portwarden_workload::Fault;
use serde_json::{Value, json};

use super::spec::NamespaceSelector;
use crate::config::{
    Child, Kind, NODE_SELECTOR_ANNOTATION, child::Spec, field::Field, mapping::compact, prometheus,
    scope::Scope,
};

/// How far an agent lets its scrape objects look for targets.
#[derive(Clone, Copy, Default)]
pub(in crate::config) struct Reach {
    pub own_node: bool,
    pub own_namespace: bool,
}

/// Builds the jobs of one child.
struct Jobs<'a, 'b> {
    child: &'a Child,
    reach: Reach,
    scope: &'a mut Scope<'b>,
}

pub(in crate::config) fn jobs(
    child: &Child,
    spec: &Spec,
    reach: Reach,
    scope: &mut Scope,
) -> Result<Vec<Value>, Fault> {
    if child.node_selector.is_some() && child.id.kind != Kind::VMStaticScrape {
        return Err(node_selector_field().fault("works only on a VMStaticScrape", "remove it"));
    }
    let mut jobs = Jobs { child, reach, scope };
    let jobs = match spec {
        Spec::Service(spec) => jobs.services(spec),
        Spec::Pod(spec) => jobs.pods(spec),
        Spec::Node(spec) => jobs.nodes(spec).map(|job| vec![job]),
        Spec::Static(spec) => jobs.fixed(spec),
        Spec::Probe(spec) => jobs.probe(spec).map(|job| vec![job]),
        Spec::Rule(_) | Spec::User(_) => Ok(Vec::new()),
    };
    prometheus::honour(&child.extras, jobs?, scope.version)
}

fn node_selector_field() -> Field {
    Field("/metadata/annotations".to_owned()).entry(NODE_SELECTOR_ANNOTATION)
}

impl Jobs<'_, '_> {
    fn full_name(&self) -> String {
        format!("{}/{}", self.child.id.namespace, self.child.id.name)
    }

    /// An entry of `kubernetes_sd_configs`.
    fn discover(
        &self,
        role: &str,
        selector: &NamespaceSelector,
        field: &Field,
    ) -> Result<Value, Fault> {
        let is_name = |name: &String| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        };
        if let Some(index) = selector.match_names.iter().position(|name| !is_name(name)) {
            let field = field.at("namespaceSelector/matchNames").at(index);
            return Err(field
                .fault("is not the name of a namespace", "list whole names, or set `any: true`"));
        }
        let names = match selector {
            _ if role == "node" => None,
            NamespaceSelector { any: true, .. } if !self.reach.own_namespace => None,
            NamespaceSelector { match_names, .. }
                if !self.reach.own_namespace && !match_names.is_empty() =>
            {
                Some(json!(match_names))
            }
            _ => Some(json!([self.child.id.namespace])),
        };
        Ok(compact(json!({"role": role, "namespaces": names.map(|names| json!({"names": names}))})))
    }
}

/// Refuses a list that leaves its object with nothing to scrape.
fn at_least_one<T>(items: &[T], field: &Field) -> Result<(), Fault> {
    if items.is_empty() {
        Err(field.fault("is empty, so nothing would be scraped", "add an entry"))
    } else {
        Ok(())
    }
}
