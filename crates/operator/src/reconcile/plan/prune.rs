//! Finds the objects that a resource no longer renders.

use portwarden_model::ObjectRef;
use portwarden_plan::{Action, Owner, Progress, Watched, Write, is_controller};
use portwarden_product::Lowered;
use portwarden_workload::RenderedObject;

use super::{pod_ownership, report_keys};

/// The deletion of each object of `owner` that is not among `objects`.
pub(super) fn stale(watched: &Watched, owner: &Owner, objects: &[&RenderedObject]) -> Vec<Write> {
    let mut wanted: Vec<_> = objects.iter().map(|object| object.reference()).collect();
    wanted.extend(objects.iter().flat_map(|object| report_keys::secrets_of(object)));
    (watched.children.of(&owner.id))
        .filter(|(_, child)| child.owner_uid.as_ref().is_none_or(|uid| uid == owner.uid()))
        .filter(|(object, _)| !wanted.contains(object))
        .map(|(object, child)| (object, &child.uid))
        .chain(pod_ownership::abandoned(watched, owner, &wanted))
        .map(|(object, uid)| Write::to_uid(object, uid, Action::Delete))
        .collect()
}

/// Those deletions that need not wait until the old pods are gone.
pub(super) fn due(
    watched: &Watched,
    owner: &Owner,
    applied: &Lowered,
    making_way: &[ObjectRef],
    progress: &Progress,
) -> Vec<Write> {
    let mut objects = applied.all_objects();
    objects.retain(|object| !making_way.contains(&object.reference()));
    let holds_host_ports = applied.units.iter().any(|unit| unit.rendered.holds_host_ports);
    let mut deletions = stale(watched, owner, &objects);
    deletions.retain(|deletion| match deletion.object.kind.as_str() {
        _ if progress.is_complete() => true,
        "Secret" | "ServiceAccount" | "Role" | "RoleBinding" | "ClusterRole"
        | "ClusterRoleBinding" => false,
        // After a change of mode the old pods serve on, unless the new ones need their ports.
        kind if is_controller(kind) || kind == "Pod" => holds_host_ports,
        _ => true,
    });
    deletions
}
