//! What the node agents need before they can run. The operator makes their DaemonSet, from their ConfigMap.

use serde_json::{Value, json};

use super::{
    object::cluster_object,
    options::Options,
    rbac::{RBAC, for_protected_metrics},
    rules::rule,
};
use crate::{Part, names::AGENT};

const ADMISSION: &str = "admissionregistration.k8s.io/v1";

/// The API server takes this from the pod to which a token is bound.
const IS_OWN_REPORT: &str = "(object == null ? oldObject : object).metadata.name in \
    request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])";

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
    let rules = [own, for_protected_metrics()].concat();
    let binding = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": AGENT},
        "subjects": [{"kind": "ServiceAccount", "name": AGENT, "namespace": AGENT}],
    });
    let enforcement = json!({"spec": {"policyName": AGENT, "validationActions": ["Deny"]}});
    // With no `data` of ours, applying this again leaves the owner's keys alone.
    let settings = options.agent_settings();
    let settings = if settings.is_empty() { json!({}) } else { json!({"data": settings}) };
    vec![
        cluster_object(ADMISSION, "ValidatingAdmissionPolicy", AGENT, json!({"spec": policy()})),
        cluster_object(ADMISSION, "ValidatingAdmissionPolicyBinding", AGENT, enforcement),
        object("v1", "ServiceAccount", json!({})),
        cluster_object(RBAC, "ClusterRole", AGENT, json!({"rules": rules})),
        cluster_object(RBAC, "ClusterRoleBinding", AGENT, binding),
        object("v1", "ConfigMap", settings),
    ]
}

/// Only its name, for uninstalling.
pub(super) fn daemon_set(options: &Options) -> Option<Value> {
    options.has(Part::Agent).then(|| object("apps/v1", "DaemonSet", json!({})))
}

fn policy() -> Value {
    let reports = json!({
        "apiGroups": ["portwarden.dev"],
        "apiVersions": ["*"],
        "resources": ["nodereports"],
        "operations": ["CREATE", "UPDATE", "DELETE"],
    });
    let is_agent = format!("request.userInfo.username == 'system:serviceaccount:{AGENT}:{AGENT}'");
    json!({
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [reports]},
        "matchConditions": [{"name": "is-agent", "expression": is_agent}],
        "validations": [{
            "expression": IS_OWN_REPORT,
            "message": "an agent may write only its own node's report",
            "reason": "Forbidden",
        }],
    })
}

fn object(api_version: &str, kind: &str, fields: Value) -> Value {
    let mut object = cluster_object(api_version, kind, AGENT, fields);
    object["metadata"]["namespace"] = json!(AGENT);
    object
}
