//! Brings a resource's objects into the cluster, and takes away those that it no longer has.

mod claims;
pub(super) mod fallback;
pub(super) mod record;
pub(super) mod reservations;

use portwarden_manifest::Object;
use portwarden_model::ObjectRef;
use portwarden_workload::RenderedObject;

use self::record::Record;
use super::{
    State, admit,
    owner::Owner,
    plan,
    refusal::Halt,
    report_keys, tether,
    write::{self, Write},
};
use crate::{events::Level, inventory::watches::essentials, kinds};

/// What a resource was rendered to.
pub(super) struct Desired<'a> {
    /// In the order in which to apply them.
    pub objects: Vec<&'a RenderedObject>,
    /// The ConfigMaps and Secrets that they read, for the rules.
    pub inputs: &'a [Object],
    /// Whether it may ask for host ports that it was not granted before.
    pub is_new_claim: bool,
    /// Whether its listeners are those that were last applied.
    pub keeps_listeners: bool,
    pub holds_host_ports: bool,
}

/// Checks everything, and only then writes. `arrange` may put writes off, or add some.
pub(super) async fn apply(
    state: &State,
    owner: &Owner<'_>,
    desired: &Desired<'_>,
    record: &mut Record,
    arrange: impl FnOnce(&mut Vec<Write>),
) -> Result<(), Halt> {
    claims::check(&state.context.client, owner, record, &desired.objects).await?;
    let names = desired.objects.iter().map(|object| object.reference()).collect();
    let reservations = state.memory().reservations.clone();
    let _names = reservations.reserve(names).await;
    let removed: Vec<_> =
        stale_children(state, owner, desired).into_iter().map(|(object, _)| object).collect();
    let admission = admit::admit(state, owner, desired, &removed).await?;
    let mut writes = plan::plan(&state.context.client, owner, &desired.objects).await?;
    arrange(&mut writes);
    report_keys::provide(state, owner, &desired.objects).await?;
    perform(state, owner, &writes).await?;
    for warning in admission.warnings.iter().filter(|_| !writes.is_empty()) {
        state
            .context
            .events
            .publish(owner.regarding(), Level::Warning, "PossibleFault", warning)
            .await;
    }
    drop(admission);
    record.save(state, owner, &desired.objects).await
}

/// Makes one object again that was accepted earlier and is missing.
pub(super) async fn recreate(
    state: &State,
    owner: &Owner<'_>,
    object: &RenderedObject,
) -> Result<(), Halt> {
    let desired = Desired {
        objects: vec![object],
        inputs: &[],
        is_new_claim: false,
        keeps_listeners: true,
        holds_host_ports: false,
    };
    // Its host ports may have gone to another meanwhile.
    let _admission = if kinds::is_controller(&object.reference().kind) {
        Some(admit::admit(state, owner, &desired, &[]).await?)
    } else {
        None
    };
    let writes = plan::plan(&state.context.client, owner, &desired.objects).await?;
    report_keys::provide(state, owner, &desired.objects).await?;
    Ok(perform(state, owner, &writes).await?)
}

pub(super) async fn perform(
    state: &State,
    owner: &Owner<'_>,
    writes: &[Write],
) -> kube::Result<()> {
    for write in writes {
        if let Write::Release { object, uid } = write {
            let ties = tether::tie(&state.memory(), owner, object, uid);
            perform_quietly(state, &ties).await?;
            state.memory().released.insert(owner.id.clone(), object.clone());
        }
        let result = write::perform(&state.context.client, write, false).await?;
        let kind = &write.object().kind;
        if let Some(holder) = result.filter(|_| kinds::is_controller(kind) || kind == "Service") {
            // The next claim must see this one, however far the watch lags.
            let json = essentials(holder, &kinds::child_resource(kind));
            state.context.update_inventory(|inventory, config| inventory.put(&json, config));
        }
    }
    if !writes.is_empty() {
        let message = writes.iter().map(Write::to_string).collect::<Vec<_>>().join(", ");
        state.context.events.publish(owner.regarding(), Level::Normal, "Applied", &message).await;
    }
    Ok(())
}

/// For writes that are worth no Event.
async fn perform_quietly(state: &State, writes: &[Write]) -> kube::Result<()> {
    for write in writes {
        write::perform(&state.context.client, write, false).await?;
        tracing::info!("{write}");
    }
    Ok(())
}

/// Deletes what is no longer rendered, once the old pods, which may still need it, are gone.
pub(super) async fn prune(
    state: &State,
    owner: &Owner<'_>,
    desired: &Desired<'_>,
    is_rolled_out: bool,
) -> kube::Result<()> {
    let is_due = |object: &ObjectRef| match object.kind.as_str() {
        _ if is_rolled_out => true,
        "Secret" | "ServiceAccount" | "Role" | "RoleBinding" | "ClusterRole"
        | "ClusterRoleBinding" => false,
        // After a change of mode the old pods serve on, unless the new ones need their ports.
        kind if kinds::is_controller(kind) || kind == "Pod" => desired.holds_host_ports,
        _ => true,
    };
    let due =
        stale_children(state, owner, desired).into_iter().filter(|(object, _)| is_due(object));
    let writes: Vec<_> = due.map(|(object, uid)| Write::Prune { object, uid }).collect();
    perform(state, owner, &writes).await?;
    for write in &writes {
        let mut memory = state.memory();
        memory.children.set(write.object(), None);
        memory.tethered.set(write.object(), None);
    }
    perform_quietly(state, &tether::untie(state, owner).await?).await
}

/// Deletes the cluster-scoped objects of a resource that is gone. Kubernetes collects the others.
pub(super) async fn sweep(state: &State, resource: &ObjectRef) -> kube::Result<()> {
    let writes: Vec<_> = (state.memory().children.of(resource))
        .filter(|(object, _)| object.namespace.is_none())
        .map(|(object, child)| Write::Prune { object: object.clone(), uid: child.uid.clone() })
        .collect();
    perform_quietly(state, &writes).await
}

/// The objects of `owner` that it no longer renders, with their UIDs.
fn stale_children(state: &State, owner: &Owner, desired: &Desired) -> Vec<(ObjectRef, String)> {
    let mut wanted: Vec<_> = desired.objects.iter().map(|object| object.reference()).collect();
    wanted.extend(desired.objects.iter().flat_map(|object| report_keys::secrets_of(object)));
    let memory = state.memory();
    let own = memory
        .children
        .of(&owner.id)
        .filter(|(_, child)| child.owner_uid.as_ref().is_none_or(|uid| uid == owner.uid()));
    own.filter(|(object, _)| !wanted.contains(object))
        .map(|(object, child)| (object.clone(), child.uid.clone()))
        .chain(tether::abandoned(&memory, owner, &wanted))
        .collect()
}
