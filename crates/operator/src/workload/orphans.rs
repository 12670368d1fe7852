//! The host ports of pods whose StatefulSet is being made anew.
//!
//! The inventory knows a pod through its controller, so meanwhile it misses them. The operator that deleted the
//! StatefulSet knows to wait for the next one, but its successor has only the pods to go by.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Pod, PodSpec};
use kube::ResourceExt;
use portwarden_model::{Collision, Host, ObjectRef, Port, Protocol, Socket};
use portwarden_workload::RenderedObject;
use serde::Deserialize;

use super::{memory::Memory, refusal::Refusal};
use crate::{inventory::Inventory, kinds, watch::Key};

/// If the pods go instead, nothing wakes those whom they held up.
const RECHECK: Duration = Duration::from_secs(3);

pub(super) fn is_of_a_set(pod: &Pod) -> bool {
    pod.labels().contains_key("statefulset.kubernetes.io/pod-name")
}

/// Refuses `objects` that want the port of such a pod, unless it is to be `removed`.
/// Where it may run is not known, so any node counts.
///
/// `audience` is the one namespace whose names may be told, if there is such a limit.
pub(super) fn refusal(
    memory: &Memory,
    inventory: &Inventory,
    objects: &[&RenderedObject],
    removed: &[ObjectRef],
    audience: Option<&str>,
) -> Option<Refusal> {
    let templates = objects.iter().filter_map(|object| object.json.pointer("/spec/template/spec"));
    let specs: Vec<_> = templates.filter_map(|spec| PodSpec::deserialize(spec).ok()).collect();
    let wanted: Vec<_> = specs.iter().flat_map(host_ports).collect();
    let is_wanted = |held: &&Socket| wanted.iter().any(|it| it.collision(held) != Collision::Never);
    let is_own = |workload: &Key| {
        let mut own = objects.iter().map(|object| object.reference());
        own.any(|it| kinds::is_controller(&it.kind) && it == workload.reference(&it.kind))
    };
    let mut pods = memory.pods.all().filter(|(_, (_, pod))| pod.is_of_a_set);
    let (port, set) = pods.find_map(|(key, (workload, pod))| {
        let port = pod.host_ports.iter().find(is_wanted)?.port;
        let set = workload.reference("StatefulSet");
        let stays = !is_own(workload) && !removed.contains(&key.reference("Pod"));
        (stays && inventory.known(&set).is_none()).then_some((port, set))
    })?;
    let holder = if audience.is_none() || audience == set.namespace.as_deref() {
        set.to_string()
    } else {
        "a StatefulSet in another namespace".to_owned()
    };
    let message = format!("host port {port} is held by a pod of {holder}, which is missing");
    Some(Refusal { recheck: Some(RECHECK), ..Refusal::new("HostPortConflict", message) })
}

/// What the scheduler sets aside for a pod.
pub(super) fn host_ports(pod: &PodSpec) -> impl Iterator<Item = Socket> {
    let init = pod.init_containers.iter().flatten();
    let sidecars = init.filter(|it| it.restart_policy.as_deref() == Some("Always"));
    let ports = pod.containers.iter().chain(sidecars).flat_map(|it| it.ports.iter().flatten());
    ports.filter_map(|port| {
        let implied = (pod.host_network == Some(true)).then_some(port.container_port);
        Some(Socket {
            host: port.host_ip.as_deref().and_then(|it| it.parse().ok()).unwrap_or(Host::Any),
            port: Port::new(port.host_port.or(implied)?)?,
            protocol: port.protocol.as_deref().and_then(Protocol::from_name).unwrap_or_default(),
        })
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn sockets(pod: Value) -> Vec<Socket> {
        host_ports(&serde_json::from_value(pod).unwrap()).collect()
    }

    fn container(port: &Value) -> Value {
        json!({"name": "a", "ports": [port]})
    }

    #[test]
    fn another_protocol_or_address_is_another_port() {
        let socket = |protocol, address| {
            let port = json!({"containerPort": 1, "hostPort": 53, "protocol": protocol, "hostIP": address});
            sockets(json!({"containers": [container(&port)]})).remove(0)
        };
        let held = socket("UDP", "10.0.0.1");
        let others = [socket("UDP", ""), socket("TCP", "10.0.0.1"), socket("UDP", "10.0.0.2")];
        assert_eq!(others.map(|it| it.collision(&held) != Collision::Never), [true, false, false]);
    }

    #[test]
    fn of_init_containers_only_a_sidecar_holds_its_port() {
        let [plain, mut sidecar] = [1, 2].map(|port| container(&json!({"containerPort": port})));
        sidecar["restartPolicy"] = json!("Always");
        let pod =
            json!({"hostNetwork": true, "initContainers": [plain, sidecar], "containers": []});
        assert!(sockets(pod).iter().map(|it| it.port).eq(Port::new(2)));
    }
}
