//! Which object of the cluster this is, and who made it.

use portwarden_manifest::Object;
use portwarden_model::ObjectRef;

/// Kinds of different groups can share a name.
pub fn key(object: &Object) -> (&str, &ObjectRef) {
    (object.group(), object.reference())
}

pub fn controller_of(object: &Object) -> Option<ObjectRef> {
    let mut owners = object.root().get("metadata").get("ownerReferences").items();
    let owner = owners.find(|owner| owner.get("controller").as_bool() == Some(true))?;

    Some(object.reference().sibling(owner.get("kind").as_str()?, owner.get("name").as_str()?))
}

/// Whether Portwarden rendered it.
pub fn is_ours(object: &Object) -> bool {
    let labels = object.root().get("metadata").get("labels");
    labels.get("app.kubernetes.io/managed-by").as_str() == Some("portwarden")
}

/// What must be edited to change a pod: its Deployment, its other controller, or itself.
pub fn workload_of(pod: &Object) -> ObjectRef {
    let Some(owner) = controller_of(pod).filter(|owner| owner.kind != "Node") else {
        return pod.reference().clone();
    };
    let hash = pod.root().get("metadata").get("labels").get("pod-template-hash").as_text();
    match hash.and_then(|hash| owner.name.strip_suffix(&*hash)?.strip_suffix('-')) {
        Some(name) => owner.sibling("Deployment", name),
        None => owner,
    }
}
