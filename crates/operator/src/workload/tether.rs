//! Keeps hold of pods while their StatefulSet is being made anew.
//!
//! They have no controller then, and would outlive a resource that is deleted or changes its mode. So the resource
//! becomes their second owner, until the next StatefulSet has adopted them.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use portwarden_model::{ObjectRef, names::WORKLOAD_LABEL};
use serde_json::json;

use super::{
    State,
    memory::Memory,
    observe, orphans,
    owner::{Owner, controller_of, serving_part},
    write::Write,
};
use crate::watch::Key;

/// A pod that has a resource among its owners.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Tethered {
    uid: String,
    owner_uid: String,
    set: ObjectRef,
    controller_uid: Option<String>,
}

impl Tethered {
    /// With the resource that it is tethered to.
    pub fn of(pod: &Pod) -> Option<(ObjectRef, Self)> {
        let mut owners = pod.owner_references().iter().filter(|_| orphans::is_of_a_set(pod));
        let owner = owners.find(|it| serving_part(&it.api_version, &it.kind).is_some())?;
        let namespace = pod.metadata.namespace.as_deref();
        let tethered = Self {
            uid: pod.uid()?,
            owner_uid: owner.uid.clone(),
            set: ObjectRef::new("StatefulSet", namespace, pod.labels().get(WORKLOAD_LABEL)?),
            controller_uid: controller_of(&pod.metadata).map(|it| it.uid.clone()),
        };
        Some((ObjectRef::new(&owner.kind, namespace, &owner.name), tethered))
    }
}

/// The writes that must come before `set` is released.
pub(super) fn tie(memory: &Memory, owner: &Owner, set: &ObjectRef, set_uid: &str) -> Vec<Write> {
    let workload = Key::new(set.namespace.as_deref().unwrap_or_default(), &set.name);
    // Pods of another controller may have the same label.
    let pods =
        memory.pods.of(&workload).filter(|(_, pod)| pod.controller_uid.as_deref() == Some(set_uid));
    pods.map(|(key, pod)| (key.reference("Pod"), pod.uid.clone()))
        .filter(|(object, _)| memory.tethered.get(object).is_none())
        .map(|(object, uid)| Write::Owners { object, uid, change: owner.reference() })
        .collect()
}

/// The writes that let go of the pods that have been adopted.
pub(super) async fn untie(state: &State, owner: &Owner<'_>) -> kube::Result<Vec<Write>> {
    let (mut writes, pods) = (Vec::new(), tethered_to(&state.memory(), owner));
    for (object, pod) in pods.into_iter().filter(|(_, pod)| pod.controller_uid.is_some()) {
        // The StatefulSet that is on its way out still controls them for a moment.
        let set = observe::child(&state.context.client, &pod.set).await?;
        let set = set.filter(|set| set.metadata.deletion_timestamp.is_none());
        if set.and_then(|set| set.uid()) == pod.controller_uid {
            let change = json!({"$patch": "delete", "uid": pod.owner_uid});
            writes.push(Write::Owners { object, uid: pod.uid, change });
        }
    }
    Ok(writes)
}

/// The pods that none of the `wanted` objects will adopt, with their UIDs.
pub(super) fn abandoned(
    memory: &Memory,
    owner: &Owner,
    wanted: &[ObjectRef],
) -> Vec<(ObjectRef, String)> {
    (tethered_to(memory, owner).into_iter())
        .filter(|(_, pod)| pod.controller_uid.is_none() && !wanted.contains(&pod.set))
        .map(|(object, pod)| (object, pod.uid))
        .collect()
}

fn tethered_to(memory: &Memory, owner: &Owner) -> Vec<(ObjectRef, Tethered)> {
    let own = memory.tethered.of(&owner.id).filter(|(_, pod)| pod.owner_uid == owner.uid());
    own.map(|(object, pod)| (object.clone(), pod.clone())).collect()
}
