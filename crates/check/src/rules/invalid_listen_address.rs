use portwarden_model::{Finding, Host, Severity};

use super::Scope;
use crate::facts::{BadAddress, Certainty, Container, Flaw, Listener, Named, Origin, Pods, Report};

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

fn check(scope: &Scope<'_, '_>, findings: &mut Vec<Finding>) {
    for pods in scope.pods() {
        for container in pods.running() {
            findings
                .extend(container.bad_addresses.iter().map(|bad| malformed(pods, container, bad)));
            findings.extend(
                container.listeners.iter().filter_map(|it| unbracketed(scope, pods, container, it)),
            );
            findings
                .extend(container.listeners.iter().filter_map(|it| foreign(pods, container, it)));
            findings.extend(
                container.listeners.iter().filter_map(|it| lacking(scope, pods, container, it)),
            );
            findings
                .extend(container.listeners.iter().find_map(|it| privileged(pods, container, it)));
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
    let mut finding = Finding::new(RULE, Severity::error_if(certain), message).at(
        origin.object(pods.object),
        origin.span,
        "the listen address",
    );
    if origin.holder.is_some() {
        finding = finding.at(pods.object, container.span, "read by this container");
    }
    if origin.steps.len() > 1 {
        finding = finding.note(format!("the value comes from {}", origin.steps.join(" → ")));
    }
    finding
}

fn malformed(pods: Named<'_, Pods>, container: &Container, bad: &BadAddress) -> Finding {
    let (fault, help) = match bad.flaw {
        Flaw::Syntax(error) => (error.to_string(), "write HOST:PORT, [IPV6]:PORT or :PORT"),
        Flaw::MissingColon => {
            ("a port alone is no address".to_owned(), "put a colon before the port")
        }
        Flaw::NodeIp => (
            "the node's IP is not an address of the pod".to_owned(),
            "use status.podIP, or every address",
        ),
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
    let nodes = world.has_ipv6_nodes().then(|| world.eligible(&pods)).flatten();
    let node = nodes.as_ref().and_then(|nodes| world.machines(nodes).find(|node| node.ipv6));
    let service = || {
        world
            .services_of(pods)
            .into_iter()
            .find(|it| it.ipv6.as_ref().is_some_and(|only| only.value))
    };
    let proof =
        node.map(|node| format!("the pods of {node} have IPv6 addresses")).or_else(|| {
            Some(format!("{} is IPv6 only", service().filter(|_| world.node_table().is_none())?))
        })?;
    let certain = node.is_some() && listener.is_certain();
    let finding =
        start(pods, container, &listener.origin, certain, "an IPv6 address needs brackets");
    Some(
        finding
            .port(listener.socket.port)
            .note(proof)
            .help("put the variable in brackets, as in [$(POD_IP)]:8080"),
    )
}

/// A pod's IP is allotted when it starts, so a fixed one is somebody else's.
fn foreign(pods: Named<'_, Pods>, container: &Container, listener: &Listener) -> Option<Finding> {
    let Host::Ip(ip) = listener.socket.host else { return None };
    let is_foreign = !ip.is_loopback()
        && !ip.is_unspecified()
        && !ip.is_multicast()
        && !pods.host_network
        && !pods.injected;
    (is_foreign && listener.certainty >= Certainty::Configured).then(|| {
        let finding = start(
            pods,
            container,
            listener.host_origin(),
            false,
            "that IP is not an address of the pod",
        );
        finding.port(listener.socket.port).help("use status.podIP, or every address")
    })
}

/// On the host's network, a fixed IP must be one of every node's.
fn lacking<'a>(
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
    let reports =
        scope.world.reports().filter(|it| it.lacks(ip) && scope.world.may_run_beside(&pods, *it));
    let nodes = Report::nodes(reports)?;
    let shown = listener.public_host().map_or_else(|| "that IP".to_owned(), Host::to_string);
    let fault = format!("{shown} is not an address of {nodes}");
    let finding = start(pods, container, listener.host_origin(), false, &fault);
    Some(finding.port(listener.socket.port).help("use status.podIP, or every address"))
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
    let finding = start(
        pods,
        container,
        &listener.origin,
        false,
        "a port below 1024 needs NET_BIND_SERVICE on the host's network",
    );
    Some(
        finding
            .port(port)
            .at(pods.object, dropped.span, "dropped here")
            .help("add that capability, or use a higher port"),
    )
}
