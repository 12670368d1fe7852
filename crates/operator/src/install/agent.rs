//! What the node agents need before they can run. The operator makes their DaemonSet, from their ConfigMap.

use serde_json::{Value, json};

use super::{
    object::{cluster_object, in_namespace},
    options::Options,
    policies,
    rbac::{for_protected_metrics, grant},
    rules::rule,
};
use crate::{Part, names::AGENT};

/// No level below `privileged` allows the host's network.
pub(super) fn namespace(options: &Options) -> Option<Value> {
    let metadata =
        json!({"name": AGENT, "labels": {"pod-security.kubernetes.io/enforce": "privileged"}});
    options
        .has(Part::Agent)
        .then(|| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))
}

/// The policy comes before the right that it narrows.
pub(super) fn objects(options: &Options) -> Vec<Value> {
    if !options.has(Part::Agent) {
        return Vec::new();
    }
    let own = [
        rule("", &["nodes"], &["get"]),
        rule("portwarden.dev", &["nodereports"], &["create", "patch", "delete"]),
    ];
    let role = grant(AGENT, [AGENT, AGENT], &[own, for_protected_metrics()].concat(), None);
    // With no `data` of ours, applying this again leaves the owner's keys alone.
    let settings = options.agent_settings();
    let settings = if settings.is_empty() { json!({}) } else { json!({"data": settings}) };
    let account = object("v1", "ServiceAccount", json!({}));
    [policies::for_reports(), vec![account], role, vec![object("v1", "ConfigMap", settings)]]
        .concat()
}

/// Only its name, for uninstalling.
pub(super) fn daemon_set(options: &Options) -> Option<Value> {
    options.has(Part::Agent).then(|| object("apps/v1", "DaemonSet", json!({})))
}

fn object(api_version: &str, kind: &str, fields: Value) -> Value {
    in_namespace(AGENT, cluster_object(api_version, kind, AGENT, fields))
}
