//! The metadata of what is installed.

use serde_json::{Value, json};

use super::options::Options;
use crate::names::OPERATOR;

pub(super) const ADMISSION: &str = "admissionregistration.k8s.io/v1";

pub(super) fn labels() -> Value {
    json!({"app.kubernetes.io/name": OPERATOR, "app.kubernetes.io/component": "operator"})
}

/// `fields`, with a type, a name and our labels.
pub(super) fn cluster_object(
    api_version: &str,
    kind: &str,
    name: &str,
    mut fields: Value,
) -> Value {
    fields["apiVersion"] = json!(api_version);
    fields["kind"] = json!(kind);
    fields["metadata"] = json!({"name": name, "labels": labels()});
    fields
}

impl Options {
    /// The same, in the operator's namespace.
    pub(super) fn object(&self, api_version: &str, kind: &str, name: &str, fields: Value) -> Value {
        in_namespace(&self.namespace, cluster_object(api_version, kind, name, fields))
    }
}

pub(super) fn in_namespace(namespace: &str, mut object: Value) -> Value {
    object["metadata"]["namespace"] = json!(namespace);
    object
}
