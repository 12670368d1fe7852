//! The request in an `AdmissionReview`.

use k8s_openapi::api::core::v1::Pod;
use kube::{
    Resource,
    api::ObjectMeta,
    core::admission::{AdmissionRequest, AdmissionResponse, AdmissionReview},
};
use portwarden_engine::{Cluster, Verdict};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Value, json};

use super::strip_managed_fields::strip_managed_fields;
use crate::names::OPERATOR;

/// A request to the webhook.
pub struct Review(pub(super) AdmissionRequest<AnyObject>);

/// Unlike a `DynamicObject`, it is parsed in one pass and without its managed fields.
#[derive(Resource)]
// A review holds only a `Resource`, but never asks for its kind.
#[resource(inherit = Pod)]
pub(super) struct AnyObject {
    metadata: ObjectMeta,
    pub json: Value,
}

impl Review {
    /// Absent if the body is no `AdmissionReview` with a request.
    pub fn parse(body: &[u8]) -> Option<Self> {
        let review: AdmissionReview<AnyObject> = serde_json::from_slice(body).ok()?;
        let mut request: AdmissionRequest<_> = review.try_into().ok()?;
        for object in request.object.iter_mut().chain(&mut request.old_object) {
            // A new pod may not name its namespace yet.
            let metadata = object.json.get_mut("metadata")?.as_object_mut()?;
            metadata.insert("namespace".to_owned(), json!(request.namespace));
        }
        Some(Self(request))
    }

    /// What the request makes worse. Absent if it deletes, or changes only metadata, as orphaning a `ReplicaSet` does.
    pub fn judge(&mut self, cluster: &Cluster) -> Option<Verdict> {
        self.object_to_judge()?;
        let old = self.0.old_object.take().map(|old| old.json);
        Some(cluster.judge(&cluster.change_to(&self.0.object.as_ref()?.json, old)))
    }

    pub(super) fn object_to_judge(&self) -> Option<&Value> {
        let (object, old) = (self.0.object.as_ref()?, self.0.old_object.as_ref());
        let specs = object.json.get("spec").zip(old.and_then(|old| old.json.get("spec")));
        let keeps_spec = specs.is_some_and(|(new, old)| new == old);
        (object.metadata.deletion_timestamp.is_none() && !keeps_spec).then_some(&object.json)
    }

    pub(super) fn namespace(&self) -> &str {
        self.0.namespace.as_deref().unwrap_or_default()
    }

    pub(super) fn allow(&self) -> AdmissionResponse {
        AdmissionResponse::from(&self.0)
    }

    /// Whether the operator in this namespace sent it.
    pub(super) fn is_from_operator_in(&self, namespace: &str) -> bool {
        let account = self.username().strip_prefix("system:serviceaccount:");
        account.and_then(|account| account.split_once(':')) == Some((namespace, OPERATOR))
    }

    /// Whether a controller sent it. Those copy a denial into Events and statuses, which others read.
    pub(super) fn is_from_a_controller(&self) -> bool {
        let owners = self.0.object.iter().flat_map(|object| &object.metadata.owner_references);
        self.username() == "system:kube-controller-manager"
            || self.username().starts_with("system:serviceaccount:kube-system:")
            || owners.flatten().any(|owner| owner.controller == Some(true))
    }

    fn username(&self) -> &str {
        self.0.user_info.username.as_deref().unwrap_or_default()
    }
}

impl<'de> Deserialize<'de> for AnyObject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = strip_managed_fields(deserializer)?;
        let metadata = ObjectMeta::deserialize(&json["metadata"]).map_err(D::Error::custom)?;
        Ok(Self { metadata, json })
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// The creation of `object` in the namespace `mine`.
    pub fn review(username: &str, object: &Value) -> Option<Review> {
        let request = json!({
            "uid": "1", "operation": "CREATE", "namespace": "mine", "object": object,
            "kind": {"group": "", "version": "v1", "kind": "Pod"},
            "resource": {"group": "", "version": "v1", "resource": "pods"},
            "userInfo": {"username": username},
        });
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
        Review::parse(review.to_string().as_bytes())
    }

    #[test]
    fn only_the_operators_own_account_is_the_operator() {
        let is_operator = |name| review(name, &Value::Null).unwrap().is_from_operator_in("ops");
        assert!(is_operator("system:serviceaccount:ops:portwarden"));
        for other in ["system:serviceaccount:shop:portwarden", "ops:portwarden", ""] {
            assert!(!is_operator(other), "{other}");
        }
    }

    #[test]
    fn a_controller_is_known_by_its_account_or_by_what_it_owns() {
        let is_controller = |username: &str, owners: Value| {
            let object = json!({"metadata": {"ownerReferences": owners}});
            review(username, &object).unwrap().is_from_a_controller()
        };
        assert!(is_controller("system:serviceaccount:kube-system:job-controller", json!([])));
        assert!(is_controller("system:serviceaccount:db:operator", json!([{"controller": true}])));
        assert!(!is_controller("alice", Value::Null));
    }

    #[test]
    fn a_malformed_review_is_refused() {
        let deep = format!(r#"{{"request": {{"object": {{"spec": {}"#, "[".repeat(10_000));
        for body in ["", "[]", r#"{"request": null}"#, r#"{"request": {"object": {}}}"#, &deep] {
            assert!(Review::parse(body.as_bytes()).is_none(), "{body}");
        }
        for object in [json!(5), json!({"metadata": []}), json!({"metadata": {"annotations": 5}})] {
            assert!(review("alice", &object).is_none(), "{object}");
        }
    }
}
