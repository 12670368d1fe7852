//! Our own CRDs for the kinds, for a cluster that does not have upstream's.
//!
//! They keep every field. With a narrower schema the API server would silently drop the fields that we refuse by name.

use serde_json::{Value, json};

use crate::{API_GROUP, ParentKind, config::Kind};

/// The definitions of the kinds that run programs, and of the scrapes, rules and users that Portwarden serves.
pub fn custom_resource_definitions() -> Vec<Value> {
    let children = Kind::ALL.iter().filter(|kind| kind.has_own_definition());
    let parents = ParentKind::ALL.iter().map(|kind| definition(kind.as_str(), kind.version()));
    parents.chain(children.map(|kind| definition(kind.as_str(), kind.version()))).collect()
}

fn definition(kind: &str, version: &str) -> Value {
    let (singular, plural) = (kind.to_lowercase(), format!("{}s", kind.to_lowercase()));
    let anything = |description: &str| json!({"type": "object", "description": description, "x-kubernetes-preserve-unknown-fields": true});
    let fields = json!({
        "spec": anything("As for the VictoriaMetrics operator. A field that Portwarden does not implement is refused by name."),
        "status": anything("What Portwarden last saw and did."),
    });
    let columns = json!([
        {"name": "Status", "type": "string", "jsonPath": ".status.updateStatus"},
        {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        {"name": "Reason", "type": "string", "jsonPath": ".status.reason", "priority": 1},
    ]);
    let mut subresources = json!({"status": {}});
    if kind == ParentKind::VMAgent.as_str() {
        subresources["scale"] = json!({
            "specReplicasPath": ".spec.shardCount",
            "statusReplicasPath": ".status.shards",
            "labelSelectorPath": ".status.selector",
        });
    }
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{API_GROUP}")},
        "spec": {
            "group": API_GROUP,
            "scope": "Namespaced",
            "names": {"kind": kind, "listKind": format!("{kind}List"), "singular": singular, "plural": plural},
            "versions": [{
                "name": version,
                "served": true,
                "storage": true,
                "subresources": subresources,
                "additionalPrinterColumns": columns,
                "schema": {"openAPIV3Schema": {"type": "object", "properties": fields}},
            }],
        },
    })
}
