use portwarden_model::Finding;

use super::scope::Scope;
use crate::{
    evidence::{UnservedPort, is_checkable_name, other_protocol, point_at, port_names, unanimous},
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

fn check(scope: &Scope<'_>, findings: &mut Vec<Finding>) {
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

fn judge(
    scope: &Scope<'_>,
    policy: Named<'_, Vec<PolicyRule>>,
    rule: &PolicyRule,
    opened: &PolicyPort,
    pods: Named<'_, Pods>,
) -> Option<Finding> {
    let is_closed = |opening: &Opening<'_>| {
        let mut open = ports_opened(scope, policy, rule.egress, pods);
        !opening.is_loopback() && !open.any(|opened| opens(opened, &pods, opening))
    };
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
    let unserved = UnservedPort::new(scope.world, pods, port)?;
    let is_served = |opening: &Opening<'_>| {
        unserved.is_dialled(opening, |by| by.is_service() || by.is_scrape())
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

/// What the policies open on these pods in one direction.
fn ports_opened<'a>(
    scope: &Scope<'a>,
    policy: Named<'a, Vec<PolicyRule>>,
    egress: bool,
    pods: Named<'a, Pods>,
) -> impl Iterator<Item = &'a PolicyPort> {
    let selecting = scope.world.selecting(Class::Pods, pods.namespace, &pods.labels);
    let policies = selecting.into_iter().filter_map(Entry::policy);
    // A rule without ports is usually for one trusted peer, so it opens nothing here.
    policies
        .filter(move |other| other.namespace == pods.namespace && (!egress || other.is(policy)))
        .flat_map(|other| other.fact)
        .filter(move |rule| rule.egress == egress && rule.pods.matches(&pods.labels))
        .flat_map(|rule| &rule.ports)
}

fn opens(opened: &PolicyPort, pods: &Pods, &Opening { port, protocol, .. }: &Opening<'_>) -> bool {
    let range = opened.port.number().zip(opened.end);
    let in_range = range.is_some_and(|(first, last)| (first..=last).contains(&port.into()));
    opened.protocol == protocol
        && (in_range
            || matches!(opened.port.value, PortRef::Absent | PortRef::Unknown)
            || pods.resolve(&opened.port) == Some(port))
}
