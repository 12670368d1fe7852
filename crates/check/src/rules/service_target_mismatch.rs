use portwarden_model::{Finding, Port, Severity, dns::is_port_name};

use super::Scope;
use crate::{
    dial::{Dial, Dialler},
    evidence::{Inquiry, Meant, choices, may_listen, other_protocol, point_at, unanimous_behind},
    extract::is_mesh_port_name,
    facts::{Named, Opening, Pods, Purpose, Service, ServicePort},
    listen::names,
};

rule! {
    /// A Service's target port leads nowhere.
    ///
    /// A wrong name or protocol leaves no endpoints; a wrong number refuses connections. `targetPort` defaults to `port`.
    ///
    /// **Error** for a name that no selected workload has, or a number if the catalogue knows all the pod's listeners.
    /// **Warning** for a number with the wrong protocol or an untargeted alternative, a headless Service's spare port, or
    /// selected pods of an unknown kind. A Service that selects nothing passes.
    ///
    /// ```yaml
    /// # The pod:
    /// ports: [{containerPort: 8125, protocol: UDP}]
    /// # The Service, which defaults to TCP:
    /// ports: [{port: 8125}]
    /// ```
    ServiceTargetMismatch, check
}

fn check(scope: &Scope<'_, '_>, findings: &mut Vec<Finding>) {
    for service in scope.services() {
        for offer in &service.fact.ports {
            let verdicts =
                scope.world.pods_behind(service).map(|pods| judge(scope, service, offer, pods));
            findings.extend(unanimous_behind(scope.world, service, verdicts));
        }
    }
}

fn judge<'a>(
    scope: &Scope<'_, 'a>,
    service: Named<'a, Service>,
    offer: &ServicePort,
    pods: Named<'a, Pods>,
) -> Option<Finding> {
    let (target, protocol) = (&offer.target, offer.protocol);
    let start = |severity, fault: String| {
        let finding = Finding::new(
            RULE,
            severity,
            format!("{service} targets {protocol} port {}, {fault}", target.value),
        );
        let label = if target.span == offer.port.span && target.span.is_some() {
            "without targetPort, this is the target too"
        } else {
            "the target"
        };
        finding.at(service.object, target.span, label)
    };
    if let Some(name) = target.name() {
        let mut namesakes = pods.declared().filter(|(_, it)| it.name() == Some(name));
        if namesakes.clone().any(|(_, it)| it.protocol == protocol)
            || !is_port_name(name)
            || is_mesh_port_name(name)
            || pods.has_templated_names()
        {
            return None;
        }
        let finding = if let Some((container, declared)) = namesakes.next() {
            let finding =
                start(Severity::Error, format!("which {pods} declares for {}", declared.protocol));
            let finding = finding.at(
                pods.object,
                declared.number.span,
                format!("{} declares it for {}", container.name, declared.protocol),
            );
            finding.ports(declared.number.number()).help("give both the same protocol")
        } else {
            // Clients of a headless Service dial the pods themselves, so a spare port there often harms nobody.
            let is_spare = service.headless
                && service.ports.iter().any(|it| pods.resolve(&it.target).is_some());
            let severity =
                if pods.injected || is_spare { Severity::Warning } else { Severity::Error };
            let names =
                choices("pod's port names", pods.declared().filter_map(|(_, it)| it.name()));
            let span = pods.declared().next().map_or(pods.placement.span, |(_, it)| {
                it.name.as_ref().map_or(it.number.span, |name| name.span)
            });
            start(severity, format!("which {pods} does not declare"))
                .at(pods.object, span, "no port has that name")
                .help(format!("declare that name, or target a number; {names}"))
        };
        return Some(
            finding.ports(offer.port.number()).note("this port of the Service has no endpoints"),
        );
    }
    let port = target.port()?;
    if let Some(opening) = other_protocol(&pods, port, protocol) {
        // Pods often declare one protocol of a port that serves both.
        let has_both = service
            .ports
            .iter()
            .any(|it| it.protocol == opening.protocol && pods.resolve(&it.target) == Some(port));
        let finding =
            start(Severity::Warning, format!("which {pods} has only for {}", opening.protocol))
                .port(port);
        return (!has_both).then(|| {
            point_at(finding, pods, opening)
                .note("no traffic arrives")
                .help(format!("set `protocol: {}` on the Service's port", opening.protocol))
        });
    }
    // A headless Service often has a port only because one used to be required.
    let is_placeholder =
        service.headless && target.span == offer.port.span && pods.declared().next().is_none();
    if may_listen(pods.running(), port) || is_placeholder {
        return None;
    }
    let inquiry = Inquiry::new(scope.world, pods, port);
    let meant = meant(&inquiry, service, offer)?;
    let finding = start(inquiry.severity(meant), format!("where {pods} is not known to listen"))
        .note("connections through the Service are refused");
    let spans = [target.span.filter(|_| target.span != offer.port.span)];
    let finding = inquiry.explain(finding, meant, &spans);
    Some(finding.help(format!(
        "set `targetPort: {}`; if something does listen on {port}, declare it as a containerPort",
        meant.opening.port
    )))
}

fn meant<'a>(
    inquiry: &Inquiry<'a>,
    service: Named<'a, Service>,
    offer: &ServicePort,
) -> Option<Meant<'a>> {
    let by_name = names::purpose(&names::squash(
        service
            .object
            .name
            .rsplit('-')
            .find(|word| !matches!(*word, "service" | "svc"))
            .unwrap_or_default(),
    ));
    let purpose = match names::purpose_of_port(offer.name(), &service.object.name) {
        Purpose::Main | Purpose::Secure
            if matches!(by_name, Purpose::Metrics | Purpose::Webhook)
                && service.ports.len() == 1 =>
        {
            by_name
        }
        purpose => purpose,
    };
    let is_free = |it: &Opening<'_>| {
        !it.is_loopback()
            && it.protocol == offer.protocol
            && !inquiry.is_dialled(it, Dial::is_service)
    };
    let by_this =
        |dial: &Dial<'a>| matches!(dial.by, Dialler::Service(other, _) if other.is(service));
    let is_offered = |port: Port| offer.port.port() == Some(port);
    let same_name = |it: &Opening<'_>| {
        offer.name().is_some() && it.declared.is_some_and(|it| it.name() == offer.name())
    };
    let is_sole =
        service.ports.len() == 1 && inquiry.openings().filter(|it| !it.is_loopback()).count() == 1;
    // A pod that leaves several targets undeclared just does not declare its ports.
    let is_lone_miss = service
        .ports
        .iter()
        .filter_map(|it| it.target.port())
        .all(|port| port == inquiry.port || may_listen(inquiry.pods.running(), port));
    let is_only_choice = |it: &Opening<'_>| {
        is_sole
            && !it.is_loopback()
            && purpose == Purpose::Main
            && it.purpose() == Purpose::Main
            && it.listener.is_some()
    };
    let is_plain = |purpose| matches!(purpose, Purpose::Main | Purpose::Other | Purpose::Grpc);
    let fits = |it: &Opening<'_>| {
        let unnamed = it.declared.is_some_and(|it| it.name.is_none());
        let alike = (it.purpose() == purpose
            || it.listener.is_some_and(|it| it.purpose == purpose))
            && purpose != Purpose::Other;
        alike || (is_plain(purpose) && is_plain(it.purpose()) && (unnamed || is_sole))
    };
    inquiry
        .moved()
        .or_else(|| {
            inquiry.find(
                "the pod has the Service's own port, and the Service does not target it",
                |it| is_offered(it.port) && !it.is_loopback() && !inquiry.is_dialled(it, by_this),
            )
        })
        .or_else(|| {
            inquiry.find("the pod's port of the same name has another number", |it| {
                // A Service with one port often calls it `http`, whatever it leads to.
                let is_telling = service.ports.len() > 1 || purpose != Purpose::Main;
                let is_spare = || !it.is_loopback() && !inquiry.is_dialled(it, by_this);
                same_name(it) && (is_free(it) || (is_telling && is_spare()))
            })
        })
        .or_else(|| inquiry.offered())
        .or_else(|| {
            inquiry.find("no Service targets the port that the pod has", |it| {
                is_lone_miss && is_free(it) && fits(it)
            })
        })
        .or_else(|| inquiry.find("the program is told to listen on one port", is_only_choice))
        .or_else(|| inquiry.exhausted())
}
