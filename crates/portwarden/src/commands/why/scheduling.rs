//! A pod that gets no node, because its ports are taken wherever it may go.

use std::collections::BTreeSet;

use portwarden_check::Settings;
use portwarden_manifest::Object;
use portwarden_model::{Finding, Rule, Severity};

use super::advice::{free_port, holding};
use super::scene::Scene;
use crate::live::pods::{HostPort, host_ports, node_of};
use crate::live::workload_of;
use crate::report::list;

const RULE: Rule = Rule::HostPortConflict;
const MOST_HOLDERS: usize = 5;
const PORTS_ARE_TAKEN: &str = "free ports";
/// What the scheduler says of nodes that were never meant for the pod.
const NOT_ITS_NODES: [&str; 5] =
    ["NodeAffinity", "node affinity/selector", "node name", "taint", "unschedulable"];

pub fn causes(scene: &Scene, settings: &Settings) -> Vec<Finding> {
    let (of_ports, mut others): (Vec<_>, Vec<_>) =
        scene.verdicts().into_iter().partition(|it| it.contains(PORTS_ARE_TAKEN));
    let blames_ports = !of_ports.is_empty() || node_of(&scene.pod).is_some();
    if !blames_ports && !others.is_empty() {
        return Vec::new();
    }
    others.retain(|verdict| !NOT_ITS_NODES.iter().any(|it| verdict.contains(it)));
    let mut findings = taken_ports(scene, blames_ports, settings);
    for finding in findings.iter_mut().filter(|_| !others.is_empty()) {
        finding.severity = Severity::Warning;
        finding.notes.push(format!(
            "where the port is free, the scheduler has other reasons: {}",
            others.join(", ")
        ));
        finding.help = format!("see to those first; failing that, {}", finding.help);
    }
    findings
}

/// Until the scheduler `blames_ports`, they count only if they leave the pod no node at all.
fn taken_ports(scene: &Scene, blames_ports: bool, settings: &Settings) -> Vec<Finding> {
    let (wanted, nodes) = (host_ports(&scene.pod), eligible_nodes(scene, settings));
    let holders_of = |wanted: &HostPort<'_>| -> Vec<Holder<'_>> {
        let holders = scene.others.iter().filter_map(|pod| {
            let node =
                node_of(pod).filter(|node| nodes.as_ref().is_none_or(|all| all.contains(*node)))?;
            let held = host_ports(pod).into_iter().find(|held| held.collides_with(wanted))?;
            Some(Holder { pod, container: held.container, node })
        });
        holders.collect()
    };
    let contested: Vec<_> = wanted
        .iter()
        .map(|port| (port, holders_of(port)))
        .filter(|(_, all)| !all.is_empty())
        .collect();
    let is_taken =
        |node: &String| contested.iter().flat_map(|(_, all)| all).any(|it| it.node == node);
    let has_no_room = nodes.as_ref().is_some_and(|nodes| nodes.iter().all(is_taken));
    if contested.is_empty() && blames_ports {
        return vec![unseen_holder(scene, &wanted)];
    }
    let contested = contested.iter().filter(|_| blames_ports || has_no_room);
    contested.map(|(port, holders)| conflict(scene, port, holders, settings)).collect()
}

struct Holder<'a> {
    pod: &'a Object,
    container: &'a str,
    node: &'a str,
}

/// `None` if that is not known.
fn eligible_nodes(scene: &Scene, settings: &Settings) -> Option<BTreeSet<String>> {
    if let Some(node) = scene.node() {
        return Some([node.to_owned()].into());
    }
    let facts = scene.facts_of(&scene.pod, settings);
    let (names, eligible) = (facts.node_names(), facts.listening().pop()?.nodes?);
    Some(eligible.iter().filter_map(|index| Some((*names.get(index)?).to_owned())).collect())
}

fn conflict(
    scene: &Scene,
    wanted: &HostPort<'_>,
    holders: &[Holder<'_>],
    settings: &Settings,
) -> Finding {
    let HostPort { container, port, protocol, .. } = wanted;
    let distinct = |of: fn(&Holder<'_>) -> String| {
        holders.iter().map(of).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>()
    };
    let (nodes, workloads) =
        (distinct(|it| it.node.to_owned()), distinct(|it| workload_of(it.pod).to_string()));
    let message = format!(
        "{protocol} port {port} is held by {} on {} {}",
        list(&workloads),
        if nodes.len() == 1 { "node" } else { "nodes" },
        list(&nodes)
    );
    let mut finding = Finding::new(RULE, Severity::Error, message).port(*port).at(
        scene.pod.reference(),
        None,
        format!("container {container} declares {port}"),
    );
    for holder in holders.iter().take(MOST_HOLDERS) {
        finding = holding(finding, holder.pod, holder.container, *port);
    }
    // A declaration that did not follow its listener, on either side, is the likeliest cause.
    let parties =
        [&scene.pod].into_iter().chain(holders.iter().take(MOST_HOLDERS).map(|it| it.pod));
    for pod in parties {
        let mut faults = scene.faults_of(pod, settings).into_iter();
        let stale = faults.find(|it| {
            it.rule == Rule::ListenPortMismatch && it.ports.first() == Some(&(*port).into())
        });
        if let Some((bound, message)) = stale.and_then(|it| Some((*it.ports.get(1)?, it.message))) {
            let help =
                format!("in {}, declare and dial {bound} in place of {port}", workload_of(pod));
            return finding.port(bound).note(message).help(help);
        }
    }
    finding.help(remedy(scene, holders))
}

fn remedy(scene: &Scene, holders: &[Holder<'_>]) -> String {
    let own = workload_of(&scene.pod);
    let revision = |pod: &Object| {
        let labels = pod.root().get("metadata").get("labels");
        ["pod-template-hash", "controller-revision-hash"].map(|key| labels.get(key).to_json())
    };
    let is_leaving =
        |it: &&Holder<'_>| it.pod.root().get("metadata").get("deletionTimestamp").exists();
    let mut siblings = holders.iter().filter(|holder| workload_of(holder.pod) == own).peekable();
    if let Some(holder) = holders.iter().find(is_leaving) {
        format!(
            "{} is being deleted, and frees the port when it is gone; if it lingers, see to node {}",
            holder.pod.reference(),
            holder.node
        )
    } else if siblings.peek().is_none() {
        format!("{}, or keep it and the holder on different nodes", free_port(&own))
    } else if siblings.any(|holder| revision(holder.pod) != revision(&scene.pod)) {
        format!(
            "the old pods of {own} wait for this one, which waits for their port: set maxSurge to 0 and maxUnavailable to 1"
        )
    } else {
        format!(
            "each replica of {own} needs a node of its own: run fewer, allow more nodes, or drop the host port"
        )
    }
}

fn unseen_holder(scene: &Scene, wanted: &[HostPort<'_>]) -> Finding {
    let ports: Vec<_> = wanted.iter().map(|it| format!("{}/{}", it.port, it.protocol)).collect();
    let place = scene.node().map_or("its nodes".to_owned(), |node| format!("node {node}"));
    let message = format!("one of its host ports ({}) was taken on {place}", list(&ports));
    let finding = Finding::new(RULE, Severity::Error, message)
        .at(scene.pod.reference(), None, "")
        .note("the holder has left since, or is in a namespace whose pods you may not list")
        .help(format!(
            "ask somebody who may list all pods, or {}",
            free_port(&workload_of(&scene.pod))
        ));
    wanted.iter().fold(finding, |finding, it| finding.port(it.port))
}
