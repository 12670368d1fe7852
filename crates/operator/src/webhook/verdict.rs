//! From the findings that a request brings to what its sender is told.

use std::collections::BTreeSet;

use portwarden_model::{Finding, ObjectRef, Rule, Severity};

use super::review::Answer;
use crate::inventory::{describe, is_conflict};

/// Keeps the findings that go beyond what was wrong `before`, so that a partial repair passes.
pub(super) fn keep_worse(findings: &mut Vec<Finding>, before: &[Finding]) {
    findings.retain(|new| {
        !before.iter().any(|old| {
            old.rule == new.rule
                && old.severity >= new.severity
                && new.ports.iter().all(|port| old.ports.contains(port))
                && objects(new).is_subset(&objects(old))
                // With no port to tell two faults apart, their words must.
                && (!new.ports.is_empty() || old.message == new.message)
        })
    });
}

/// The finding's objects in other namespaces than this one.
pub(super) fn foreign<'a>(
    finding: &'a Finding,
    namespace: &'a str,
) -> impl Iterator<Item = &'a ObjectRef> {
    let objects = finding.locations.iter().map(|location| &location.object);
    objects
        .filter(move |object| object.namespace.as_deref().is_some_and(|other| other != namespace))
}

/// Of the objects outside the request's `namespace`, only the `readable` ones are named.
pub(super) fn answer(
    findings: &[Finding],
    enforce: bool,
    namespace: &str,
    readable: &BTreeSet<ObjectRef>,
) -> Answer {
    let tell = |finding: &Finding| {
        let may_know_all = foreign(finding, namespace).all(|object| readable.contains(object));
        line(finding, (!may_know_all).then_some(namespace))
    };
    let (denials, warnings): (Vec<_>, Vec<_>) =
        findings.iter().partition(|finding| enforce && denies(finding));
    let lines = |findings: Vec<&Finding>| findings.into_iter().map(tell).collect::<Vec<_>>();
    let denial = (!denials.is_empty()).then(|| format!("\n{}", lines(denials).join("\n")));
    Answer { denial, warnings: lines(warnings), patch: None }
}

/// Objects arrive one at a time. Where two must agree, either would be refused for the other's old version, and
/// neither could change; so only a clash, or a fault that no other object could mend, denies.
fn denies(finding: &Finding) -> bool {
    let stands_alone = objects(finding).len() <= 1
        || matches!(finding.rule, Rule::InvalidListenAddress | Rule::PodPortConflict);
    // Only the API server knows its range, and it refuses what is outside by itself.
    let is_sure = finding.severity == Severity::Error && finding.rule != Rule::NodePortRange;
    is_sure && (stands_alone || is_conflict(finding))
}

fn objects(finding: &Finding) -> BTreeSet<&ObjectRef> {
    finding.locations.iter().map(|location| &location.object).collect()
}

pub(super) fn line(finding: &Finding, audience: Option<&str>) -> String {
    format!("{}[{}]: {}", finding.severity, finding.rule, describe(finding, audience))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finding(rule: Rule, ports: &[i64], objects: &[(&str, &str)]) -> Finding {
        let finding =
            Finding::new(rule, Severity::Error, "secret-app clashes").ports(ports.iter().copied());
        objects.iter().fold(finding, |finding, (namespace, name)| {
            finding.at(
                &ObjectRef::new("DaemonSet", Some(namespace), name),
                None,
                format!("{name} is here"),
            )
        })
    }

    #[test]
    fn only_what_goes_beyond_the_old_faults_is_kept() {
        let [a, b, c] = [("ns", "a"), ("ns", "b"), ("ns", "c")];
        let conflict = |ports, objects| finding(Rule::HostPortConflict, ports, objects);
        let (pair, other_pair) = ([a, b], [a, c]);
        let worse = [conflict(&[81], &pair), conflict(&[80], &other_pair)];
        let mut findings = [&worse[..], &[conflict(&[80], &pair)]].concat();
        keep_worse(&mut findings, &[conflict(&[80, 443], &pair)]);
        assert_eq!(findings, worse);
    }

    #[test]
    fn a_partner_that_may_yet_change_only_warns() {
        let pair = [("ns", "a"), ("ns", "b")];
        let findings = [
            finding(Rule::HostPortConflict, &[80], &pair),
            finding(Rule::ProbePortMismatch, &[80], &pair[..1]),
            finding(Rule::ServiceTargetMismatch, &[80], &pair),
        ];
        let enforced = answer(&findings, true, "ns", &BTreeSet::new());
        assert_eq!(enforced.denial.unwrap().trim().lines().count(), 2);
        assert!(
            matches!(&enforced.warnings[..], [only] if only.contains("service-target-mismatch"))
        );
        let advised = answer(&findings, false, "ns", &BTreeSet::new());
        assert_eq!((advised.denial, advised.warnings.len()), (None, 3));
    }

    #[test]
    fn the_range_of_node_ports_is_left_to_the_api_server() {
        let verdict = answer(
            &[finding(Rule::NodePortRange, &[443], &[("ns", "a")])],
            true,
            "ns",
            &BTreeSet::new(),
        );
        assert_eq!((verdict.denial, verdict.warnings.len()), (None, 1));
    }

    #[test]
    fn an_object_in_another_namespace_is_named_only_if_it_is_readable() {
        let clash =
            finding(Rule::HostPortConflict, &[80], &[("mine", "web"), ("theirs", "secret-app")]);
        let expected = "error[host-port-conflict]: DaemonSet/mine/web and an object in another namespace are at odds over port 80 \
            (help: use another port, or have an administrator run `portwarden ports --cluster --port 80`)";
        let holder = clash.locations[1].object.clone();
        let findings = [clash];
        assert_eq!(answer(&findings, false, "mine", &BTreeSet::new()).warnings, [expected]);
        let told = answer(&findings, true, "mine", &BTreeSet::from([holder])).denial.unwrap();
        assert!(told.contains("DaemonSet/theirs/secret-app"));
    }
}
