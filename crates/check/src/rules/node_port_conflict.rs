use portwarden_model::Finding;

use super::scope::Scope;
use crate::facts::{At, PortRef, Service};

rule! {
    /// A node port is requested twice.
    ///
    /// The API server refuses the second Service. TCP and UDP share a node port only within one Service, and in a new one
    /// only under the same `port`. `healthCheckNodePort` never shares.
    ///
    /// **Error.** Choose another number, or omit `nodePort`.
    ///
    /// ```yaml
    /// type: NodePort
    /// ports:
    /// - {name: http, port: 80, nodePort: 30080}
    /// - {name: admin, port: 81, nodePort: 30080}
    /// ```
    NodePortConflict, check
}

fn check(scope: &Scope<'_>, findings: &mut Vec<Finding>) {
    for service in scope.services() {
        for (position, (field, protocol)) in service.node_ports().enumerate() {
            let Some(number) = field.number() else { continue };
            let conflict = |message: String, note: &str| {
                Finding::error(RULE, message)
                    .port(number)
                    .at(service.object, field.span, "asked for again")
                    .note(note)
                    .help("choose another node port, or leave it out to have one allocated")
            };
            let is_same = |(other, _): &(&At<PortRef>, _)| other.number() == Some(number);
            let mut earlier = service.node_ports().take(position).filter(is_same).peekable();
            let is_first = earlier.peek().is_none();
            let twice = earlier.find(|(_, other)| *other == protocol || protocol.is_none());
            if let Some((first, _)) = twice {
                let message = format!("{service} asks for node port {number} twice");
                let finding = conflict(message, "the API server refuses the Service");
                findings.push(finding.at(service.object, first.span, "first asked for here"));
            } else if let Some(first) = cannot_share(&service, position) {
                let finding = conflict(
                    format!("{service} cannot share node port {number} between these ports"),
                    "in a new Service, protocols share only the first node port of one `port`",
                );
                findings.push(finding.at(service.object, first.span, "first asked for here"));
            }
            if !is_first {
                continue;
            }
            let holders = scope.world.node_port_holders(number, service.object);
            // In a whole run each Service is reported once, against the first.
            for holder in holders.take(if scope.is_partial() { usize::MAX } else { 1 }) {
                if !holder.is(service)
                    && scope.answers_for(service.object, holder.object)
                    && let Some((held, _)) = holder.node_ports().find(is_same)
                {
                    let (theirs, ours) = (&holder.object.name, &service.object.name);
                    let message =
                        format!("Services {theirs} and {ours} both ask for node port {number}");
                    let note = "the API server refuses the second, whatever its protocol: \
                        \"provided port is already allocated\"";
                    let finding = conflict(message, note);
                    findings.push(finding.at(holder.object, held.span, "held here"));
                }
            }
        }
    }
}

/// The earlier port that already has the node port asked for at `position`, if the API server would allocate it again.
fn cannot_share(service: &Service, position: usize) -> Option<&At<PortRef>> {
    // An update may do what a creation may not.
    if service.is_live {
        return None;
    }
    let asking = || service.ports.iter().filter(|offer| offer.node_port.is_set());
    let offer = asking().nth(position)?;
    let first =
        asking().take(position).find(|other| other.node_port.value == offer.node_port.value)?;
    let lead = asking().find(|other| other.port.value == offer.port.value)?;
    let is_known = first.port.number().is_some() && offer.port.number().is_some();
    (is_known && !std::ptr::eq(first, lead)).then_some(&first.node_port)
}
