use portwarden_model::{Finding, Port, Protocol};

use super::Scope;
use crate::{
    evidence::{
        UnservedPort, is_checkable_name, may_listen, other_protocol, point_at, port_names,
        unanimous,
    },
    facts::{Class, Declared, Entry, Named, Opening, Pods, PolicyPort, PolicyRule, PortRef},
};

rule! {
    /// A NetworkPolicy opens a port that its pods do not have.
    ///
    /// Policies apply to the pod's port, not the Service's, so the real port stays closed.
    ///
    /// **Warning**, if no policy opens that port. Namespace-wide policies are skipped, as are egress rules whose peer is not
    /// one local pod selector.
    ///
    /// ```yaml
    /// # The Service:
    /// ports: [{port: 80, targetPort: 8080}]
    /// # The NetworkPolicy:
    /// ingress: [{ports: [{port: 80}]}]
    /// ```
    NetworkPolicyPortMismatch, check
}

fn check(scope: &Scope<'_, '_>, findings: &mut Vec<Finding>) {
    for policy in scope.entries().filter_map(Entry::policy) {
        for rule in policy.fact.iter().filter(|rule| !rule.pods.0.is_empty()) {
            for opened in rule.ports.iter().filter(|opened| opened.end.is_none()) {
                let verdicts = scope
                    .world
                    .pods_matching(policy.namespace, &rule.pods)
                    .map(|pods| judge(scope, policy, rule, opened, pods));
                findings.extend(unanimous(verdicts));
            }
        }
    }
}

fn judge<'a>(
    scope: &Scope<'_, 'a>,
    policy: Named<'a, Vec<PolicyRule>>,
    rule: &PolicyRule,
    opened: &PolicyPort,
    pods: Named<'a, Pods>,
) -> Option<Finding> {
    let is_closed = |opening: &Opening<'_>| is_closed(scope, policy, rule, pods, opening);
    let start = |fault: &str| {
        let message = format!(
            "{policy} opens {} port {}, which {pods} {fault}",
            opened.protocol, opened.port.value
        );
        Finding::warning(RULE, message)
            .at(policy.object, opened.port.span, "opened here")
            .note("connections to the port that stays closed time out")
    };
    if let Some(name) = opened.port.name() {
        let is_named = |(_, declared): (_, &Declared)| {
            declared.name() == Some(name) && declared.protocol == opened.protocol
        };
        if pods.declared().any(is_named) || pods.injected || !is_checkable_name(name, &pods) {
            return None;
        }
        let closed = pods
            .fact
            .openings()
            .find(|opening| opening.declared.is_some() && is_closed(opening))?;
        let help = format!("name a port of the pod, with its protocol; {}", port_names(&pods));
        return Some(point_at(start("does not declare"), pods, closed).help(help));
    }
    let port = opened.port.port()?;
    if let Some(closed) = other_protocol(&pods, port, opened.protocol).filter(is_closed) {
        let finding = start(&format!("has only for {}", closed.protocol)).port(port);
        let help = format!("set `protocol: {}`", closed.protocol);
        return Some(point_at(finding, pods, closed).help(help));
    }
    if may_listen(pods.running(), port) {
        return None;
    }
    let unserved = UnservedPort::new(scope.world, pods, port);
    let is_served = |opening: &Opening<'_>| {
        unserved.is_dialled(opening, |dial| dial.is_service() || dial.is_scrape())
            || unserved.openings().count() == 1
    };
    let closed_served_port = || {
        let fits = |opening: &Opening<'_>| !rule.egress && is_served(opening) && is_closed(opening);
        unserved.find("no policy opens the port that the pod serves", fits)
    };
    let mut general = unserved.service_port().into_iter().chain(unserved.overridden_default());
    let suggestion =
        general.find(|suggestion| is_closed(&suggestion.opening)).or_else(closed_served_port)?;
    Some(unserved.explain(start("is not known to have"), suggestion, &[]))
}

/// Whether no policy opens this port of the pods in the direction of `rule`.
fn is_closed<'a>(
    scope: &Scope<'_, 'a>,
    policy: Named<'a, Vec<PolicyRule>>,
    rule: &PolicyRule,
    pods: Named<'a, Pods>,
    opening: &Opening<'_>,
) -> bool {
    let selecting = scope.world.selecting(Class::Pods, pods.namespace, &pods.labels);
    let policies = selecting
        .into_iter()
        .filter_map(Entry::policy)
        .filter(|other| other.namespace == pods.namespace && (!rule.egress || other.is(policy)));
    // A rule without ports is usually for one trusted peer, so it opens nothing here.
    let mut ports = policies
        .flat_map(|other| other.fact)
        .filter(|other| other.egress == rule.egress && other.pods.matches(&pods.labels))
        .flat_map(|other| &other.ports);
    !opening.is_loopback() && !ports.any(|port| opens(port, &pods, opening.port, opening.protocol))
}

fn opens(opened: &PolicyPort, pods: &Pods, port: Port, protocol: Protocol) -> bool {
    let range = opened.port.number().zip(opened.end);
    let in_range = range.is_some_and(|(first, last)| (first..=last).contains(&port.into()));
    opened.protocol == protocol
        && (in_range
            || matches!(opened.port.value, PortRef::Absent | PortRef::Unknown)
            || pods.resolve(&opened.port) == Some(port))
}
