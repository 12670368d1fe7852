//! Reasons to believe that nothing listens on a port.
//!
//! A program may have listeners that no manifest shows, so a dial to a port that is not known is no fault in
//! itself. It becomes one when some other port is plainly the one that was meant.

use portwarden_model::{Edit, Finding, Fix, Port, Protocol, Severity, Span};

use crate::{
    dial::{Dial, Dialler, dials},
    extract::is_mesh_port,
    facts::{CertainPort, Certainty, Container, Listener, Named, Opening, Pods, Service, Sight},
    world::World,
};

/// Whether something in these containers is known to, or may well, listen on the port.
pub(crate) fn may_listen<'a>(
    mut containers: impl Iterator<Item = &'a Container>,
    port: Port,
) -> bool {
    is_mesh_port(port)
        || containers.any(|it| {
            it.declares(port)
                || it.listens_on(port)
                || it.sight == Sight::Blind
                || it.hints.contains(&port)
        })
}

/// The pod's port of this number, if it has that only for another protocol.
pub(crate) fn other_protocol(pods: &Pods, port: Port, protocol: Protocol) -> Option<Opening<'_>> {
    let mut openings = pods.openings().filter(|opening| opening.port == port);
    if openings.clone().any(|opening| opening.protocol == protocol) {
        return None;
    }
    // A port that was declared without a thought for its protocol is TCP.
    openings.find(|it| {
        it.protocol != Protocol::Tcp || it.listener.is_some_and(|listener| listener.protocol_known)
    })
}

/// The port that was probably meant.
#[derive(Clone, Copy)]
pub(crate) struct Meant<'a> {
    pub opening: Opening<'a>,
    reason: Reason<'a>,
}

#[derive(Clone, Copy)]
enum Reason<'a> {
    /// The dialled port is the program's default, which a setting overrides.
    Moved,
    /// The dialled port is the one that this Service offers.
    Offered(Named<'a, Service>, Option<Span>),
    Other(&'static str),
}

/// A port that leads nowhere known, with all the pod's dials at hand.
pub(crate) struct Inquiry<'a> {
    pub pods: Named<'a, Pods>,
    pub port: Port,
    pub dials: Vec<Dial<'a>>,
}

impl<'a> Inquiry<'a> {
    pub(crate) fn new(world: &World<'a>, pods: Named<'a, Pods>, port: Port) -> Self {
        Self { pods, port, dials: dials(world, pods) }
    }

    /// The ports that a user could have meant: those of a mesh's proxy are not.
    pub(crate) fn openings(&self) -> impl Iterator<Item = Opening<'a>> + Clone + use<'a> {
        self.pods.fact.openings().filter(|opening| !is_mesh_port(opening.port))
    }

    pub(crate) fn is_dialled(&self, opening: &Opening<'_>, by: impl Fn(&Dial<'a>) -> bool) -> bool {
        self.dials.iter().any(|dial| dial.port == opening.port && by(dial))
    }

    pub(crate) fn is_idle(&self, opening: &Opening<'_>) -> bool {
        !self.is_dialled(opening, |_| true)
    }

    pub(crate) fn moved(&self) -> Option<Meant<'a>> {
        let opening = self
            .openings()
            .find(|it| it.listener.is_some_and(|it| it.moved_from == Some(self.port)))?;
        Some(Meant { opening, reason: Reason::Moved })
    }

    pub(crate) fn offered(&self) -> Option<Meant<'a>> {
        self.dials.iter().find_map(|dial| {
            let Dialler::Service(service, offer) = dial.by else { return None };
            let opening = self.openings().find(|opening| opening.port == dial.port)?;
            (offer.port.port() == Some(self.port))
                .then_some(Meant { opening, reason: Reason::Offered(service, offer.port.span) })
        })
    }

    pub(crate) fn find(
        &self,
        reason: &'static str,
        fits: impl Fn(&Opening<'a>) -> bool,
    ) -> Option<Meant<'a>> {
        self.openings().find(fits).map(|opening| Meant { opening, reason: Reason::Other(reason) })
    }

    /// Any port at all, if the pod is known to have no others.
    pub(crate) fn exhausted(&self) -> Option<Meant<'a>> {
        self.find("the catalogue knows every listener of this pod", |it| {
            self.pods.is_fully_known() && !it.is_loopback()
        })
    }

    pub(crate) fn severity(&self, meant: Meant<'_>) -> Severity {
        let Opening { container, listener, .. } = meant.opening;
        // On the host's network, any process of the node may answer.
        let may_be_served = container.may_serve_more()
            || self.pods.others_may_serve(container)
            || self.pods.host_network;
        Severity::error_if(listener.is_some_and(Listener::is_certain) && !may_be_served)
    }

    /// Adds the port that was meant, and why; where no other could be, also a fix for the numbers at `spans`.
    pub(crate) fn explain(
        &self,
        finding: Finding,
        meant: Meant<'_>,
        spans: &[Option<Span>],
    ) -> Finding {
        let (wrong, right) = (self.port, meant.opening.port);
        let mut finding =
            point_at(finding.port(wrong).port(right), self.pods, meant.opening).help(format!(
                "use {right}; if something does listen on {wrong}, declare it as a containerPort"
            ));
        finding = match meant.reason {
            Reason::Moved => {
                finding.note(format!("{wrong} is the program's default, which no longer applies"))
            }
            Reason::Offered(service, span) => finding.at(
                service.object,
                span,
                format!("{wrong} is the Service's port, not the pod's"),
            ),
            Reason::Other(reason) => return finding.note(reason),
        };
        let mut moving = self.dials.iter().filter(|dial| spans.contains(&dial.span));
        if moving.any(|dial| !dial.could_reach(&self.pods, right)) {
            return finding.note(only_on_loopback(right));
        }
        let right = meant.opening.listener.and_then(CertainPort::of_listener);
        finding.set_fix(right.and_then(|right| renumber(spans.iter().copied(), wrong, right)));
        finding
    }
}

/// Why the right number alone does not help.
pub(crate) fn only_on_loopback(port: Port) -> String {
    format!("{port} is open only on loopback, so the listener's address must change too")
}

/// Adds the place that gives the pod this port.
pub(crate) fn point_at(finding: Finding, pods: Named<'_, Pods>, opening: Opening<'_>) -> Finding {
    let Opening { container, port, protocol, listener, declared } = opening;
    let suffix = if protocol == Protocol::Tcp { String::new() } else { format!(" ({protocol})") };
    match listener.filter(|listener| listener.certainty > Certainty::Default || declared.is_none())
    {
        Some(listener) => {
            let by_default =
                if listener.certainty == Certainty::Default { " by default" } else { "" };
            let label =
                format!("{} listens on {}{suffix}{by_default}", container.name, listener.address());
            let finding =
                finding.at(listener.origin.object(pods.object), listener.origin.span, label);
            if listener.origin.steps.len() > 1 {
                finding.note(format!("{port} comes from {}", listener.origin.steps.join(" → ")))
            } else {
                finding
            }
        }
        None => finding.at(
            pods.object,
            declared.and_then(|it| it.number.span),
            format!("{} declares {port}{suffix}", container.name),
        ),
    }
}

/// Absent unless every place is known.
pub(crate) fn renumber(
    spans: impl Iterator<Item = Option<Span>>,
    old: Port,
    new: CertainPort,
) -> Option<Fix> {
    let mut spans: Vec<_> = spans.collect::<Option<_>>()?;
    spans.sort_unstable();
    spans.dedup();
    let edits: Vec<_> = spans
        .into_iter()
        .map(|span| Edit::Replace { span, old: old.to_string(), new: new.get().to_string() })
        .collect();
    (!edits.is_empty()).then_some(Fix { edits })
}

/// What there is to choose from, for a help line.
pub(crate) fn choices<T: std::fmt::Display>(what: &str, items: impl Iterator<Item = T>) -> String {
    let items: Vec<_> = items.take(12).map(|item| item.to_string()).collect();
    if items.is_empty() {
        format!("as it is, there are no {what}")
    } else {
        format!("the {what} are {}", items.join(", "))
    }
}

/// The first verdict, if all are findings. One workload that has the port is enough.
///
/// It is as sure as the least sure of them, and has a fix only if that suits them all.
pub(crate) fn unanimous(mut verdicts: impl Iterator<Item = Option<Finding>>) -> Option<Finding> {
    let mut first = verdicts.next()??;
    for verdict in verdicts {
        let other = verdict?;
        if other.fix() != first.fix() {
            first.set_fix(None);
        }
        first.severity = first.severity.min(other.severity);
    }
    Some(first)
}

/// The same for the pods behind a Service, among which those of an unknown kind may have the port.
pub(crate) fn unanimous_behind(
    world: &World<'_>,
    service: Named<'_, Service>,
    verdicts: impl Iterator<Item = Option<Finding>>,
) -> Option<Finding> {
    let mut finding = unanimous(verdicts)?;
    if let Some(foreign) = world.foreign_behind(service.object) {
        finding.set_fix(None);
        finding.severity = Severity::Warning;
        finding.notes.push(format!(
            "it also selects the pods of {} {}, which were not checked and may have the port",
            foreign.kind, foreign.name
        ));
    }
    Some(finding)
}
