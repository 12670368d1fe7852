//! NodeReports.

use portwarden_manifest::Node;
use portwarden_model::{Host, Port, Protocol, Socket};

use crate::facts::Report;

pub(super) fn read(root: Node<'_>) -> Report {
    let (status, own_ports) = (root.get("status"), root.get("spec").get("agentPorts"));
    let is_the_agents = |socket: &Socket| {
        socket.protocol == Protocol::Tcp
            && own_ports.items().any(|port| port.as_i64() == Some(socket.port.into()))
    };
    let sockets = status.get("sockets").items().filter_map(socket);
    let addresses =
        status.get("interfaces").items().flat_map(|interface| interface.get("addresses").items());
    let mut addresses: Vec<_> = addresses.filter_map(|ip| ip.as_str()?.parse().ok()).collect();
    // Pods' interfaces come and go with one address, which must not look like a change.
    addresses.sort_unstable();
    addresses.dedup();
    Report { sockets: sockets.filter(|socket| !is_the_agents(socket)).collect(), addresses }
}

/// `/proc` does not say whether `::` is for IPv6 alone. By default it is not.
fn socket(node: Node<'_>) -> Option<Socket> {
    Some(Socket {
        host: Host::Ip(node.get("address").as_str()?.parse().ok()?),
        port: Port::new(node.get("port").as_i64()?)?,
        protocol: Protocol::from_name(node.get("protocol").as_str()?)?,
    })
}
