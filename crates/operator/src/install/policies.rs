//! The admission policies, which narrow a right where RBAC cannot.

use serde_json::{Value, json};

use super::{
    object::{ADMISSION, cluster_object},
    options::Options,
    products::has_storage,
};
use crate::names::OPERATOR;

/// The API server takes this from the pod to which a token is bound.
const IS_OWN_REPORT: &str = "(object == null ? oldObject : object).metadata.name in \
    request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])";

/// Keeps the operator from deleting a claim.
///
/// Under `OwnerReferencesPermissionEnforcement`, only those who may delete an object may change its owners. The operator
/// must change those of a claim that it made, or the claim would be deleted with its resource. So it has the right, and cannot use it.
pub(super) fn for_claims(options: &Options) -> Vec<Value> {
    if !options.products().any(|(table, _)| has_storage(table)) {
        return Vec::new();
    }
    let account = format!("system:serviceaccount:{}:{OPERATOR}", options.namespace);
    let spec = json!({
        "matchConstraints": requests("", &["persistentvolumeclaims"], &["DELETE"]),
        "validations": require(&format!("request.userInfo.username != '{account}'"), "Portwarden may not delete a claim"),
    });
    enforced("portwarden-keeps-claims", spec)
}

/// Keeps an agent to its own node's report.
pub(super) fn for_reports(agent: &str, resources: &[&str]) -> Vec<Value> {
    let is_agent = format!("request.userInfo.username == 'system:serviceaccount:{agent}:{agent}'");
    let spec = json!({
        "matchConstraints": requests("portwarden.dev", resources, &["CREATE", "UPDATE", "DELETE"]),
        "matchConditions": [{"name": "is-agent", "expression": is_agent}],
        "validations": require(IS_OWN_REPORT, "an agent may write only its own node's report"),
    });
    enforced(agent, spec)
}

fn requests(group: &str, resources: &[&str], operations: &[&str]) -> Value {
    json!({"resourceRules": [{"apiGroups": [group], "apiVersions": ["*"], "resources": resources, "operations": operations}]})
}

fn require(expression: &str, message: &str) -> Value {
    json!([{"expression": expression, "message": message, "reason": "Forbidden"}])
}

/// A policy and its binding.
fn enforced(name: &str, mut spec: Value) -> Vec<Value> {
    spec["failurePolicy"] = json!("Fail");
    let binding = json!({"spec": {"policyName": name, "validationActions": ["Deny"]}});
    vec![
        cluster_object(ADMISSION, "ValidatingAdmissionPolicy", name, json!({"spec": spec})),
        cluster_object(ADMISSION, "ValidatingAdmissionPolicyBinding", name, binding),
    ]
}
