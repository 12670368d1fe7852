//! One cause gives one finding.

use std::collections::{BTreeSet, HashMap, HashSet};

use portwarden_model::{Finding, Rule, Severity};

/// Leaves one finding for one cause, in a stable order.
pub(crate) fn dedup(mut findings: Vec<Finding>) -> Vec<Finding> {
    drop_explained_mismatches(&mut findings);
    drop_sockets_with_known_owners(&mut findings);
    findings.sort_by(|a, b| order(a).cmp(&order(b)));
    findings.dedup();
    let mut findings = merge_clashes(findings);
    for finding in &mut findings {
        finding.notes.dedup();
    }
    findings
}

fn order(finding: &Finding) -> impl Ord {
    let place = finding.locations.first().map(|it| (it.span.is_none(), it.span, &it.object));
    (place, finding.rule, &finding.message)
}

/// A clash that names a second port has a stale declaration as its cause, and says all that the mismatch would.
fn drop_explained_mismatches(findings: &mut Vec<Finding>) {
    let clashes = [Rule::HostPortConflict, Rule::ReservedHostPort, Rule::PodPortConflict];
    let cause = |it: &Finding, severity| {
        (it.locations.first().map(|first| first.object.clone()), it.ports.clone(), severity)
    };
    let explaining = findings.iter().filter(|it| clashes.contains(&it.rule) && it.ports.len() > 1);
    let explained: HashSet<_> = explaining.map(|it| cause(it, it.severity)).collect();
    findings.retain(|it| {
        let is_explained = || {
            [it.severity, Severity::Error]
                .into_iter()
                .any(|severity| explained.contains(&cause(it, severity)))
        };
        it.rule != Rule::ListenPortMismatch || !is_explained()
    });
}

/// That the kubelet holds a port says more than that something does.
fn drop_sockets_with_known_owners(findings: &mut Vec<Finding>) {
    let claim =
        |it: &Finding| (it.locations.first().map(|first| first.object.clone()), it.ports.clone());
    let reserved = findings.iter().filter(|it| it.rule == Rule::ReservedHostPort);
    let known: HashMap<_, _> = reserved.map(|it| (claim(it), it.severity)).collect();
    findings
        .retain(|it| it.rule != Rule::HostPortInUse || known.get(&claim(it)) < Some(&it.severity));
}

/// The same workloads that clash on several host ports have one thing wrong with them.
fn merge_clashes(findings: Vec<Finding>) -> Vec<Finding> {
    let mut merged = Vec::<Finding>::with_capacity(findings.len());
    let mut positions = HashMap::new();
    for finding in findings {
        if let (true, &[port]) = (finding.rule == Rule::HostPortConflict, &finding.ports[..]) {
            let parties: BTreeSet<_> =
                finding.locations.iter().map(|it| it.object.clone()).collect();
            let position = *positions.entry((parties, finding.severity)).or_insert(merged.len());
            if let Some(first) = merged.get_mut(position) {
                if !first.ports.contains(&port) {
                    first.ports.push(port);
                    first.notes.push(format!("the same goes for port {port}"));
                }
                continue;
            }
        }
        merged.push(finding);
    }
    merged
}
