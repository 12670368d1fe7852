//! What the jobs of all scrape kinds share.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::{Value, json};

use crate::{
    config::{
        Child,
        emit::POD_ON_THIS_NODE,
        field::{Field, Result, bail},
        mapping::compact,
        scope::Scope,
        scrape::{
            class::{Class, Classes},
            labels::matching,
            spec::NamespaceSelector,
        },
        select,
    },
    names::NODE_SELECTOR_ANNOTATION,
};

/// How far, and by what means, an agent lets its scrape objects look for targets.
#[derive(Clone, Copy, Default)]
pub(in crate::config) struct Confinement<'a> {
    pub own_node: bool,
    pub own_namespace: bool,
    /// Whether the API server applies the label selectors.
    pub api_selectors: bool,
    /// `None` without an agent, when any class may exist.
    pub classes: Option<&'a Classes<'a>>,
}

/// Builds the jobs of one child.
pub(super) struct Jobs<'a, 'b> {
    pub child: &'a Child,
    pub confinement: Confinement<'a>,
    pub class: Option<&'a Class<'a>>,
    pub scope: &'a mut Scope<'b>,
}

impl Jobs<'_, '_> {
    pub(super) fn full_name(&self) -> String {
        format!("{}/{}", self.child.id.namespace, self.child.id.name)
    }

    /// The steps that keep the targets whose object of `role` matches, unless the API server does that.
    pub(super) fn matching(
        &self,
        role: &str,
        selector: &LabelSelector,
        field: &Field,
    ) -> Result<Vec<Value>> {
        let steps = matching(role, selector, field)?;
        Ok(if self.confinement.api_selectors { Vec::new() } else { steps })
    }

    /// The `selectors` of an entry of `kubernetes_sd_configs`. `owner` has the label selector.
    pub(super) fn selectors(
        &self,
        role: &str,
        labels: &LabelSelector,
        owner: &Field,
    ) -> Result<Vec<Value>> {
        let parsed =
            self.confinement.api_selectors.then(|| select::parse(labels, &owner.at("selector")));
        let label = parsed
            .transpose()?
            .map(|selector| selector.to_string())
            .filter(|text| !text.is_empty());
        let field = self.confinement.own_node.then_some(POD_ON_THIS_NODE);
        let roles: &[&str] = match role {
            _ if label.is_none() && field.is_none() => &[],
            // vmagent also watches the pods and Services behind these.
            "endpoints" | "endpointslice" => &[role, "pod", "service"],
            _ => &[role],
        };
        Ok(roles
            .iter()
            .map(|role| compact(json!({"role": role, "label": label, "field": field})))
            .collect())
    }

    /// An entry of `kubernetes_sd_configs`.
    pub(super) fn discover(
        &self,
        role: &str,
        selector: &NamespaceSelector,
        field: &Field,
    ) -> Result<Value> {
        let NamespaceSelector { any, match_names } = selector;
        let (list, help) =
            (field.at("namespaceSelector/matchNames"), "list whole names, or set `any: true`");
        check_namespaces(match_names.iter().map(String::as_str), &list, help)?;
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

/// vmagent puts these names into the paths that it asks the API server for.
pub(super) fn check_namespaces<'a>(
    mut names: impl Iterator<Item = &'a str>,
    list: &Field,
    help: &str,
) -> Result<()> {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    if let Some(index) = names.position(|name| !is_name(name)) {
        bail!(list.at(index), "is not the name of a namespace", help);
    }
    Ok(())
}

pub(super) fn node_selector_field() -> Field {
    Field("/metadata/annotations".to_owned()).entry(NODE_SELECTOR_ANNOTATION)
}
