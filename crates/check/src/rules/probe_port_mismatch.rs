use std::mem::discriminant;

use portwarden_model::{Finding, Host, Port, Protocol, Severity, dns::is_port_name};

use super::Scope;
use crate::{
    dial::Dial,
    evidence::{Inquiry, Meant, choices, may_listen, other_protocol, point_at},
    facts::{Check, Container, Declared, Named, Opening, Pods, Probe, ProbeKind, Purpose},
};

rule! {
    /// A probe's port leads nowhere.
    ///
    /// The pod never becomes Ready, or keeps restarting. The kubelet resolves a name only in the probe's own container.
    ///
    /// **Error** for an unknown name, or a number if the catalogue knows all the pod's listeners; `--fix` replaces a
    /// Service's port or an overridden default. **Warning** if another port is evidently intended (in `exec` probes too), or
    /// two probes dial different unknown ports. An undeclared number alone passes.
    ///
    /// ```yaml
    /// ports: [{containerPort: 8082}]
    /// readinessProbe: {httpGet: {path: /ready, port: web}}
    /// ```
    ProbePortMismatch, check
}

fn check(scope: &Scope<'_, '_>, findings: &mut Vec<Finding>) {
    for pods in scope.pods() {
        for container in pods.fact.running() {
            for (position, probe) in container.probes.iter().enumerate() {
                let same = |other: &&Probe| other.port.value == probe.port.value;
                if !container.probes.iter().take(position).any(|other| same(&other)) {
                    findings.extend(judge(
                        scope,
                        pods,
                        container,
                        probe,
                        &container.probes.iter().filter(same),
                    ));
                }
            }
            findings.extend(
                container.checks.iter().find_map(|it| judge_command(scope, pods, container, it)),
            );
        }
    }
}

fn judge<'a>(
    scope: &Scope<'_, 'a>,
    pods: Named<'a, Pods>,
    container: &'a Container,
    probe: &Probe,
    alike: &(impl Iterator<Item = &'a Probe> + Clone),
) -> Option<Finding> {
    let start = |severity, fault: &str| {
        let message = format!(
            "a probe of container {} in {pods} dials port {}, {fault}",
            container.name, probe.port.value
        );
        let located = alike.clone().fold(Finding::new(RULE, severity, message), |finding, it| {
            finding.at(pods.object, it.port.span, format!("the {} probe dials this", it.role))
        });
        located.note(probe.consequence())
    };
    if let Some(name) = probe.port.name().filter(|name| container.port_named(name).is_none()) {
        let names = choices(
            "named ports of this container",
            container.declared.iter().filter_map(Declared::name),
        );
        let elsewhere = pods.port_named(name).map(|_| {
            format!("another container has a port {name:?}, but the kubelet does not look there")
        });
        let mut finding = start(Severity::Error, "which it does not declare")
            .help(format!("declare that name, or probe by number; {names}"));
        finding.notes.extend(elsewhere);
        return (is_port_name(name)
            && probe.kind != ProbeKind::Grpc
            && !pods.has_templated_names())
        .then_some(finding);
    }
    let port = container
        .probed_port(probe)
        .filter(|_| probe.host.as_ref().is_none_or(Host::is_loopback))?;
    if let Some(opening) = other_protocol(&pods, port, Protocol::Tcp) {
        let finding =
            start(Severity::Warning, &format!("which is open only for {}", opening.protocol))
                .port(port);
        return Some(
            point_at(finding, pods, opening)
                .help("probes use TCP: probe another port, or declare this one for TCP too"),
        );
    }
    if may_listen(pods.running(), port) {
        return None;
    }
    let inquiry = Inquiry::new(scope.world, pods, port);
    let Some(meant) = meant(&inquiry, container, probe) else {
        let (other, theirs) = discordant(pods, container, probe)?;
        let finding = start(Severity::Warning, &format!("and another dials {theirs}"))
            .port(port)
            .port(theirs)
            .at(pods.object, other.port.span, format!("the {} probe dials this", other.role));
        return Some(finding.note("nothing is known to listen on either port").help(
            "probe one port; if the program does listen on both, declare them as containerPorts",
        ));
    };
    let spans: Vec<_> = alike.clone().map(|it| it.port.span).collect();
    Some(inquiry.explain(
        start(inquiry.severity(meant), "where nothing is known to listen"),
        meant,
        &spans,
    ))
}

/// A later probe of the same kind on another unknown port. A program may well hide one health port, but hardly two.
fn discordant<'a>(
    pods: Named<'_, Pods>,
    container: &'a Container,
    probe: &Probe,
) -> Option<(&'a Probe, Port)> {
    let later = container.probes.iter().skip_while(|it| !std::ptr::eq(*it, probe));
    later
        .filter(|it| discriminant(&it.kind) == discriminant(&probe.kind) && it.host == probe.host)
        .filter_map(|it| Some((it, it.port.port()?)))
        .find(|(_, port)| Some(*port) != probe.port.port() && !may_listen(pods.running(), *port))
}

fn judge_command<'a>(
    scope: &Scope<'_, 'a>,
    pods: Named<'a, Pods>,
    container: &'a Container,
    check: &Check,
) -> Option<Finding> {
    let Check { role, kind, port, origin } = check;
    if may_listen(pods.running(), *port) || pods.running().any(|it| it.vouches_for(*port)) {
        return None;
    }
    let inquiry = Inquiry::new(scope.world, pods, *port);
    let is_own = |it: &Opening<'_>| std::ptr::eq(it.container, container);
    let is_sole = inquiry.openings().filter(is_own).count() == 1;
    let meant = inquiry.moved().or_else(|| inquiry.offered()).or_else(|| {
        inquiry.find("the container is told to listen on one port", |it| {
            is_own(it) && is_sole && it.listener.is_some() && kind.aims_at_main_port()
        })
    })?;
    let message = format!(
        "a probe of container {} in {pods} runs a command that dials port {port}, where nothing is known to listen",
        container.name
    );
    let label = format!("the {role} probe dials this");
    let finding = Finding::new(RULE, Severity::Warning, message).at(
        origin.object(pods.object),
        origin.span,
        label,
    );
    Some(inquiry.explain(finding, meant, &[]))
}

fn meant<'a>(inquiry: &Inquiry<'a>, container: &Container, probe: &Probe) -> Option<Meant<'a>> {
    let is_own = |it: &Opening<'_>| std::ptr::eq(it.container, container);
    let is_unprobed =
        |it: &Opening<'_>| it.protocol == Protocol::Tcp && !inquiry.is_dialled(it, Dial::is_probe);
    let has_twin = |port: Port| {
        container
            .probes
            .iter()
            .any(|twin| twin.kind == probe.kind && container.probed_port(twin) == Some(port))
    };
    let is_sole = container.declared.len() <= 1 && container.listeners.len() <= 1;
    let is_main = |it: &Opening<'_>| {
        let is_reachable = !it.is_loopback() || probe.host.is_some();
        is_reachable
            && (it.purpose() == Purpose::Main
                || it.listener.is_some_and(|it| it.purpose == Purpose::Main && is_sole))
    };
    let aims_at_main = probe.kind.aims_at_main_port();
    inquiry
        .moved()
        .or_else(|| inquiry.offered())
        .or_else(|| {
            inquiry
                .find("another probe makes the same request of that port", |it| has_twin(it.port))
        })
        .or_else(|| {
            inquiry.find("no probe dials the health port", |it| {
                it.purpose() == Purpose::Health
                    && is_unprobed(it)
                    && (is_own(it) || it.container.probes.is_empty())
            })
        })
        .or_else(|| {
            inquiry.find("no probe dials the gRPC port", |it| {
                probe.kind == ProbeKind::Grpc
                    && is_own(it)
                    && is_unprobed(it)
                    && (it.purpose() == Purpose::Grpc || (is_sole && is_main(it)))
            })
        })
        .or_else(|| {
            inquiry.find("nothing dials the port that the container has", |it| {
                is_own(it)
                    && is_main(it)
                    && (it.listener.is_some() || is_sole)
                    && inquiry.is_idle(it)
            })
        })
        .or_else(|| {
            inquiry.find("no probe dials the program's main port", |it| {
                is_own(it)
                    && is_main(it)
                    && is_sole
                    && aims_at_main
                    && it.listener.is_some()
                    && is_unprobed(it)
            })
        })
        .or_else(|| {
            inquiry.find("another probe dials the container's only port", |it| {
                is_own(it)
                    && is_sole
                    && (aims_at_main || container.is_exporter())
                    && inquiry.is_dialled(it, Dial::is_probe)
            })
        })
        .or_else(|| inquiry.exhausted())
}
