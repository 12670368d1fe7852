use std::{collections::HashSet, fmt::Display};

use portwarden_model::{
    Finding, ObjectRef, Severity, Span,
    dns::{is_label, is_port_name},
};

use super::Scope;
use crate::{
    UnknownReason,
    facts::{At, Container, Declared, Pods, PortRef, ProbeKind, Service, Stage},
};

rule! {
    /// The API server would refuse a port's number, name or protocol.
    ///
    /// **Error**, unless:
    ///
    /// - numbers are unquoted, from 1 to 65535, and protocols `TCP`, `UDP` or `SCTP`;
    /// - container port names are unique, with at most 15 lower-case letters (one at least), digits and single hyphens;
    /// - host ports are unique, and equal `containerPort` under `hostNetwork`;
    /// - a Service's ports are unique, and named if several;
    /// - `nodePort` and `healthCheckNodePort` suit the Service's type and traffic policy.
    ///
    /// ```yaml
    /// ports: [{name: failure-detector, containerPort: 57800}]
    /// ```
    InvalidPort, check
}

fn check(scope: &Scope<'_, '_>, findings: &mut Vec<Finding>) {
    for entry in scope.entries() {
        let mut refusals = Refusals { object: &entry.object, findings };
        if let Some(pods) = entry.pods() {
            refusals.pods(&pods);
        } else if let Some(service) = entry.service() {
            refusals.service(&service);
        }
        for opened in
            entry.policy().into_iter().flat_map(|policy| policy.fact).flat_map(|rule| &rule.ports)
        {
            refusals.number_or_name("port", &opened.port);
            if let Some(end) = opened.end.filter(|end| {
                opened.port.value != PortRef::Unknown
                    && opened.port.number().is_none_or(|first| !(first..=65535).contains(end))
            }) {
                refusals.add(
                    opened.port.span,
                    [Some(end), opened.port.number()],
                    "endPort does not end a range that starts at port",
                    "give `port` a number, and `endPort` one that is no lower",
                );
            }
        }
    }
}

const PORT_NAME_HELP: &str =
    "use at most 15 lower-case letters, digits and single hyphens, with at least one letter";

struct Refusals<'a> {
    object: &'a ObjectRef,
    findings: &'a mut Vec<Finding>,
}

impl Refusals<'_> {
    fn add(
        &mut self,
        span: Option<Span>,
        ports: impl IntoIterator<Item = Option<i64>>,
        fault: impl Display,
        help: &str,
    ) {
        let message = format!(
            "the API server would refuse {} {}: {fault}",
            self.object.kind, self.object.name
        );
        let finding =
            Finding::new(RULE, Severity::Error, message).ports(ports.into_iter().flatten());
        self.findings.push(finding.at(self.object, span, "refused").help(help));
    }

    fn number(&mut self, field: &str, port: &At<PortRef>) {
        match &port.value {
            PortRef::Number(number) if port.port().is_none() => {
                self.add(
                    port.span,
                    [Some(*number)],
                    format_args!("{field} {number} is not between 1 and 65535"),
                    "use a port in that range, or leave the entry out",
                );
            }
            PortRef::Name(text) => self.add(
                port.span,
                [text.parse().ok()],
                format_args!("{field} {text:?} is a string"),
                "write a number, without quotes",
            ),
            _ => {}
        }
    }

    fn required(&mut self, field: &str, port: &At<PortRef>) {
        if port.value == PortRef::Absent {
            self.add(
                port.span,
                [Some(0)],
                format_args!("{field} is missing"),
                "give it a number, or leave the entry out",
            );
        }
        self.number(field, port);
    }

    fn optional(&mut self, field: &str, port: &At<PortRef>) {
        if port.number() != Some(0) {
            self.number(field, port);
        }
    }

    fn number_or_name(&mut self, field: &str, port: &At<PortRef>) {
        match port.name() {
            Some(name) if name.parse::<i64>().is_err() => {
                if !is_port_name(name) {
                    self.add(
                        port.span,
                        [],
                        format_args!("{field} {name:?} is no valid port name"),
                        PORT_NAME_HELP,
                    );
                }
            }
            _ => self.number(field, port),
        }
    }

    fn protocol(&mut self, protocol: Option<&At<String>>, port: &At<PortRef>) {
        if let Some(At { value, span }) = protocol {
            self.add(
                *span,
                [port.number()],
                format_args!("{value:?} is no protocol"),
                "write TCP, UDP or SCTP, in capitals",
            );
        }
    }

    fn pods(&mut self, pods: &Pods) {
        for container in &pods.containers {
            self.container(container, pods.host_network);
        }
        // Init containers, sidecars among them, are each validated alone.
        let (main, init): (Vec<_>, Vec<_>) = pods
            .containers
            .iter()
            .filter(|it| it.declared.iter().any(|it| it.on_host(pods.host_network).is_some()))
            .partition(|it| it.stage == Stage::Main);
        for group in init.chunks(1).chain([&main[..]]) {
            let mut taken = HashSet::new();
            for declared in group.iter().flat_map(|container| &container.declared) {
                if let Some((port, span)) =
                    declared.on_host(pods.host_network).filter(|(port, _)| {
                        !taken.insert((
                            *port,
                            declared.protocol,
                            &declared.host_ip,
                            declared.has_host_ip,
                        ))
                    })
                {
                    self.add(
                        span,
                        [Some(port.into())],
                        format_args!("its pods ask for host port {port} twice"),
                        "declare each host port once; under hostNetwork every containerPort is one",
                    );
                }
            }
        }
    }

    fn container(&mut self, container: &Container, host_network: bool) {
        for (position, declared) in container.declared.iter().enumerate() {
            let Declared { number, host_port, .. } = declared;
            self.required("containerPort", number);
            self.optional("hostPort", host_port);
            self.protocol(declared.bad_protocol.as_deref(), number);
            if let Some(At { value: name, span }) =
                declared.name.as_ref().filter(|name| UnknownReason::of(&name.value).is_none())
            {
                if !is_port_name(name) {
                    let fault = if name.len() > 15 {
                        "is longer than 15 characters"
                    } else {
                        "is not valid"
                    };
                    self.add(
                        *span,
                        [number.number()],
                        format_args!("the port name {name:?} {fault}"),
                        PORT_NAME_HELP,
                    );
                } else if container
                    .declared
                    .iter()
                    .take(position)
                    .any(|other| other.name() == Some(name))
                {
                    self.add(
                        *span,
                        [number.number()],
                        format_args!(
                            "two ports of container {} are named {name:?}",
                            container.name
                        ),
                        "rename one",
                    );
                }
            }
            if let Some((inner, outer)) =
                number.port().zip(host_port.port()).filter(|(inner, outer)| {
                    host_network && inner != outer && container.stage == Stage::Main
                })
            {
                let fault = format_args!(
                    "under hostNetwork, hostPort {outer} must equal containerPort {inner}"
                );
                self.add(
                    host_port.span,
                    [number.number(), host_port.number()],
                    fault,
                    "give both the port that the program listens on",
                );
            }
        }
        for probe in &container.probes {
            if probe.kind == ProbeKind::Grpc || probe.port.value == PortRef::Absent {
                self.required("the probe's port", &probe.port);
            } else {
                self.number_or_name("the probe's port", &probe.port);
            }
        }
    }

    fn health_check(&mut self, service: &Service, is_whole: bool) {
        let port = &service.health_check_node_port;
        let may_have_one = service.kind == "LoadBalancer" && service.local_traffic;
        if port.name().is_some() {
            self.number("healthCheckNodePort", port);
        } else if is_whole && !may_have_one && port.number().is_some_and(|number| number != 0) {
            self.add(
                port.span,
                [port.number()],
                "only a LoadBalancer with `externalTrafficPolicy: Local` has a healthCheckNodePort",
                "remove it, or set those two fields",
            );
        }
    }

    fn service(&mut self, service: &Service) {
        // Without a selector it may be a patch, whose other fields are elsewhere.
        let is_whole = service.selector.is_some();
        self.health_check(service, is_whole);
        if is_whole && service.ports.is_empty() && !service.headless {
            self.add(
                service.name_span,
                [],
                "it has no ports",
                "add a port, or set `clusterIP: None`",
            );
        }
        for (position, offer) in service.ports.iter().enumerate() {
            let (port, mut earlier) = (&offer.port, service.ports.iter().take(position));
            self.required("port", port);
            if offer.target != *port {
                self.number_or_name("targetPort", &offer.target);
            }
            self.protocol(offer.bad_protocol.as_deref(), port);
            if offer.node_port.name().is_some() {
                self.number("nodePort", &offer.node_port);
            } else if let Some(number) = offer
                .node_port
                .number()
                .filter(|it| *it != 0 && is_whole && service.kind == "ClusterIP")
            {
                self.add(
                    offer.node_port.span,
                    [Some(number)],
                    "a Service of type ClusterIP has no nodePort",
                    "remove it, or set `type: NodePort`",
                );
            }
            match &offer.name {
                Some(At { value: name, .. }) if UnknownReason::of(name).is_some() => {}
                Some(At { value: name, span }) if offer.name_is_number => {
                    let fault = format_args!("the port name {name} is a number");
                    self.add(*span, [port.number()], fault, "put it in quotes");
                }
                Some(At { value: name, span }) if !name.is_empty() && !is_label(name) => {
                    self.add(
                        *span,
                        [port.number()],
                        format_args!("{name:?} is no valid port name"),
                        "use at most 63 lower-case letters, digits and hyphens",
                    );
                }
                Some(At { value: name, span })
                    if earlier.clone().any(|other| other.name() == Some(name)) =>
                {
                    self.add(
                        *span,
                        [port.number()],
                        format_args!("two ports are named {name:?}"),
                        "rename one",
                    );
                }
                None if is_whole && service.ports.len() > 1 => self.add(
                    port.span,
                    [port.number()],
                    format_args!("port {} has no name", port.value),
                    "name every port of a Service that has several",
                ),
                _ => {}
            }
            if port.port().is_some()
                && earlier.any(|other| {
                    (&other.port.value, other.protocol) == (&port.value, offer.protocol)
                })
            {
                self.add(
                    port.span,
                    [port.number()],
                    format_args!("it has {} port {} twice", offer.protocol, port.value),
                    "remove one, or give it another number",
                );
            }
        }
    }
}
