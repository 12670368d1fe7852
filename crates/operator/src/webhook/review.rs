//! The two halves of an `AdmissionReview`.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Deserialize;
use serde_json::{Value, json};

use super::lean::without_managed_fields;
use crate::names::OPERATOR;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Request {
    pub uid: String,
    #[serde(default)]
    pub namespace: String,
    #[serde(default, deserialize_with = "without_managed_fields")]
    pub object: Value,
    /// Null for a new object.
    #[serde(default, deserialize_with = "without_managed_fields")]
    pub old_object: Value,
    #[serde(default)]
    pub user_info: User,
}

#[derive(Clone, Default, Deserialize, Eq, Hash, PartialEq)]
#[serde(default)]
pub(super) struct User {
    pub username: String,
    pub uid: Option<String>,
    pub groups: Option<Vec<String>>,
    pub extra: Option<BTreeMap<String, Vec<String>>>,
}

impl Request {
    pub fn parse(body: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Review {
            request: Request,
        }
        let mut request = serde_json::from_slice::<Review>(body).ok()?.request;
        for object in [&mut request.object, &mut request.old_object]
            .into_iter()
            .filter(|object| !object.is_null())
        {
            let metadata = object.get_mut("metadata")?.as_object_mut()?;
            if metadata.get("annotations").is_some_and(|annotations| !annotations.is_object()) {
                return None;
            }
            // A new pod may not name its namespace yet.
            metadata.insert("namespace".to_owned(), json!(request.namespace));
        }
        Some(request)
    }

    /// Whether the operator in this namespace sent it.
    pub fn is_from_operator_in(&self, namespace: &str) -> bool {
        let account = self.user_info.username.strip_prefix("system:serviceaccount:");
        account.and_then(|account| account.split_once(':')) == Some((namespace, OPERATOR))
    }

    /// Whether a controller sent it. Those copy a denial into Events and statuses, which others read.
    pub fn is_from_a_controller(&self) -> bool {
        let name = &self.user_info.username;
        let mut owners =
            self.object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
        name == "system:kube-controller-manager"
            || name.starts_with("system:serviceaccount:kube-system:")
            || owners.any(|owner| owner["controller"] == true)
    }

    /// Deleting always passes, and so do the edits of metadata that go with it, such as orphaning a `ReplicaSet`.
    pub fn is_worth_judging(&self) -> bool {
        let keeps_spec =
            self.object.get("spec").is_some_and(|spec| *spec == self.old_object["spec"]);
        !self.object.is_null()
            && self.object["metadata"]["deletionTimestamp"].is_null()
            && !keeps_spec
    }
}

/// By default it lets the request through.
#[derive(Debug, Default)]
pub(super) struct Answer {
    pub denial: Option<String>,
    pub warnings: Vec<String>,
    pub patch: Option<json_patch::Patch>,
}

impl Answer {
    /// For the metrics.
    pub fn outcome(&self) -> &'static str {
        match self {
            Self { denial: Some(_), .. } => "denied",
            Self { patch: Some(_), .. } => "repaired",
            Self { warnings, .. } if !warnings.is_empty() => "warned",
            _ => "allowed",
        }
    }

    pub fn review(&self, uid: &str) -> Value {
        let mut response =
            json!({"uid": uid, "allowed": self.denial.is_none(), "warnings": self.warnings});
        if let Some(message) = &self.denial {
            response["status"] = json!({"code": 403, "reason": "Forbidden", "message": message});
        }
        if let Some(patch) = &self.patch {
            response["patchType"] = json!("JSONPatch");
            response["patch"] = json!(STANDARD.encode(json!(patch).to_string()));
        }
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_operators_own_account_is_the_operator() {
        let is_operator = |username: &str| {
            let review = json!({"request": {"uid": "1", "userInfo": {"username": username}}});
            Request::parse(review.to_string().as_bytes()).unwrap().is_from_operator_in("ops")
        };
        assert!(is_operator("system:serviceaccount:ops:portwarden"));
        for other in ["system:serviceaccount:shop:portwarden", "ops:portwarden", ""] {
            assert!(!is_operator(other), "{other}");
        }
    }

    #[test]
    fn a_controller_is_known_by_its_account_or_by_what_it_owns() {
        let is_controller = |username: &str, owners: Value| {
            let object = json!({"metadata": {"ownerReferences": owners}});
            let request = json!({"uid": "1", "userInfo": {"username": username}, "object": object});
            let review = json!({"request": request}).to_string();
            Request::parse(review.as_bytes()).unwrap().is_from_a_controller()
        };
        assert!(is_controller("system:serviceaccount:kube-system:job-controller", json!([])));
        assert!(is_controller("system:serviceaccount:db:operator", json!([{"controller": true}])));
        assert!(!is_controller("alice", Value::Null));
    }

    #[test]
    fn what_is_no_review_is_refused() {
        let deep = format!(r#"{{"request": {{"uid": "1", "object": {}}}}}"#, "[".repeat(10_000));
        for body in [
            "",
            "[]",
            r#"{"request": null}"#,
            r#"{"request": {"object": {}}}"#,
            r#"{"request": {"uid": "1", "object": 5}}"#,
            r#"{"request": {"uid": "1", "object": {"metadata": []}}}"#,
            r#"{"request": {"uid": "1", "object": {"metadata": {"annotations": 5}}}}"#,
            &deep,
        ] {
            assert!(Request::parse(body.as_bytes()).is_none(), "{body}");
        }
    }
}
