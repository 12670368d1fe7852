//! The RBAC and webhook rules that follow from a product's table.

use std::collections::BTreeMap;

use portwarden_engine::products;
use portwarden_product::{Kind, Role, Table};
use serde_json::{Value, json};

use super::rules::{OWN, READ, WATCH, WRITTEN, admission_rule, rule};

/// The rights that the operator needs to run a product.
#[derive(Default)]
pub(super) struct Rights {
    pub everywhere: Vec<Value>,
    /// In the watched namespaces.
    pub watched: Vec<Value>,
}

pub(super) fn rights(table: &Table) -> Rights {
    let is_watched = |kind: &&Kind| kind.is_custom && kind.role != Role::Foreign;
    let mut crds: Vec<_> = table.kinds.iter().filter(is_watched).map(Kind::crd_name).collect();
    crds.sort();
    crds.dedup();
    let mut definitions = rule("apiextensions.k8s.io", &["customresourcedefinitions"], WATCH);
    definitions["resourceNames"] = json!(crds);
    let mut rights = Rights { everywhere: vec![definitions], ..Rights::default() };
    rights.everywhere.extend(table.part.iter().flat_map(|part| part.grants.clone()));

    let mut grouped = BTreeMap::<_, Vec<String>>::new();
    for kind in &table.kinds {
        for (subresource, verbs) in verbs(kind.role) {
            let resources = grouped.entry((kind.is_namespaced, &kind.api.group, *verbs));
            resources.or_default().push(format!("{}{subresource}", kind.api.plural));
        }
    }
    for ((is_namespaced, group, verbs), resources) in grouped {
        let scope = if is_namespaced { &mut rights.watched } else { &mut rights.everywhere };
        scope.push(rule(group, &resources.iter().map(String::as_str).collect::<Vec<_>>(), verbs));
    }
    rights
}

/// By subresource.
fn verbs(role: Role) -> &'static [(&'static str, &'static [&'static str])] {
    match role {
        Role::Resource | Role::InputWithStatus => &[("", READ), ("/status", &["patch"])],
        Role::Input => &[("", WATCH)],
        Role::Child => &[("", OWN)],
        // `delete` only lets it change their owners: see `policies::for_claims`.
        Role::Storage => &[("", &["get", "create", "delete"])],
        Role::Foreign => &[],
    }
}

/// What the webhook is sent for a product. Unless the operator runs it, that is only what others run.
pub(super) fn admission_rules(table: &Table, is_run: bool) -> Vec<Value> {
    let is_sent = |kind: &&Kind| kind.is_validated && (is_run || kind.role == Role::Foreign);
    let mut grouped = BTreeMap::<_, Vec<&str>>::new();
    for Kind { api, .. } in table.kinds.iter().filter(is_sent) {
        grouped.entry((&api.group, &api.version)).or_default().push(&api.plural);
    }
    (grouped.into_iter())
        .map(|((group, version), plurals)| admission_rule(group, version, &plurals, WRITTEN))
        .collect()
}

pub(super) fn has_storage(table: &Table) -> bool {
    table.kinds_with(Role::Storage).next().is_some()
}

/// The same for the Helm chart, whose templates name no product.
pub fn for_the_chart() -> Value {
    let describe = |table: &Table| {
        let Rights { everywhere, watched } = rights(table);
        json!({
            "name": table.name,
            "everywhere": everywhere,
            "watched": watched,
            "validated": {"on": admission_rules(table, true), "off": admission_rules(table, false)},
            "hasStorage": has_storage(table),
        })
    };
    products::parts().map(|(table, _)| describe(table)).collect()
}
