//! Two listeners on one port: of the nodes, of the pod, or of the load balancers.

use std::collections::BTreeMap;

use portwarden_model::{Finding, Rule};

use super::chart_default_listener;
use crate::{
    Version,
    chart::SIDECAR_PORT,
    listener::{Listener, Number},
    merged::Merged,
};

type Claim<'m, 'a> = (&'m Listener<'a>, Number<'a>);

/// Returns the paths of the chart's default listeners that take part.
pub(super) fn check<'a>(merged: &Merged<'a>, findings: &mut Vec<Finding>) -> Vec<String> {
    let bound = |listener: &Listener<'a>| listener.port().filter(|_| listener.is_bound());
    let mut clashing = Vec::new();
    let mut report = |rule,
                      what: &str,
                      consequence: &str,
                      number: &dyn Fn(&Listener<'a>) -> Option<Number<'a>>| {
        let claims =
            merged.listeners.iter().filter_map(|listener| Some((listener, number(listener)?)));
        for (first, second) in pairs(claims) {
            clashing.extend(second.0.is_chart_default().then(|| second.0.value.path.clone()));
            findings.push(finding(merged, rule, what, &first, &second).note(consequence));
        }
    };
    report(
        Rule::NodePortConflict,
        "node port",
        "the API server refuses the Service, \"provided port is already allocated\", and the install stops halfway",
        &|listener| merged.node_port(listener),
    );
    report(Rule::PodPortConflict, "port", "the broker cannot bind it twice", &bound);
    report(
        Rule::InvalidPort,
        "load balancer port",
        "the API server refuses the Services",
        &|listener| merged.balancer_port(listener),
    );

    for listener in merged.listeners.iter().filter(|_| merged.version == Version::Newest) {
        if let Some(number) = bound(listener).filter(|number| number.port.get() == SIDECAR_PORT) {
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

/// Each further claim on a port with the first, which is the user's if any is.
fn pairs<'m, 'a>(
    claims: impl Iterator<Item = Claim<'m, 'a>>,
) -> Vec<(Claim<'m, 'a>, Claim<'m, 'a>)> {
    let mut by_port = BTreeMap::<_, Vec<Claim>>::new();
    for claim in claims {
        by_port.entry(claim.1.port).or_default().push(claim);
    }
    let mut pairs = Vec::new();
    for mut claims in by_port.into_values() {
        claims.sort_by_key(|(listener, number)| (listener.is_chart_default(), !number.is_yours));
        let Some((first, others)) = claims.split_first() else { continue };
        pairs.extend(others.iter().map(|other| (first.clone(), other.clone())));
    }
    pairs
}

fn finding<'a>(
    merged: &Merged<'a>,
    rule: Rule,
    what: &str,
    (one, first): &Claim<'_, 'a>,
    (other, second): &Claim<'_, 'a>,
) -> Finding {
    let message =
        format!("{} and {} both ask for {what} {}", one.describe(), other.describe(), first.port);
    let label = if second.value.is_written() {
        second.owner().to_owned()
    } else {
        format!("chart default: the chart merges in {}", second.value.path)
    };
    let mut finding = merged
        .error(rule, &first.value, first.owner(), message)
        .at(merged.release.object.reference(), second.span(), label)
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
