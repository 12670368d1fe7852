//! The resource that a reconcile is about, and how its objects are known to be its own.

use k8s_openapi::{
    api::core::v1::ObjectReference, apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::{
    Client, ResourceExt,
    api::{DynamicObject, ObjectMeta},
};
use portwarden_model::{ObjectRef, names::WORKLOAD_LABEL};
use portwarden_victoriametrics::{API_VERSION, KEEP_ANNOTATION, ParentKind};
use serde_json::{Value, json};

use super::{memory::Child, observe, plan::HASH_ANNOTATION, takeover::Predecessor};
use crate::{Args, Part, kinds};

/// Stands in for the owner reference that a cluster-scoped object cannot have.
const OWNER_ANNOTATION: &str = "portwarden.dev/owner";

pub(super) struct Owner<'a> {
    pub id: ObjectRef,
    pub json: &'a Value,
    /// The operator whose objects it may take over.
    pub predecessor: Option<&'static Predecessor>,
}

impl<'a> Owner<'a> {
    pub fn new(json: &'a Value, predecessor: Option<&'static Predecessor>) -> Self {
        let text = |pointer| json.pointer(pointer).and_then(Value::as_str);
        let (kind, name) =
            (text("/kind").unwrap_or_default(), text("/metadata/name").unwrap_or_default());
        Self { id: ObjectRef::new(kind, text("/metadata/namespace"), name), json, predecessor }
    }

    pub fn uid(&self) -> &str {
        self.json["metadata"]["uid"].as_str().unwrap_or_default()
    }

    pub fn generation(&self) -> Option<i64> {
        self.json["metadata"]["generation"].as_i64()
    }

    /// What an Event is about.
    pub fn regarding(&self) -> ObjectReference {
        ObjectReference {
            api_version: self.json["apiVersion"].as_str().map(str::to_owned),
            kind: Some(self.id.kind.clone()),
            namespace: self.id.namespace.clone(),
            name: Some(self.id.name.clone()),
            uid: Some(self.uid().to_owned()),
            ..ObjectReference::default()
        }
    }

    /// Ties an object to this resource, unless it is to outlive it.
    pub fn claim(&self, object: &mut Value) {
        let metadata = &mut object["metadata"];
        if metadata.get("namespace").is_none() {
            metadata["annotations"][OWNER_ANNOTATION] = json!(self.id.to_string());
        } else if metadata["annotations"].get(KEEP_ANNOTATION).is_none() {
            metadata["ownerReferences"] = json!([self.reference()]);
            metadata["ownerReferences"][0]["controller"] = json!(true);
        }
    }

    /// An owner reference to it.
    pub fn reference(&self) -> Value {
        json!({"apiVersion": self.json["apiVersion"], "kind": self.id.kind, "name": self.id.name, "uid": self.uid()})
    }

    pub fn controls(&self, object: &DynamicObject) -> bool {
        controller_of(&object.metadata).is_some_and(|owner| owner.uid == self.uid())
    }

    /// Whether it may write `desired` over `live`.
    pub fn may_overwrite(&self, live: &DynamicObject, desired: &Value) -> bool {
        let is_inherited = |predecessor: &Predecessor| predecessor.labelled(live, desired);
        self.controls(live)
            || controller_of(&live.metadata).is_none()
                && (is_orphan(live, desired) || self.predecessor.is_some_and(is_inherited))
    }

    /// Asks the API server whether it is there now, and is not being deleted.
    pub async fn still_exists(&self, client: &Client) -> kube::Result<bool> {
        let kind = match self.id.kind.as_str() {
            "Workload" => kinds::workload(),
            kind => kinds::victoriametrics(kind),
        };
        let found = observe::resource(client, &kind, &self.id).await?;
        Ok(found.is_some_and(|found| found["metadata"]["uid"] == self.uid()))
    }
}

/// Whether the operator made `live` for an earlier resource of the same name. Only the operator writes the hash.
fn is_orphan(live: &DynamicObject, desired: &Value) -> bool {
    let workload = desired["metadata"]["labels"][WORKLOAD_LABEL].as_str();
    live.annotations().contains_key(HASH_ANNOTATION)
        && live.labels().get(WORKLOAD_LABEL).map(String::as_str) == workload
}

pub(super) fn controller_of(metadata: &ObjectMeta) -> Option<&OwnerReference> {
    metadata.owner_references.iter().flatten().find(|owner| owner.controller == Some(true))
}

/// The part that runs resources of this type.
pub(super) fn serving_part(api_version: &str, kind: &str) -> Option<Part> {
    if ParentKind::of(api_version, kind).is_some() {
        return Some(Part::Product("victoriametrics"));
    }
    (api_version.starts_with("portwarden.dev/") && kind == "Workload")
        .then_some(Part::Product("workloads"))
}

/// The resource that an object belongs to, if this operator serves it.
pub(super) fn served_owner(args: &Args, metadata: &ObjectMeta) -> Option<(ObjectRef, Child)> {
    let (api_version, owner, owner_uid) = if let Some(namespace) = &metadata.namespace {
        let owner = controller_of(metadata)?;
        let id = ObjectRef::new(&owner.kind, Some(namespace), &owner.name);
        (owner.api_version.as_str(), id, Some(owner.uid.clone()))
    } else {
        let mut parts = metadata.annotations.as_ref()?.get(OWNER_ANNOTATION)?.split('/');
        (API_VERSION, ObjectRef::new(parts.next()?, Some(parts.next()?), parts.next()?), None)
    };
    let part = serving_part(api_version, &owner.kind)?;
    let child = Child { uid: metadata.uid.clone()?, owner_uid };
    (args.has(part) && args.watches(owner.namespace.as_deref()?)).then_some((owner, child))
}
