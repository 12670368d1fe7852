//! Two listeners on one port: of the nodes, of the pod, or of the load balancers.

use portwarden_model::{Finding, Rule};
use portwarden_product::Reach;

use super::chart_default_listener;
use crate::{
    Version,
    chart::SIDECAR_PORT,
    listener::{Listener, Number},
    merged::Merged,
};

/// Where a port is open, the rule for a clash there, what the port is called, and the consequence.
const CLASHES: [(Reach, Rule, &str, &str); 3] = [
    (
        Reach::NodePort,
        Rule::NodePortConflict,
        "node port",
        "the API server refuses the Service, \"provided port is already allocated\", and the install stops halfway",
    ),
    (Reach::Pod, Rule::PodPortConflict, "port", "the broker cannot bind it twice"),
    (
        Reach::LoadBalancer,
        Rule::InvalidPort,
        "load balancer port",
        "the API server refuses the Services",
    ),
];

type Claim<'a> = (&'a Listener<'a>, Number<'a>);

/// Finds the clashes among some listeners, given the ports that each has open in each place.
/// Returns the paths of the chart's default listeners that take part.
pub(crate) fn among<'a>(
    merged: &Merged,
    listeners: &[&'a Listener<'a>],
    ports: impl Fn(&Listener<'a>, Reach) -> Vec<Number<'a>>,
    findings: &mut Vec<Finding>,
) -> Vec<String> {
    let mut clashing = Vec::new();
    for (reach, rule, what, consequence) in CLASHES {
        let mut claims = Vec::<Claim>::new();
        for listener in listeners {
            claims.extend(ports(listener, reach).into_iter().map(|number| (*listener, number)));
        }
        // Each further claim on a port clashes with the first, which is the user's if any is.
        claims.sort_by_key(|(listener, number)| {
            (number.port, listener.is_chart_default(), !number.is_yours)
        });
        for rivals in claims.chunk_by(|a, b| a.1.port == b.1.port) {
            for second in &rivals[1..] {
                clashing.extend(second.0.is_chart_default().then(|| second.0.value.path.clone()));
                findings.push(finding(merged, rule, what, &rivals[0], second).note(consequence));
            }
        }
    }
    clashing
}

/// The same for all that the chart opens, its sidecar included.
pub(super) fn check<'a>(merged: &'a Merged<'a>, findings: &mut Vec<Finding>) -> Vec<String> {
    let port = |listener: &Listener<'a>, reach| Vec::from_iter(merged.port(listener, reach));
    let clashing = among(merged, &Vec::from_iter(&merged.listeners), port, findings);
    for listener in merged.listeners.iter().filter(|_| merged.version == Version::Newest) {
        if let Some(number) =
            listener.bound_port().filter(|number| number.port.get() == SIDECAR_PORT)
        {
            let message = format!(
                "{} binds port {SIDECAR_PORT}, as the chart's sidecar does",
                listener.describe()
            );
            let finding =
                merged.error(Rule::PodPortConflict, &number.value, number.owner(), message);
            findings.push(finding.port(number.port).help("choose another port"));
        }
    }
    clashing
}

fn finding(merged: &Merged, rule: Rule, what: &str, first: &Claim, second: &Claim) -> Finding {
    let ((one, first), (other, second)) = (first, second);
    let message =
        format!("{} and {} both ask for {what} {}", one.describe(), other.describe(), first.port);
    let label = if second.value.is_written() {
        second.owner().to_owned()
    } else {
        format!("chart default: the chart merges in {}", second.value.path)
    };
    let mut finding = merged
        .error(rule, &first.value, first.owner(), message)
        .at(merged.release.object.reference(), second.value.span(), label)
        .port(first.port);
    if !other.is_chart_default() {
        return finding.help("give one of them another port");
    }
    let (help, fix) = chart_default_listener::remedy(other);
    let notes = chart_default_listener::weaker_than(merged, other)
        .map(|yours| format!("the default also lacks the authentication of {}", yours.describe()));
    finding.notes.extend(notes);
    finding.set_fix(fix);
    finding.help(help)
}
