//! Pod templates in kinds that no rule knows. Their controllers may add to them, so only their labels are kept.

use portwarden_manifest::{Node, Object};
use portwarden_model::placement::Labels;

use super::{fields, kinds};

/// Whether the object holds a pod template that no rule reads.
pub fn holds_foreign_pods(object: &Object) -> bool {
    !labels(object).is_empty()
}

/// The labels of each template.
pub(super) fn labels(object: &Object) -> Vec<Labels> {
    let mut found = Vec::new();
    if kinds::role(object).is_none() {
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
