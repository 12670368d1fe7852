//! A program that could not bind its port, and who has it.

use std::collections::BTreeSet;

use portwarden_check::{CONTROL_PLANE_LABELS, Listening, Settings};
use portwarden_manifest::{Node, Object};
use portwarden_model::{Collision, Finding, Host, Port, Protocol, Rule, Severity, Socket};

use super::advice::{free_port, holding};
use super::log::complaints;
use super::scene::{Scene, statuses};
use crate::live::{pods::is_on_host_network, workload_of};
use crate::report::list;

/// The exit codes of a program that was told to stop, or killed.
const STOPPED: [i64; 3] = [0, 137, 143];

/// How well a log shows that a failed bind is the trouble now.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
enum Evidence {
    /// The program went on, or has been started again.
    Past,
    /// Its latest run said it last but did not fail, or failed but said more.
    Latest,
    Fatal,
}

pub fn causes(scene: &Scene, settings: &Settings) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (container, status) in scene.unready() {
        let all = evidence(scene, container, status);
        let Some(best) = all.iter().map(|(weight, _)| *weight).max() else { continue };
        let named =
            all.into_iter().filter(|(weight, _)| *weight == best).flat_map(|(_, ports)| ports);
        findings.extend(explain(scene, container, named.collect(), best, settings));
    }
    findings
}

/// The ports of each complaint in a container's current and previous runs.
fn evidence(scene: &Scene, container: &str, status: Node<'_>) -> Vec<(Evidence, Vec<Port>)> {
    let is_waiting = status.get("state").get("waiting").exists();
    let mut all = Vec::new();
    for (field, is_previous) in [("state", false), ("lastState", true)] {
        let end = status.get(field).get("terminated");
        let has_failed = end.get("exitCode").as_i64().is_some_and(|code| !STOPPED.contains(&code));
        let logs = scene.logs.iter().filter(|(run, _)| *run == (container.to_owned(), is_previous));
        let texts = logs.map(|(_, log)| log.as_str()).chain(end.get("message").as_str());
        all.extend(texts.flat_map(complaints).map(|complaint| {
            // While it waits to be restarted, its previous run is its latest.
            let weight = match (is_previous == is_waiting, complaint.is_last, has_failed) {
                (true, true, true) => Evidence::Fatal,
                (true, true, false) | (true, false, true) => Evidence::Latest,
                _ => Evidence::Past,
            };
            (weight, complaint.ports)
        }));
    }
    all
}

fn explain(
    scene: &Scene,
    container: &str,
    named: BTreeSet<Port>,
    evidence: Evidence,
    settings: &Settings,
) -> Vec<Finding> {
    let facts = scene.facts_of(&scene.pod, settings);
    let mut own = facts.listening();
    own.retain(|it| it.container == container);
    let holder =
        |port| holder(scene, container, port, own.iter().find(|it| it.port == port), settings);
    // Where the log names no port, the suspects are all that the container is known to have.
    let ports = if named.is_empty() { own.iter().map(|it| it.port).collect() } else { named };
    let mut findings: Vec<_> = ports.iter().filter_map(|&port| holder(port)).collect();
    // An old complaint counts only while somebody is seen to hold the port.
    if findings.is_empty() && evidence > Evidence::Past {
        findings.push(unknown_holder(scene, container, &ports));
    }
    for finding in findings.iter_mut().filter(|_| evidence < Evidence::Fatal) {
        finding.severity = Severity::Warning;
        finding.notes.push(
            "its latest run did not end with that error, so the cause may be another".to_owned(),
        );
    }
    findings
}

fn holder(
    scene: &Scene,
    container: &str,
    port: Port,
    wanted: Option<&Listening<'_>>,
    settings: &Settings,
) -> Option<Finding> {
    let (node, own) = (scene.node()?, workload_of(&scene.pod));
    let start = |rule, holder: &str| {
        let message = format!("port {port} is held by {holder} on node {node}");
        let origin = wanted
            .filter(|it| !it.origin.is_empty())
            .map(|it| format!(" ({})", it.origin.join(" > ")));
        Finding::new(rule, Severity::Error, message).port(port).at(
            scene.pod.reference(),
            None,
            format!(
                "container {container} failed to bind {port}{}: \"address already in use\"",
                origin.unwrap_or_default()
            ),
        )
    };
    for pod in scene.suspects() {
        let is_own = pod.reference() == scene.pod.reference();
        let facts = scene.facts_of(pod, settings);
        let listening = facts.listening();
        let collides = |it: &&Listening<'_>| {
            wanted.is_none_or(|wanted| socket(wanted).collision(&socket(it)) != Collision::Never)
        };
        let binding = listening.iter().filter(|it| it.port == port).filter(collides);
        // The facts put a port that a sibling only declares down to this container's listener.
        let declaring = declaring(pod, port).filter(|_| is_own);
        let mut rivals = binding.map(|it| it.container).chain(declaring);
        let rival = rivals.find(|it| !(is_own && *it == container) && is_running(pod, it));
        let Some(rival) = rival else { continue };
        return Some(if is_own {
            start(Rule::PodPortConflict, &format!("container {rival} of the same pod"))
                .help(format!("in {own}, have one of the two containers listen on another port"))
        } else {
            let finding = start(Rule::HostPortConflict, &workload_of(pod).to_string());
            let help = if workload_of(pod) == own {
                format!(
                    "declare {port} as a containerPort in {own}, so that the scheduler keeps its pods apart"
                )
            } else {
                format!("{}, or keep it and the holder on different nodes", free_port(&own))
            };
            holding(finding, pod, rival, port).help(help)
        });
    }
    let mut nodes = scene.context.iter().filter(|it| it.kind() == "Node");
    let labels = nodes
        .find(|it| it.reference().name == node)
        .map(|it| it.root().get("metadata").get("labels"));
    let is_control_plane =
        CONTROL_PLANE_LABELS.iter().any(|it| labels.unwrap_or_default().get(it).exists());
    let is_tcp = wanted.is_none_or(|it| it.protocol == Protocol::Tcp);
    let reserved = settings
        .reserved()
        .into_iter()
        .filter(|_| is_tcp && is_on_host_network(&scene.pod))
        .find(|it| it.port == port.get() && (is_control_plane || !it.control_plane))?;
    Some(start(Rule::ReservedHostPort, &reserved.owner).help(free_port(&own)))
}

fn declaring(pod: &Object, port: Port) -> impl Iterator<Item = &str> {
    let spec = pod.root().get("spec");
    let containers = spec.get("initContainers").items().chain(spec.get("containers").items());
    containers.filter_map(move |container| {
        let mut ports = container.get("ports").items();
        let declares = ports.any(|it| it.get("containerPort").as_i64() == Some(port.into()));
        container.get("name").as_str().filter(|_| declares)
    })
}

fn socket(listening: &Listening<'_>) -> Socket {
    let host = listening.host.cloned().unwrap_or(Host::Any);
    Socket { host, port: listening.port, protocol: listening.protocol }
}

/// One that has crashed holds nothing.
fn is_running(pod: &Object, container: &str) -> bool {
    statuses(pod)
        .any(|(name, status)| name == container && status.get("state").get("running").exists())
}

fn unknown_holder(scene: &Scene, container: &str, ports: &BTreeSet<Port>) -> Finding {
    let (node, own) = (scene.node().unwrap_or_default(), workload_of(&scene.pod));
    let numbers: Vec<_> = ports.iter().map(Port::to_string).collect();
    let what = match &numbers[..] {
        [] => "a port".to_owned(),
        [only] => format!("port {only}"),
        _ => format!("one of the ports {}", list(&numbers)),
    };
    let (rule, holder, help) = if is_on_host_network(&scene.pod) {
        let help = format!(
            "run `ss -ltunp` on {node} to see the process; stop it, or {}",
            free_port(&own)
        );
        (Rule::HostPortConflict, "; no pod is known to hold it", help)
    } else {
        let help = format!(
            "in {own}, see that no two containers, and no two settings of one, use that port"
        );
        (Rule::PodPortConflict, ", inside the pod itself", help)
    };
    let finding =
        Finding::new(rule, Severity::Error, format!("{what} was in use on node {node}{holder}"))
            .at(
                scene.pod.reference(),
                None,
                format!("container {container} failed with \"address already in use\""),
            )
            .help(help);
    ports.iter().fold(finding, |finding, port| finding.port(*port))
}
