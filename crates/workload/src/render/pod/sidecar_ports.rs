//! Declares a native sidecar's ports where Kubernetes looks for them.
//!
//! The kubelet maps no `hostPort` of a sidecar. Before 1.33 a Service finds no port name there, and before 1.33.6
//! the scheduler counts none of its ports. A pod has one network, so a port that a regular container declares
//! leads to the sidecar just as well.

use k8s_openapi::{
    api::core::v1::{Container, ContainerPort, PodSpec},
    apimachinery::pkg::util::intstr::IntOrString,
};

use crate::render::{Resolved, container::POD_FIELD, object::Origins};

/// Moves the ports that are on the node or behind a Service. One that conflicts in every container stays, and the rules report it.
pub(super) fn move_to_containers(listeners: &[Resolved], pod: &mut PodSpec, origins: &mut Origins) {
    for sidecar in pod.init_containers.iter_mut().flatten() {
        for listener in listeners {
            let Some(port) = needed_elsewhere(sidecar, listener) else { continue };
            let mut containers = pod.containers.iter_mut().enumerate();
            let Some((index, container)) =
                containers.find(|(_, container)| can_declare(container, &port))
            else {
                continue;
            };
            sidecar.ports.get_or_insert_default().retain(|own| own.name != port.name);
            sidecar.ports.take_if(|ports| ports.is_empty());
            dial_by_number(sidecar, &listener.spec.name, port.container_port);

            let ports = container.ports.get_or_insert_default();
            let pointer = format!("{POD_FIELD}/containers/{index}/ports/{}", ports.len());
            listener.add_port_origins(origins, &pointer);
            ports.push(port);
        }
    }
}

fn needed_elsewhere(sidecar: &Container, listener: &Resolved) -> Option<ContainerPort> {
    let spec = &listener.spec;
    let mut ports = sidecar.ports.iter().flatten();
    let port = ports.find(|port| port.name.as_ref() == Some(&spec.name))?;
    let is_needed = port.host_port.is_some() || spec.service.is_some() || spec.external.is_some();
    (is_needed && spec.container.as_ref() == Some(&sidecar.name)).then(|| port.clone())
}

/// A container has each name once, and each number once for each protocol.
fn can_declare(container: &Container, port: &ContainerPort) -> bool {
    let key = |port: &ContainerPort| {
        (port.container_port, port.protocol.clone().unwrap_or_else(|| "TCP".to_owned()))
    };
    container.ports.iter().flatten().all(|own| own.name != port.name && key(own) != key(port))
}

/// The kubelet looks the port name of a probe or a hook up in that container alone.
fn dial_by_number(sidecar: &mut Container, name: &str, number: i32) {
    let probes =
        [&mut sidecar.startup_probe, &mut sidecar.readiness_probe, &mut sidecar.liveness_probe];
    let probes =
        probes.into_iter().flatten().map(|probe| (&mut probe.http_get, &mut probe.tcp_socket));
    let hooks =
        sidecar.lifecycle.iter_mut().flat_map(|hooks| [&mut hooks.post_start, &mut hooks.pre_stop]);
    let hooks = hooks.flatten().map(|hook| (&mut hook.http_get, &mut hook.tcp_socket));
    for (http, tcp) in probes.chain(hooks) {
        let ports = http
            .iter_mut()
            .map(|get| &mut get.port)
            .chain(tcp.iter_mut().map(|dial| &mut dial.port));
        for port in ports {
            if matches!(port, IntOrString::String(dialled) if dialled == name) {
                *port = IntOrString::Int(number);
            }
        }
    }
}
