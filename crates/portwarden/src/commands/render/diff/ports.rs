//! Which ports a change opens, closes and moves.

use std::collections::HashMap;

use portwarden_check::{Facts, Listening};
use portwarden_manifest::{Node, Object};
use portwarden_model::ObjectRef;

/// One port of a workload or a Service.
#[derive(Clone, PartialEq)]
pub struct Port {
    /// Empty for a Service's.
    container: String,
    name: Option<String>,
    /// All that can move, in words.
    address: String,
}

pub struct Move {
    pub text: String,
    /// The port neither opens nor closes.
    pub has_successor: bool,
}

impl Port {
    fn that(&self, happens: &str, has_successor: bool) -> Move {
        let text = match (&self.name, self.container.as_str()) {
            (Some(name), _) => format!("port {name} {happens}"),
            (None, "") => format!("its port {happens}"),
            (None, container) => format!("a port of container {container} {happens}"),
        };
        Move { text, has_successor }
    }
}

pub struct Ports(HashMap<ObjectRef, Vec<Port>>);

impl Ports {
    pub fn of(objects: &[Object], facts: &Facts) -> Self {
        let mut all = HashMap::<_, Vec<_>>::new();
        for listening in facts.listening() {
            all.entry(listening.object.clone()).or_default().push(of_pod(&listening));
        }
        for service in
            objects.iter().filter(|object| (object.group(), object.kind()) == ("", "Service"))
        {
            all.insert(service.reference().clone(), of_service(service.root().get("spec")));
        }
        Self(all)
    }

    pub fn moves_to(&self, after: &Self, object: &ObjectRef) -> Vec<Move> {
        let [old, new] =
            [self, after].map(|ports| ports.0.get(object).map_or(&[][..], Vec::as_slice));
        let only_in = |these: &[Port], others: &[Port]| -> Vec<Port> {
            // Two ports that swap their addresses both move; one that is only renamed does not.
            let is_renamed = |port: &Port, other: &Port| {
                others.iter().all(|own| own.name != port.name)
                    && these.iter().all(|own| own.name != other.name)
            };
            let stays = |port: &Port| {
                others.iter().any(|other| {
                    other.address == port.address
                        && (other.name == port.name || is_renamed(port, other))
                })
            };
            these.iter().filter(|port| !stays(port)).cloned().collect()
        };
        let (mut opened, mut moves) = (only_in(new, old), Vec::new());
        for port in only_in(old, new) {
            let is_successor =
                |new: &Port| (&new.container, &new.name) == (&port.container, &port.name);
            let old = &port.address;
            moves.push(
                match opened.iter().position(is_successor).map(|at| opened.remove(at).address) {
                    Some(new) => port.that(&format!("moves from {old} to {new}"), true),
                    None => port.that(&format!("closes at {old}"), false),
                },
            );
        }
        moves.extend(
            opened.iter().map(|port| port.that(&format!("opens at {}", port.address), false)),
        );
        moves
    }
}

fn of_pod(listening: &Listening<'_>) -> Port {
    let Listening { port, protocol, .. } = listening;
    let host = listening.host.filter(|host| !host.is_wildcard());
    let host = host.map(|host| format!("{host}:")).unwrap_or_default();
    let on_node = match listening.host_port {
        Some(same) if same == *port => " on the node".to_owned(),
        Some(other) => format!(" with host port {other}"),
        None => String::new(),
    };
    Port {
        container: listening.container.to_owned(),
        name: listening.name.map(str::to_owned),
        address: format!("{host}{port}/{protocol}{on_node}"),
    }
}

fn of_service(spec: Node<'_>) -> Vec<Port> {
    let allocates = match spec.get("type").as_str() {
        Some("LoadBalancer") => spec.get("allocateLoadBalancerNodePorts").as_bool() != Some(false),
        other => other == Some("NodePort"),
    };
    let health_check = spec.get("healthCheckNodePort").as_i64().filter(|number| *number != 0);
    let health_check = health_check.map(|number| Port {
        container: String::new(),
        name: Some("healthCheckNodePort".to_owned()),
        address: format!("{number}/TCP"),
    });
    spec.get("ports")
        .items()
        .map(|port| of_service_port(port, allocates))
        .chain(health_check)
        .collect()
}

fn of_service_port(port: Node<'_>, allocates: bool) -> Port {
    let field = |name| port.get(name).as_text().filter(|text| !matches!(&**text, "" | "0"));
    let number = field("port").unwrap_or_default();
    let target = field("targetPort").filter(|target| *target != number);
    let target = target.map(|target| format!(" (target {target})")).unwrap_or_default();
    let node_port = match field("nodePort") {
        Some(node_port) => format!(" with node port {node_port}"),
        None if allocates => " with a new node port".to_owned(),
        None => String::new(),
    };
    let protocol = field("protocol").unwrap_or("TCP".into());
    let address = format!("{number}/{protocol}{target}{node_port}");
    Port { container: String::new(), name: field("name").map(Into::into), address }
}
