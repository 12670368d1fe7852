//! Settings that are each fine, and cannot all hold.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use portwarden_model::{Finding, Severity};

use super::Files;
use crate::{
    Refusal,
    cluster::{Node, Selectors, Template},
    config::conflicts,
};

portwarden_model::page! {
    /// Settings of HostNetworkTemplates cannot all hold on a node, or give one address to two nodes.
    ///
    /// **Error** if the selectors or the Nodes in the input show it. The operator leaves those nodes as they are.
    /// **Warning** for an address in a template without a `nodeSelector`, which is right only in a cluster of one node.
    ///
    /// ```yaml
    /// interfaceConfig:
    /// - {name: eth1, ipv4: {address: [10.0.0.5/24]}}
    /// ```
    NodeNetworkConflict
}

type Labels = BTreeMap<String, String>;

pub(super) fn findings(
    files: &Files,
    templates: &[Template],
    nodes: &BTreeMap<&str, Node>,
) -> Vec<Finding> {
    // Without Nodes, each selector stands for a node that has just its labels.
    let selectors: BTreeSet<_> =
        templates.iter().flat_map(|own| &own.content).map(|own| &own.selector).collect();
    let places: Vec<_> = if nodes.is_empty() {
        selectors.into_iter().map(|labels| (None, labels)).collect()
    } else {
        nodes.iter().map(|(name, node)| (Some(*name), &node.labels)).collect()
    };
    let index = Selectors::new(templates.iter());
    let (mut findings, mut reported, mut judged, mut holders) =
        (Vec::new(), HashSet::new(), HashSet::new(), HashMap::new());
    let mut report = |severity, refusal: Refusal, help: &str| {
        let first =
            refusal.origins.first().map(|origin| (origin.template.clone(), origin.field.clone()));
        if reported.insert(first) {
            findings.push(files.finding(RULE, severity, &refusal).help(help));
        }
    };
    for (node, labels) in places {
        let selecting = index.selecting(labels);
        if judged.insert(selecting.iter().map(|own| &own.revision.name).collect::<Vec<_>>()) {
            for refusal in conflicts(selecting.iter().flat_map(|own| &own.settings)) {
                report(
                    Severity::Error,
                    refusal,
                    "keep one of them, or put them in templates that select different nodes",
                );
            }
        }
        for (content, (ip, origin)) in
            selecting.iter().flat_map(|own| own.addresses().map(move |address| (own, address)))
        {
            let help = "give each node a template of its own, selected by kubernetes.io/hostname";
            let (other, their_labels, rival) = *holders.entry(ip).or_insert((node, labels, origin));
            let mut refusal = origin.refusal(match node.zip(other) {
                Some((node, other)) => {
                    format!("the address {ip} would be on both {other} and {node}")
                }
                None => format!("the address {ip} would be on more than one node"),
            });
            refusal.origins.extend((rival != origin).then(|| rival.clone()));
            if node != other
                || node.is_none() && rival != origin && exclude_each_other(labels, their_labels)
            {
                report(Severity::Error, refusal, help);
            } else if node.is_none() && content.selector.is_empty() {
                report(
                    Severity::Warning,
                    origin.refusal(format!("every node would get the address {ip}")),
                    help,
                );
            }
        }
    }
    findings
}

fn exclude_each_other(one: &Labels, other: &Labels) -> bool {
    one.iter().any(|(key, value)| other.get(key).is_some_and(|theirs| theirs != value))
}
