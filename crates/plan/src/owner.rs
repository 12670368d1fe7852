//! The resource that a reconcile is about, and how its objects are known to be its own.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{
    ResourceExt,
    api::{DynamicObject, ObjectMeta},
};
use portwarden_model::{
    ObjectRef,
    names::{KEEP_ANNOTATION, WORKLOAD_LABEL},
};
use portwarden_workload::{Workload, reference_of, text_of};
use serde_json::{Value, json};

use crate::{
    managed_fields::HASH_ANNOTATION,
    refusal::{Halt, all_flat},
    snapshot::Snapshot,
    takeover::Predecessor,
    write::{Action, Level, Write},
};

/// Stands in for the owner reference that a cluster-scoped object cannot have.
pub const OWNER_ANNOTATION: &str = "portwarden.dev/owner";

/// The kinds that run a `Workload`'s pods.
pub const CONTROLLERS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];

/// A resource, as the owner of what it renders.
pub struct Owner<'a> {
    /// Its kind, namespace and name.
    pub id: ObjectRef,
    /// As plain JSON, so that a resource that does not parse can still be told so.
    pub json: &'a Value,
    /// The operator whose objects it may take over.
    pub predecessor: Option<&'static Predecessor>,
}

impl<'a> Owner<'a> {
    /// Reads its name.
    pub fn new(json: &'a Value, predecessor: Option<&'static Predecessor>) -> Self {
        Self { id: reference_of(json), json, predecessor }
    }

    /// Its UID.
    pub fn uid(&self) -> &str {
        text_of(&self.json["metadata"]["uid"])
    }

    /// The generation of its spec.
    pub fn generation(&self) -> Option<i64> {
        self.json["metadata"]["generation"].as_i64()
    }

    /// Its namespace.
    pub fn namespace(&self) -> &str {
        self.id.namespace.as_deref().unwrap_or_default()
    }

    /// A write to the resource itself.
    pub fn write(&self, action: Action) -> Write {
        Write::to_uid(&self.id, self.uid(), action)
    }

    /// `writes`, followed by the Event on the resource that lists them.
    pub fn announce(&self, mut writes: Vec<Write>) -> Vec<Write> {
        if !writes.is_empty() {
            let message = writes.iter().map(Write::to_string).collect::<Vec<_>>().join(", ");
            writes.push(self.write(Action::Event(Level::Normal, "Applied".to_owned(), message)));
        }
        writes
    }

    /// Marks an object as its own, unless the object must outlive it.
    pub fn mark(&self, object: &mut Value) {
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

    /// Whether it is the controller of `object`.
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

    /// Stops the plan unless the resource still exists. One that is being deleted may be orphaning its objects, and
    /// they would be deleted with it if it adopted them again. Call it after reading the orphans.
    pub fn may_adopt(&self, api: &Snapshot) -> Result<(), Halt> {
        let is_staying = |live: &&DynamicObject| {
            live.metadata.deletion_timestamp.is_none() && live.uid().as_deref() == Some(self.uid())
        };
        api.get(&self.id)?.filter(is_staying).map(drop).ok_or(Halt::Postponed)
    }
}

/// Whether the operator made `live` for an earlier resource of the same name. Only the operator writes the hash.
fn is_orphan(live: &DynamicObject, desired: &Value) -> bool {
    let workload = desired["metadata"]["labels"][WORKLOAD_LABEL].as_str();
    live.annotations().contains_key(HASH_ANNOTATION)
        && live.labels().get(WORKLOAD_LABEL).map(String::as_str) == workload
}

/// What may run in the place of a controller: those of its name, its own kind first, and a StatefulSet's first pod.
pub fn namesakes<'a>(
    api: &'a Snapshot,
    controller: &ObjectRef,
) -> Result<(Vec<&'a DynamicObject>, Option<&'a DynamicObject>), Halt> {
    let kinds = [controller.kind.as_str()].into_iter().chain(CONTROLLERS);
    let controllers = all_flat(kinds.map(|kind| api.get(&controller.with_kind(kind))));
    let pod = api.get(&controller.sibling("Pod", &format!("{}-0", controller.name)))?;
    Ok((controllers?, pod))
}

/// The owner reference that names an object's controller.
pub fn controller_of(metadata: &ObjectMeta) -> Option<&OwnerReference> {
    metadata.owner_references.iter().flatten().find(|owner| owner.controller == Some(true))
}

/// Whether `kind` is one of [`CONTROLLERS`].
pub fn is_controller(kind: &str) -> bool {
    CONTROLLERS.contains(&kind)
}

/// Names the Deployment, StatefulSet or DaemonSet that runs a `Workload`'s pods.
pub fn runner_of(workload: &Workload) -> ObjectRef {
    let namespace = workload.metadata.namespace.as_deref();
    ObjectRef::new(workload.spec.mode.kind(), namespace, &workload.name_any())
}
