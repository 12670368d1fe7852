//! Our own CRD, for a cluster that does not have upstream's.
//!
//! It keeps every field. With a narrower schema the API server would silently drop those that we refuse by name.

use serde_json::{Value, json};

use super::{EARLIER_VERSION, VERSION};
use crate::release::{GROUP, KIND};

pub(super) fn definition() -> Value {
    let anything = |description: &str| json!({"type": "object", "description": description, "x-kubernetes-preserve-unknown-fields": true});
    let fields = json!({
        "spec": anything("clusterSpec takes the values of Redpanda's chart. A field that Portwarden does not implement is refused by name."),
        "status": anything("What Portwarden last saw and did."),
    });
    let ready = |field| format!(".status.conditions[?(@.type==\"Ready\")].{field}");
    let columns = json!([
        {"name": "Ready", "type": "string", "jsonPath": ready("status")},
        {"name": "Status", "type": "string", "jsonPath": ready("message")},
        {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
    ]);
    let version = |name| {
        json!({
            "name": name,
            "served": true,
            "storage": name == VERSION,
            "subresources": {"status": {}},
            "additionalPrinterColumns": columns,
            "schema": {"openAPIV3Schema": {"type": "object", "properties": fields}},
        })
    };
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("redpandas.{GROUP}")},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {"kind": KIND, "listKind": "RedpandaList", "singular": "redpanda", "plural": "redpandas", "shortNames": ["rp"]},
            "versions": [version(EARLIER_VERSION), version(VERSION)],
        },
    })
}
