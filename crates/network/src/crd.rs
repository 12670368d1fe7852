//! The CRDs. They keep every field: a misspelt `nodeSelector` that the API server dropped would select every node.

use kube::api::ApiResource;
use serde_json::{Value, json};

use crate::{host_networks, node_networks, templates};

/// That of NodeNetwork.
pub fn own() -> Value {
    let columns = [
        column("Result", "string", ".status.outcome.result"),
        column("Cause", "string", ".status.outcome.message"),
        column("Drift", "string", ".status.drift"),
    ];
    let parts = [
        "The node's turn, which the operator writes.",
        "The node's network, and what its agent did to it.",
    ];
    definition(&node_networks(), "Cluster", parts, &columns)
}

/// Ours for hostplumber's kinds.
pub fn foreign() -> Vec<Value> {
    let ready = |field| format!(".status.conditions[?(@.type==\"Ready\")].{field}");
    let columns = [
        column("Nodes", "integer", ".status.selectedNodes"),
        column("Current", "integer", ".status.currentNodes"),
        column("Ready", "string", &ready("status")),
        column("Status", "string", &ready("message")),
    ];
    let template = [
        "nodeSelector, interfaceConfig, routes, sriovConfig and ovsConfig. Any other field is refused by name.",
        "How far the rollout is, and which nodes it waits for.",
    ];
    let report = ["Empty.", "The interfaces, routes and bridges of the Node of the same name."];
    vec![
        definition(&templates(), "Namespaced", template, &columns),
        definition(&host_networks(), "Namespaced", report, &[]),
    ]
}

fn column(name: &str, type_: &str, path: &str) -> Value {
    json!({"name": name, "type": type_, "jsonPath": path})
}

fn definition(
    api: &ApiResource,
    scope: &str,
    [spec, status]: [&str; 2],
    columns: &[Value],
) -> Value {
    let anything = |description| json!({"type": "object", "description": description, "x-kubernetes-preserve-unknown-fields": true});
    let fields = json!({"spec": anything(spec), "status": anything(status)});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{}", api.plural, api.group)},
        "spec": {
            "group": api.group,
            "scope": scope,
            "names": {"kind": api.kind, "singular": api.kind.to_lowercase(), "plural": api.plural},
            "versions": [{
                "name": api.version,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": ([columns, &[column("Age", "date", ".metadata.creationTimestamp")]].concat()),
                "schema": {"openAPIV3Schema": {"type": "object", "properties": fields}},
            }],
        },
    })
}
