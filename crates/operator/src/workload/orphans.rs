//! The host ports of pods whose StatefulSet is being made anew.
//!
//! The inventory knows a pod through its controller, so meanwhile it misses them. The operator that deleted the
//! StatefulSet knows to wait for the next one, but its successor has only the pods to go by.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Pod, PodSpec};
use kube::ResourceExt;
use portwarden_workload::RenderedObject;
use serde::Deserialize;

use super::{memory::Memory, refusal::Refusal};
use crate::{inventory::Inventory, kinds, watch::Key};

/// If the pods go instead, nothing wakes those whom they held up.
const RECHECK: Duration = Duration::from_secs(3);

/// The host ports of a StatefulSet's pod; none of any other.
pub(super) fn ports_of(pod: &Pod) -> Vec<i32> {
    let is_of_a_set = pod.labels().contains_key("statefulset.kubernetes.io/pod-name");
    pod.spec.iter().filter(|_| is_of_a_set).flat_map(host_ports).collect()
}

/// Refuses `objects` that want the port of such a pod. Where it may run is not known, so any node counts.
pub(super) fn refusal(
    memory: &Memory,
    inventory: &Inventory,
    objects: &[&RenderedObject],
) -> Option<Refusal> {
    let templates = objects.iter().filter_map(|object| object.json.pointer("/spec/template/spec"));
    let specs: Vec<_> = templates.filter_map(|spec| PodSpec::deserialize(spec).ok()).collect();
    let wanted: Vec<_> = specs.iter().flat_map(host_ports).collect();
    let is_own = |workload: &Key| {
        let mut own = objects.iter().map(|object| object.reference());
        own.any(|it| kinds::is_controller(&it.kind) && it == workload.reference(&it.kind))
    };
    let port = memory.pods.all().find_map(|(workload, pod)| {
        let port = pod.host_ports.iter().find(|port| wanted.contains(port))?;
        (inventory.known(&workload.reference("StatefulSet")).is_none() && !is_own(workload))
            .then_some(port)
    })?;
    let message = format!("host port {port} is held by a pod whose StatefulSet is missing");
    Some(Refusal { recheck: Some(RECHECK), ..Refusal::new("HostPortConflict", message) })
}

fn host_ports(pod: &PodSpec) -> impl Iterator<Item = i32> {
    let containers = pod.containers.iter().chain(pod.init_containers.iter().flatten());
    containers.flat_map(|container| container.ports.iter().flatten()).filter_map(|port| {
        port.host_port.or((pod.host_network == Some(true)).then_some(port.container_port))
    })
}
