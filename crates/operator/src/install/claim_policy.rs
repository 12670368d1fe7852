//! The admission policy that keeps the operator from deleting a claim.
//!
//! Under `OwnerReferencesPermissionEnforcement`, only those who may delete an object may change its owners. The operator
//! must change those of a claim that it made, or the claim would be deleted with its resource. So it has the right, and cannot use it.

use serde_json::{Value, json};

use super::{object::cluster_object, options::Options, products::has_storage};
use crate::names::OPERATOR;

const ADMISSION: &str = "admissionregistration.k8s.io/v1";
const NAME: &str = "portwarden-keeps-claims";

pub(super) fn objects(options: &Options) -> Vec<Value> {
    if !options.products().any(|(table, _)| has_storage(table)) {
        return Vec::new();
    }
    let claims = json!({
        "apiGroups": [""],
        "apiVersions": ["*"],
        "resources": ["persistentvolumeclaims"],
        "operations": ["DELETE"],
    });
    let account = format!("system:serviceaccount:{}:{OPERATOR}", options.namespace);
    let policy = json!({
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [claims]},
        "validations": [{
            "expression": format!("request.userInfo.username != '{account}'"),
            "message": "Portwarden may not delete a claim",
            "reason": "Forbidden",
        }],
    });
    let binding = json!({"policyName": NAME, "validationActions": ["Deny"]});
    vec![
        cluster_object(ADMISSION, "ValidatingAdmissionPolicy", NAME, json!({"spec": policy})),
        cluster_object(
            ADMISSION,
            "ValidatingAdmissionPolicyBinding",
            NAME,
            json!({"spec": binding}),
        ),
    ]
}
