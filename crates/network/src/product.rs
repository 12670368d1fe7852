//! What `check` can know of templates from files. The operator runs them as a part of its own, as they render no object.

mod conflict;

use std::{collections::BTreeMap, sync::LazyLock};

use portwarden_manifest::Object;
use portwarden_model::{Finding, Rule, Severity};
use portwarden_product::{
    Documents, Expansion, Kind, Product, Role, Table, is_about_a_placeholder, span_at,
};
use portwarden_workload::Fault;

use crate::{
    Refusal,
    cluster::{Node, Template},
    templates,
};

portwarden_model::page! {
    /// No node can take a HostNetworkTemplate.
    ///
    /// **Error** for an unknown field, or a value that the kernel refuses. The operator refuses the template, and leaves
    /// every node as it is.
    ///
    /// ```yaml
    /// interfaceConfig:
    /// - {name: eth1, vlan: [{id: 9999}]}
    /// ```
    InvalidNodeNetwork
}

/// Its entry in the list of products.
pub static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let api = templates();
    Table {
        name: "node-network",
        kinds: vec![Kind::custom(&api.group, &api.version, &api.kind, Role::Resource)],
        rules: &[PAGE, conflict::PAGE],
        part: None,
        chart: None,
        new: |_| Box::new(Templates),
    }
});

struct Templates;

impl Product for Templates {
    fn expand(&self, documents: &Documents, expansion: &mut Expansion) {
        let objects = documents.objects.iter().copied();
        let own = objects.clone().filter(|object| TABLE.runs(object.api_version(), object.kind()));
        let files =
            Files(own.map(|object| (Template::name_of(object.reference()), object)).collect());
        let mut templates = Vec::new();
        for (name, object) in &files.0 {
            let template = Template::from_json(name, &object.root().to_json());
            match template.refusal() {
                Some(refusal)
                    if is_about_a_placeholder(&Fault::invalid("", &refusal.message, "")) =>
                {
                    expansion.templated.push((*object).clone());
                }
                Some(refusal) => {
                    expansion.refusals.push(files.finding(RULE, Severity::Error, refusal));
                }
                None => templates.push(template),
            }
        }
        let nodes = objects.filter(|object| (object.group(), object.kind()) == ("", "Node"));
        let nodes =
            nodes.map(|node| (&*node.reference().name, Node::from_json(&node.root().to_json())));
        expansion.refusals.extend(conflict::findings(&files, &templates, &nodes.collect()));
    }
}

/// The templates' documents, by `NAMESPACE/NAME`.
struct Files<'a>(BTreeMap<String, &'a Object>);

impl Files<'_> {
    fn finding(&self, rule: Rule, severity: Severity, refusal: &Refusal) -> Finding {
        let places = refusal
            .origins
            .iter()
            .filter_map(|origin| Some((*self.0.get(&origin.template)?, &origin.field)));
        let mut names: Vec<_> =
            places.clone().map(|(object, _)| &*object.reference().name).collect();
        names.dedup();
        let plural = if names.len() > 1 { "s" } else { "" };
        let message =
            format!("HostNetworkTemplate{plural} {}: {}", names.join(" and "), refusal.message);
        places.fold(Finding::new(rule, severity, message), |finding, (object, field)| {
            let label = Fault::invalid(field, "", "").field_path();
            finding.at(object.reference(), span_at(object.root(), field), label)
        })
    }
}
