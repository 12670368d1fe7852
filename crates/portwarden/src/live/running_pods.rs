//! Pods that count only for the host ports that they hold, as their workload's template stands for the rest.

use std::collections::{HashMap, HashSet};

use portwarden_check::Facts;
use portwarden_manifest::Object;
use portwarden_model::ObjectRef;

use super::controller::Version;
use super::owner::{controller_of, workload_of};
use super::pods::{has_revision, has_template, may_hold_a_host_port};

/// Takes out the pods with host ports whose workload is among `objects`, or has orphaned them.
pub fn set_aside(objects: &mut Vec<Object>) -> Vec<Object> {
    let makes_pods = |object: &&Object| object.kind() != "Workload" && has_template(object);
    let workloads: HashSet<_> =
        objects.iter().filter(makes_pods).map(Object::reference).cloned().collect();
    let is_orphan = |pod: &Object| controller_of(pod).is_none() && has_revision(pod);
    let is_set_aside = |object: &mut Object| {
        object.kind() == "Pod"
            && may_hold_a_host_port(object)
            && (workloads.contains(&workload_of(object)) || is_orphan(object))
    };
    objects.extract_if(.., is_set_aside).collect()
}

/// The pods that outlast a change: those that lag behind their template `before` it, and those that it does not restart.
pub fn staying<'a>(
    pods: &'a [Object],
    before: &Facts,
    changed: &[Object],
    removed: &[ObjectRef],
) -> Vec<&'a Object> {
    let stale: HashSet<_> = before.stale_pods().into_iter().collect();
    let changed: HashMap<_, _> =
        changed.iter().map(|object| (object.reference(), object)).collect();
    let stays = |pod: &&Object| {
        let (name, workload) = (pod.reference(), workload_of(pod));
        let is_spared = Version::of(&workload, &changed).is_some_and(|new| new.spares(&name.name));
        (is_spared || stale.contains(name))
            && !removed.contains(&workload)
            && !changed.contains_key(name)
    };
    pods.iter().filter(stays).collect()
}
