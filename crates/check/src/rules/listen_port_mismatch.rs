use portwarden_model::{Finding, Port, Severity};

use super::Scope;
use crate::{
    dial::{Dial, Dialler, dials},
    evidence::{point_at, renumber},
    extract::is_mesh_port,
    facts::{Certainty, Container, Declared, Listener, Named, Opening, Pods, Purpose, Sight},
    listen::names::squash,
    world::World,
};

rule! {
    /// The declared port is not the one that the program is told to bind.
    ///
    /// ## Why it matters
    /// `containerPort` opens nothing. Probes, Services and scrapes that follow it are refused, and under `hostNetwork`
    /// the scheduler sets the wrong port aside.
    ///
    /// A declared port that no setting accounts for is paired with a listener that is not declared: one for the same
    /// purpose (`metrics` with `--metrics-bind-address`), or the program's main listener if nothing dials that.
    ///
    /// ## Severity
    /// An error if the program is told where to listen, the pairing is beyond doubt, and something uses the declared
    /// port. Otherwise a warning.
    ///
    /// ## Example
    /// ```yaml
    /// args: ["--web.listen-address=:9115"]
    /// ports: [{name: http, containerPort: 80}]
    /// ```
    ///
    /// ## Fix
    /// For an error, declares and dials the port that is bound.
    "listen-port-mismatch", check
}

fn check(scope: &Scope<'_, '_>, findings: &mut Vec<Finding>) {
    for pods in scope.pods() {
        for stale in pods.fact.running().flat_map(|container| stale(scope.world, pods, container)) {
            let (declared, bound) = (stale.declared_port, stale.listener.socket.port);
            let message = format!(
                "container {} of {pods} declares port {declared} but listens on {bound}",
                stale.container.name
            );
            findings.push(stale.explain(Finding::new(NAME, stale.severity, message), pods));
        }
    }
}

/// A declared port, and the listener that it should have followed.
pub(super) struct Stale<'a> {
    pub declared_port: Port,
    container: &'a Container,
    declared: &'a Declared,
    listener: &'a Listener,
    /// Those that go to the declared port.
    dials: Vec<Dial<'a>>,
    severity: Severity,
}

pub(super) fn stale<'a>(
    world: &World<'a>,
    pods: Named<'a, Pods>,
    container: &'a Container,
) -> Vec<Stale<'a>> {
    let is_stray = |it: &&Listener| {
        !container.declares(it.socket.port)
            && !pods
                .running()
                .any(|other| other.declares(it.socket.port) && !other.listens_on(it.socket.port))
    };
    let mut strays: Vec<_> = container.listeners.iter().filter(is_stray).collect();
    if strays.is_empty() {
        return Vec::new();
    }
    let unexplained: Vec<_> = container
        .declared
        .iter()
        .filter_map(|it| Some((it, it.number.port()?)))
        .filter(|(_, port)| !is_explained(&pods, container, *port))
        .collect();
    let dials = if unexplained.is_empty() { Vec::new() } else { dials(world, pods) };
    let mut found = Vec::new();
    for &(declared, port) in &unexplained {
        let users: Vec<_> = dials.iter().filter(|dial| dial.port == port).copied().collect();
        let is_used = !users.is_empty() || pods.host_network;
        let pairing = |listener: &Listener| {
            let is_dialled = dials.iter().any(|dial| dial.port == listener.socket.port);
            pairing(container, declared, listener, unexplained.len() == 1)
                .filter(|it| {
                    *it == Pairing::Named
                        || !is_dialled
                        || (*it == Pairing::Only && !users.is_empty())
                })
                .filter(|_| {
                    !(listener.socket.host.is_loopback()
                        && (listener.certainty < Certainty::Certain
                            || dials
                                .iter()
                                .any(|it| it.is_upstream() && it.port == listener.socket.port)))
                })
        };
        let best = strays
            .iter()
            .filter_map(|listener| Some((pairing(listener)?, *listener)))
            .max_by_key(|(pairing, _)| *pairing);
        let Some((pairing, listener)) = best else { continue };
        strays.retain(|other| other.socket.port != listener.socket.port);
        // A container with no ports of its own may be the one that serves the declared port.
        let has_stand_in = pods.running().any(|it| {
            it.sight != Sight::Complete && it.declared.is_empty() && it.listeners.is_empty()
        });
        let is_sure = pairing > Pairing::Main
            && listener.certainty == Certainty::Certain
            && is_used
            && !has_stand_in
            && !pods.injected;
        let severity = if is_sure { Severity::Error } else { Severity::Warning };
        found.push(Stale {
            declared_port: port,
            container,
            declared,
            listener,
            dials: users,
            severity,
        });
    }
    found
}

/// Another container's listener accounts for the port, unless that container declares it for itself.
fn is_explained(pods: &Pods, container: &Container, port: Port) -> bool {
    is_mesh_port(port)
        || pods.running().any(|other| {
            let is_own = std::ptr::eq(other, container);
            (is_own || !other.declares(port))
                && (other.listens_on(port)
                    || other.hints.contains(&port)
                    || other.sight == Sight::Blind)
        })
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Pairing {
    /// The listener is the main one, and the port looks like it.
    Main,
    /// The program has no other listeners.
    Only,
    /// Their names, or the program's default, tie them together.
    Named,
}

fn pairing(
    container: &Container,
    declared: &Declared,
    listener: &Listener,
    is_last: bool,
) -> Option<Pairing> {
    let name = squash(declared.name().unwrap_or_default());
    let is_main = listener.purpose == Purpose::Main;
    let same_purpose = listener.purpose == declared.purpose
        && !matches!(declared.purpose, Purpose::Main | Purpose::Other);
    let rivals = container.declared.iter().filter(|it| it.purpose == declared.purpose).count();
    if listener.protocol_known && listener.socket.protocol != declared.protocol {
        None
    } else if listener.moved_from.is_some() && listener.moved_from == declared.number.port() {
        Some(Pairing::Named)
    } else if listener.certainty == Certainty::Default {
        (container.sight == Sight::Complete
            && is_last
            && (same_purpose || is_main || container.listeners.len() == 1))
            .then_some(Pairing::Only)
    } else if (same_purpose && rivals == 1 && declared.purpose != Purpose::Secure)
        || (!is_main && name.len() > 2 && listener.topic == name)
    {
        Some(Pairing::Named)
    } else if container.sight == Sight::Complete && is_last {
        Some(Pairing::Only)
    } else {
        let is_sole = container.declared.len() == 1
            && !matches!(
                declared.purpose,
                Purpose::Webhook | Purpose::Health | Purpose::Debug | Purpose::Admin
            );
        let looks_main = is_sole || (declared.purpose == Purpose::Main && (is_last || rivals == 1));
        let serves = is_main || (listener.purpose == Purpose::Secure && declared.name.is_none());
        (same_purpose || (serves && looks_main)).then_some(Pairing::Main)
    }
}

impl Stale<'_> {
    /// Adds both places, the consequences and the remedy.
    pub(super) fn explain(&self, finding: Finding, pods: Named<'_, Pods>) -> Finding {
        let (old, new) = (self.declared_port, self.listener.socket.port);
        let opening = Opening {
            container: self.container,
            port: new,
            protocol: self.listener.socket.protocol,
            listener: Some(self.listener),
            declared: None,
        };
        let finding = finding.port(old).port(new).at(
            pods.object,
            self.declared.number.span,
            format!("{} declares {old}", pods.object.name),
        );
        let mut finding = point_at(finding, pods, opening);
        let mut users: Vec<_> = self.dials.iter().map(Dial::subject).take(6).collect();
        users.dedup();
        if !users.is_empty() {
            finding = finding.note(format!("{old} is also dialled by {}", users.join(", ")));
        }
        // If another container has that port too, a dial by number may be meant for it.
        let is_ambiguous = pods.running().filter(|it| it.declares(old)).count() > 1;
        if self.severity == Severity::Error && !is_ambiguous {
            let host_port = (pods.host_network && self.declared.host_port.port() == Some(old))
                .then_some(self.declared.host_port.span);
            // A Service without `targetPort` would change the port that its clients dial.
            let is_offer = |dial: &Dial<'_>| matches!(dial.by, Dialler::Service(_, offer) if offer.port.span == dial.span);
            let dials = self
                .dials
                .iter()
                .filter(|dial| dial.by_number)
                .map(|dial| dial.span.filter(|_| !is_offer(dial)));
            finding.fix = renumber(
                [self.declared.number.span].into_iter().chain(host_port).chain(dials),
                old,
                new,
            );
        }
        finding.help(format!("declare and dial {new}, or make the program listen on {old}"))
    }
}
