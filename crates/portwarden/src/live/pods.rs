//! Where a live pod is, and which of that node's ports it declares.

use portwarden_engine::REVISION_LABELS;
use portwarden_manifest::{Node, Object};
use portwarden_model::{Port, Protocol};

pub fn node_of(pod: &Object) -> Option<&str> {
    pod.root().get("spec").get("nodeName").as_str().filter(|name| !name.is_empty())
}

pub fn is_on_host_network(pod: &Object) -> bool {
    pod.root().get("spec").get("hostNetwork").as_bool() == Some(true)
}

pub fn may_hold_a_host_port(pod: &Object) -> bool {
    is_on_host_network(pod) || !host_ports(pod).is_empty()
}

/// A port of its node that a pod declares, as the scheduler sees it.
pub struct HostPort<'a> {
    pub container: &'a str,
    pub port: Port,
    pub protocol: Protocol,
    /// `None` for every address.
    pub address: Option<&'a str>,
}

impl HostPort<'_> {
    pub fn collides_with(&self, other: &HostPort<'_>) -> bool {
        (self.port, self.protocol) == (other.port, other.protocol)
            && self.address.zip(other.address).is_none_or(|(a, b)| a == b)
    }
}

/// The API server has filled in `hostPort` for a pod on the host network.
pub fn host_ports(pod: &Object) -> Vec<HostPort<'_>> {
    let spec = pod.root().get("spec");
    let is_sidecar =
        |container: &Node<'_>| container.get("restartPolicy").as_str() == Some("Always");
    let containers =
        spec.get("initContainers").items().filter(is_sidecar).chain(spec.get("containers").items());
    let mut declared = Vec::new();
    for container in containers {
        declared.extend(container.get("ports").items().filter_map(|port| {
            let [protocol, address] = ["protocol", "hostIP"].map(|field| port.get(field).as_str());
            Some(HostPort {
                container: container.get("name").as_str()?,
                port: Port::new(port.get("hostPort").as_i64()?)?,
                protocol: protocol.and_then(Protocol::from_name).unwrap_or_default(),
                address: address.filter(|address| !matches!(*address, "" | "0.0.0.0")),
            })
        }));
    }
    declared
}

/// Whether an object makes pods, or Jobs.
pub fn has_template(object: &Object) -> bool {
    ["template", "jobTemplate"].iter().any(|field| object.root().get("spec").get(field).exists())
}

/// Whether a controller made a pod from its template.
pub fn has_revision(pod: &Object) -> bool {
    REVISION_LABELS.iter().any(|label| pod.root().get("metadata").get("labels").get(label).exists())
}
