//! Pod templates in kinds that no rule knows. Their controllers may add to them, so only their labels are kept.

use portwarden_manifest::{Node, Object};
use portwarden_model::placement::Labels;

use super::{fields, workload};

/// Whether the object holds a pod template that no rule reads.
pub fn holds_foreign_pods(object: &Object) -> bool {
    !labels(object).is_empty()
}

/// The labels of each template.
pub(super) fn labels(object: &Object) -> Vec<Labels> {
    let makes_no_pods = matches!(
        (object.group(), object.kind()),
        ("", "PodTemplate") | ("apps", "ControllerRevision") | ("apiextensions.k8s.io", _)
    );
    // These are checked through the workloads that they are rendered to.
    let is_rendered = matches!(
        object.group(),
        "portwarden.dev" | "operator.victoriametrics.com" | "cluster.redpanda.com"
    );
    let mut found = Vec::new();
    if !makes_no_pods && !is_rendered && !workload::is_known(object) {
        collect(object.root(), &mut found);
    }
    found
}

fn collect(node: Node<'_>, found: &mut Vec<Labels>) {
    let mut containers = node.get("spec").get("containers").items();
    if containers.any(|container| container.get("image").exists()) {
        found.push(fields::labels(node.get("metadata").get("labels")));
        return;
    }
    for child in node.items().chain(node.entries().map(|(_, value)| value)) {
        collect(child, found);
    }
}
