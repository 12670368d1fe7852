//! RBAC rules and admission rules.

use serde_json::{Value, json};

pub(super) const WATCH: &[&str] = &["list", "watch"];
pub(super) const READ: &[&str] = &["get", "list", "watch"];
pub(super) const OWN: &[&str] = &["get", "list", "watch", "create", "patch", "delete"];
pub(super) const WRITTEN: &[&str] = &["CREATE", "UPDATE"];

pub(super) fn rule(group: &str, resources: &[&str], verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": resources, "verbs": verbs})
}

pub(super) fn admission_rule(
    group: &str,
    version: &str,
    resources: &[&str],
    operations: &[&str],
) -> Value {
    json!({"apiGroups": [group], "apiVersions": [version], "resources": resources, "operations": operations, "scope": "Namespaced"})
}
