use portwarden_model::{Finding, Host, Severity};

use super::Scope;
use crate::facts::{
    BadAddress, Certainty, Container, Flaw, Listener, Named, Origin, Pods, Report, Service,
};

rule! {
    /// The program cannot parse or bind its listen address.
    ///
    /// It exits at start. Causes: a port above 65535, IPv6 without brackets, an address that the pod lacks, or a port below
    /// 1024 under `hostNetwork` without `NET_BIND_SERVICE`.
    ///
    /// **Error** if the setting is certain and no program accepts the value. **Warning** if inferred, or if the node agent
    /// does not find the address.
    ///
    /// ```yaml
    /// args: ["--cluster.listen-address=$(POD_IP):9094"]
    /// ```
    ///
    /// With IPv6 pods, write `[$(POD_IP)]:9094`.
    InvalidListenAddress, check
}

const USE_POD_IP: &str = "use status.podIP, or every address";

fn check(scope: &Scope<'_, '_>, findings: &mut Vec<Finding>) {
    for pods in scope.pods() {
        for container in pods.running() {
            let (bad, listeners) = (container.bad_addresses.iter(), container.listeners.iter());
            findings.extend(bad.map(|bad| malformed(pods, container, bad)));
            for listener in listeners.clone() {
                findings.extend(unbracketed(scope, pods, container, listener));
                findings.extend(not_the_pods_ip(pods, container, listener));
                findings.extend(not_the_nodes_ip(scope, pods, container, listener));
            }
            findings.extend(
                listeners.filter_map(|listener| privileged(pods, container, listener)).take(1),
            );
        }
    }
}

fn start(
    pods: Named<'_, Pods>,
    container: &Container,
    origin: &Origin,
    certain: bool,
    fault: &str,
) -> Finding {
    let message = format!(
        "container {} of {pods} cannot listen on the value of {}: {fault}",
        container.name,
        origin.setting()
    );
    let finding = Finding::new(RULE, Severity::error_if(certain), message);
    let mut finding = finding.at(origin.object(pods.object), origin.span, "the listen address");
    if origin.holder.is_some() {
        finding = finding.at(pods.object, container.span, "read by this container");
    }
    let steps = &origin.steps;
    finding.notes((steps.len() > 1).then(|| format!("the value comes from {}", steps.join(" → "))))
}

fn malformed(pods: Named<'_, Pods>, container: &Container, bad: &BadAddress) -> Finding {
    let (fault, help) = match bad.flaw {
        Flaw::Syntax(error) => (error.to_string(), "write HOST:PORT, [IPV6]:PORT or :PORT"),
        Flaw::MissingColon => {
            ("a port alone is no address".to_owned(), "put a colon before the port")
        }
        Flaw::NodeIp => ("the node's IP is not an address of the pod".to_owned(), USE_POD_IP),
    };
    start(pods, container, &bad.origin, bad.certain, &fault).ports(bad.port).help(help)
}

fn unbracketed<'a>(
    scope: &Scope<'_, 'a>,
    pods: Named<'a, Pods>,
    container: &Container,
    listener: &Listener,
) -> Option<Finding> {
    if !listener.unbracketed_pod_ip {
        return None;
    }
    let world = scope.world;
    let node = world.ipv6_node_for(&pods);
    let proof = if let Some(node) = node {
        format!("the pods of {node} have IPv6 addresses")
    } else {
        let is_ipv6_only =
            |service: &Named<'_, Service>| service.ipv6.as_ref().is_some_and(|only| only.value);
        let service = world.services_of(pods).into_iter().find(is_ipv6_only);
        format!("{} is IPv6 only", service.filter(|_| world.node_table().is_none())?)
    };
    let certain = node.is_some() && listener.is_certain();
    let fault = "an IPv6 address needs brackets";
    let finding =
        start(pods, container, &listener.origin, certain, fault).port(listener.socket.port);
    Some(finding.note(proof).help("put the variable in brackets, as in [$(POD_IP)]:8080"))
}

/// A pod gets its IP when it starts, so a fixed IP cannot be its own.
fn not_the_pods_ip(
    pods: Named<'_, Pods>,
    container: &Container,
    listener: &Listener,
) -> Option<Finding> {
    let Host::Ip(ip) = listener.socket.host else { return None };
    let is_foreign = !(ip.is_loopback() || ip.is_unspecified() || ip.is_multicast());
    let has_one_interface = !pods.host_network && !pods.injected;
    (is_foreign && has_one_interface && listener.certainty >= Certainty::Configured).then(|| {
        let fault = "that IP is not an address of the pod";
        let finding = start(pods, container, listener.host_origin(), false, fault);
        finding.port(listener.socket.port).help(USE_POD_IP)
    })
}

/// On the host's network, a fixed IP must be one of every node's.
fn not_the_nodes_ip<'a>(
    scope: &Scope<'_, 'a>,
    pods: Named<'a, Pods>,
    container: &Container,
    listener: &Listener,
) -> Option<Finding> {
    let Host::Ip(ip) = listener.socket.host else { return None };
    let is_everywhere =
        ip.is_unspecified() || ip.is_multicast() || (ip.is_ipv4() && ip.is_loopback());
    if is_everywhere || !pods.host_network || listener.certainty < Certainty::Configured {
        return None;
    }
    let reports = scope
        .world
        .reports()
        .filter(|report| report.lacks(ip) && scope.world.may_run_beside(&pods, *report));
    let nodes = Report::nodes(reports)?;
    let shown = listener.public_host().map_or_else(|| "that IP".to_owned(), Host::to_string);
    let fault = format!("{shown} is not an address of {nodes}");
    let finding = start(pods, container, listener.host_origin(), false, &fault);
    Some(finding.port(listener.socket.port).help(USE_POD_IP))
}

/// Container runtimes open the low ports to everyone, but only in a pod's own network.
fn privileged(
    pods: Named<'_, Pods>,
    container: &Container,
    listener: &Listener,
) -> Option<Finding> {
    let port = listener.socket.port;
    let dropped = container.unprivileged.as_ref().filter(|_| {
        pods.host_network && port.get() < 1024 && listener.certainty > Certainty::Default
    })?;
    let fault = "a port below 1024 needs NET_BIND_SERVICE on the host's network";
    let finding = start(pods, container, &listener.origin, false, fault).port(port);
    let help = "add that capability, or use a higher port";
    Some(finding.at(pods.object, dropped.span, "dropped here").help(help))
}
