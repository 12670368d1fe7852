use portwarden_model::{Finding, Host, Severity};

use super::scope::{Scope, Site};
use crate::facts::{BadAddress, Certainty, Flaw, Listener, Named, Origin, Report, Service};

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

fn check(scope: &Scope<'_>, findings: &mut Vec<Finding>) {
    for site in scope.sites() {
        findings.extend(site.container.bad_addresses.iter().map(|bad| malformed(site, bad)));
        let listeners = &site.container.listeners;
        for listener in listeners {
            findings.extend(unbracketed(site, listener));
            findings.extend(foreign_ip(site, listener));
        }
        findings.extend(listeners.iter().find_map(|listener| privileged(site, listener)));
    }
}

fn start(site: Site<'_>, origin: &Origin, certain: bool, fault: &str) -> Finding {
    let Site { pods, container, .. } = site;
    let message = format!("{site} cannot listen on the value of {}: {fault}", origin.setting());
    let finding = Finding::new(RULE, Severity::error_if(certain), message);
    let mut finding = finding.at(origin.object(pods.object), origin.span, "the listen address");
    if origin.holder.is_some() {
        finding = finding.at(pods.object, container.span, "read by this container");
    }
    let steps = &origin.steps;
    finding.notes((steps.len() > 1).then(|| format!("the value comes from {}", steps.join(" → "))))
}

fn malformed(site: Site<'_>, bad: &BadAddress) -> Finding {
    let (fault, help) = match bad.flaw {
        Flaw::Syntax(error) => (error.to_string(), "write HOST:PORT, [IPV6]:PORT or :PORT"),
        Flaw::MissingColon => {
            ("a port alone is no address".to_owned(), "put a colon before the port")
        }
        Flaw::NodeIp => ("the node's IP is not an address of the pod".to_owned(), USE_POD_IP),
    };
    start(site, &bad.origin, bad.certain, &fault).ports(bad.port).help(help)
}

fn unbracketed(site: Site<'_>, listener: &Listener) -> Option<Finding> {
    if !listener.unbracketed_pod_ip {
        return None;
    }
    let Site { world, pods, .. } = site;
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
    let finding = start(site, &listener.origin, certain, fault).port(listener.socket.port);
    Some(finding.note(proof).help("put the variable in brackets, as in [$(POD_IP)]:8080"))
}

/// A pod gets its IP when it starts, so a fixed IP cannot be its own. On the host's network, it must be every node's.
fn foreign_ip(site: Site<'_>, listener: &Listener) -> Option<Finding> {
    let Site { world, pods, .. } = site;
    let Host::Ip(ip) = listener.socket.host else { return None };
    // A node may lack `::1`.
    let is_own_loopback = ip.is_loopback() && (ip.is_ipv4() || !pods.host_network);
    let is_everywhere = ip.is_unspecified() || ip.is_multicast() || is_own_loopback;
    if is_everywhere || listener.certainty < Certainty::Configured {
        return None;
    }
    let fault = if pods.host_network {
        let lacking = world.reports().filter(|report| report.lacks(ip));
        let nodes = Report::nodes(lacking.filter(|report| world.may_run_beside(&pods, *report)))?;
        let shown = listener.public_host().map_or_else(|| "that IP".to_owned(), Host::to_string);
        format!("{shown} is not an address of {nodes}")
    } else {
        (!pods.injected).then(|| "that IP is not an address of the pod".to_owned())?
    };
    let finding = start(site, listener.host_origin(), false, &fault);
    Some(finding.port(listener.socket.port).help(USE_POD_IP))
}

/// Container runtimes open the low ports to everyone, but only in a pod's own network.
fn privileged(site: Site<'_>, listener: &Listener) -> Option<Finding> {
    let Site { pods, container, .. } = site;
    let port = listener.socket.port;
    let dropped = container.unprivileged.as_ref().filter(|_| {
        pods.host_network && port.get() < 1024 && listener.certainty > Certainty::Default
    })?;
    let fault = "a port below 1024 needs NET_BIND_SERVICE on the host's network";
    let finding = start(site, &listener.origin, false, fault).port(port);
    let help = "add that capability, or use a higher port";
    Some(finding.at(pods.object, dropped.span, "dropped here").help(help))
}
