//! What the jobs of all scrape kinds share.

use serde_json::{Value, json};

use crate::{
    config::{
        Child,
        field::{Field, Result, bail},
        mapping::compact,
        scope::Scope,
        scrape::spec::NamespaceSelector,
    },
    names::NODE_SELECTOR_ANNOTATION,
};

/// How far an agent lets its scrape objects look for targets.
#[derive(Clone, Copy, Default)]
pub(in crate::config) struct Confinement {
    pub own_node: bool,
    pub own_namespace: bool,
}

/// Builds the jobs of one child.
pub(super) struct Jobs<'a, 'b> {
    pub child: &'a Child,
    pub confinement: Confinement,
    pub scope: &'a mut Scope<'b>,
}

impl Jobs<'_, '_> {
    pub(super) fn full_name(&self) -> String {
        format!("{}/{}", self.child.id.namespace, self.child.id.name)
    }

    /// An entry of `kubernetes_sd_configs`.
    pub(super) fn discover(
        &self,
        role: &str,
        selector: &NamespaceSelector,
        field: &Field,
    ) -> Result<Value> {
        let is_name = |name: &String| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        };
        if let Some(index) = selector.match_names.iter().position(|name| !is_name(name)) {
            let field = field.at("namespaceSelector/matchNames").at(index);
            bail!(field, "is not the name of a namespace", "list whole names, or set `any: true`");
        }
        let NamespaceSelector { any, match_names } = selector;
        let is_free = !self.confinement.own_namespace;
        let namespaces = if role == "node" || is_free && *any {
            Value::Null
        } else if is_free && !match_names.is_empty() {
            json!({"names": match_names})
        } else {
            json!({"names": [self.child.id.namespace]})
        };
        Ok(compact(json!({"role": role, "namespaces": namespaces})))
    }
}

pub(super) fn node_selector_field() -> Field {
    Field("/metadata/annotations".to_owned()).entry(NODE_SELECTOR_ANNOTATION)
}

/// Refuses a list that leaves its object with nothing to scrape.
pub(super) fn at_least_one<T>(items: &[T], field: &Field) -> Result<()> {
    if items.is_empty() {
        bail!(field, "is empty, so nothing would be scraped", "add an entry");
    }
    Ok(())
}
