use portwarden_model::{Finding, Port, Protocol, Severity, dns::is_port_name};

use super::Scope;
use crate::{
    dial::Dial,
    evidence::{Inquiry, choices, may_listen, other_protocol, point_at, unanimous},
    extract::is_mesh_port_name,
    facts::{Entry, Named, Opening, Pods, PolicyPort, PolicyRule, PortRef},
    store::Class,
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
    let is_closed = |opening: &Opening<'_>| {
        let others = scope
            .world
            .selecting(Class::Pods, pods.namespace, &pods.labels)
            .into_iter()
            .filter_map(Entry::policy);
        let rules = others
            .filter(|it| it.namespace == pods.namespace && (!rule.egress || it.is(policy)))
            .flat_map(|it| it.fact);
        // A rule without ports is usually for one trusted peer, and leaves the others' ports as closed as they were.
        let mut ports = rules
            .filter(|it| it.egress == rule.egress && it.pods.matches(&pods.labels))
            .flat_map(|it| &it.ports);
        !opening.is_loopback() && !ports.any(|it| opens(it, &pods, opening.port, opening.protocol))
    };
    let start = |fault: &str| {
        let message = format!(
            "{policy} opens {} port {}, which {pods} {fault}",
            opened.protocol, opened.port.value
        );
        Finding::new(RULE, Severity::Warning, message)
            .at(policy.object, opened.port.span, "opened here")
            .note("connections to the port that stays closed time out")
    };
    if let Some(name) = opened.port.name() {
        let is_known = pods
            .declared()
            .any(|(_, it)| it.name() == Some(name) && it.protocol == opened.protocol);
        if is_known
            || !is_port_name(name)
            || is_mesh_port_name(name)
            || pods.injected
            || pods.has_templated_names()
        {
            return None;
        }
        let closed = pods.fact.openings().find(|it| it.declared.is_some() && is_closed(it))?;
        let names = choices("pod's port names", pods.declared().filter_map(|(_, it)| it.name()));
        return Some(
            point_at(start("does not declare"), pods, closed)
                .help(format!("name a port of the pod, with its protocol; {names}")),
        );
    }
    let port = opened.port.port()?;
    if let Some(closed) = other_protocol(&pods, port, opened.protocol).filter(is_closed) {
        let finding = start(&format!("has only for {}", closed.protocol)).port(port);
        return Some(
            point_at(finding, pods, closed).help(format!("set `protocol: {}`", closed.protocol)),
        );
    }
    if may_listen(pods.running(), port) {
        return None;
    }
    let inquiry = Inquiry::new(scope.world, pods, port);
    let is_wanted = |it: &Opening<'_>| {
        inquiry.is_dialled(it, |dial: &Dial<'_>| dial.is_service() || dial.is_scrape())
            || inquiry.openings().count() == 1
    };
    let meant = [inquiry.offered(), inquiry.moved()]
        .into_iter()
        .flatten()
        .find(|meant| is_closed(&meant.opening))
        .or_else(|| {
            inquiry.find("no policy opens the port that the pod serves", |it| {
                !rule.egress && is_wanted(it) && is_closed(it)
            })
        })?;
    Some(inquiry.explain(start("is not known to have"), meant, &[]))
}

fn opens(opened: &PolicyPort, pods: &Pods, port: Port, protocol: Protocol) -> bool {
    let in_range = opened
        .port
        .number()
        .zip(opened.end)
        .is_some_and(|(first, last)| (first..=last).contains(&port.into()));
    opened.protocol == protocol
        && (in_range
            || matches!(opened.port.value, PortRef::Absent | PortRef::Unknown)
            || pods.resolve(&opened.port) == Some(port))
}
