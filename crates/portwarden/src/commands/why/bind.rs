//! A program that could not bind its port, and who has it.

use std::collections::BTreeSet;
use std::net::IpAddr;

use portwarden_check::{Listening, Settings};
use portwarden_manifest::Object;
use portwarden_model::{Collision, Finding, Host, Port, Severity, Socket};

use super::diagnose::{free_port, holding};
use super::scene::{Scene, is_on_host_network, statuses};
use crate::live::workload_of;
use crate::report::list;

/// As glibc, musl and Node.js put it.
const COMPLAINTS: [&str; 3] = ["address already in use", "address in use", "eaddrinuse"];

pub fn causes(scene: &Scene, settings: &Settings) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (container, status) in scene.unready() {
        let last_words = ["state", "lastState"]
            .map(|it| status.get(it).get("terminated").get("message").as_str());
        let logs =
            scene.logs.iter().filter(|(name, _)| name == container).map(|(_, log)| log.as_str());
        let lines = logs.chain(last_words.into_iter().flatten()).flat_map(str::lines);
        let complaints: Vec<_> = lines
            .map(str::to_lowercase)
            .filter(|line| COMPLAINTS.iter().any(|words| line.contains(words)))
            .collect();
        if !complaints.is_empty() {
            let named = complaints.iter().flat_map(|line| ports_in(line)).collect();
            findings.extend(explain(scene, container, named, settings));
        }
    }
    findings
}

/// The ports in a line of lower-case text. A time of day and a place in source code have colons too.
pub fn ports_in(line: &str) -> Vec<Port> {
    let words: Vec<_> = line
        .split(|c: char| c.is_whitespace() || "\"'`(),=/\\".contains(c))
        .map(|word| word.trim_end_matches([':', '.', ';']))
        .filter(|word| !word.is_empty())
        .collect();
    let is_host = |text: &str| {
        matches!(text, "" | "*" | "localhost")
            || text.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    };
    let ports = [""].iter().chain(&words).zip(&words).filter_map(|(before, word)| {
        match word.rsplit_once(':') {
            Some((host, port)) => port
                .parse()
                .ok()
                .filter(|_| is_host(host) && (!host.is_empty() || is_address_next(before))),
            None => word
                .parse()
                .ok()
                .filter(|_| *before == "port" || (!before.is_empty() && is_host(before))),
        }
    });
    ports.collect()
}

/// In JSON, `"pid":7` also ends in a colon and a number.
fn is_address_next(word: &str) -> bool {
    ["tcp", "udp", "addr", "bind", "listen", "port", "use"].iter().any(|it| word.contains(it))
        || matches!(word, "on" | "at" | "to")
}

fn explain(
    scene: &Scene,
    container: &str,
    named: BTreeSet<Port>,
    settings: &Settings,
) -> Vec<Finding> {
    let facts = scene.facts_of(&scene.pod, settings);
    let mut own = facts.listening();
    own.retain(|it| it.container == container);
    let holder =
        |port| holder(scene, container, port, own.iter().find(|it| it.port == port), settings);
    // Where the log names no port, the suspects are all that the container is known to have.
    let ports = if named.is_empty() { own.iter().map(|it| it.port).collect() } else { named };
    let held: Vec<_> = ports.iter().filter_map(|&port| holder(port)).collect();
    if held.is_empty() { vec![unknown_holder(scene, container, &ports)] } else { held }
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
                "container {container} fails to bind {port}{}: \"address already in use\"",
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
            start("pod-port-conflict", &format!("container {rival} of the same pod"))
                .help(format!("in {own}, have one of the two containers listen on another port"))
        } else {
            let finding = start("host-port-conflict", &workload_of(pod).to_string());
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
    let is_control_plane =
        scene.context.iter().filter(|it| it.kind() == "Node" && it.reference().name == node).any(
            |it| {
                let labels = it.root().get("metadata").get("labels");
                ["control-plane", "master"]
                    .iter()
                    .any(|role| labels.get(&format!("node-role.kubernetes.io/{role}")).exists())
            },
        );
    let reserved = settings
        .reserved()
        .into_iter()
        .filter(|_| is_on_host_network(&scene.pod))
        .find(|it| it.port == port.get() && (is_control_plane || !it.control_plane))?;
    Some(start("reserved-host-port", &reserved.owner).help(free_port(&own)))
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
        ("host-port-conflict", "a process that no pod's manifest shows", help)
    } else {
        let help = format!(
            "in {own}, see that no two containers, and no two settings of one, use that port"
        );
        ("pod-port-conflict", "a process in the same pod", help)
    };
    let finding =
        Finding::new(rule, Severity::Error, format!("{what} is held on node {node} by {holder}"))
            .at(
                scene.pod.reference(),
                None,
                format!("container {container} fails with \"address already in use\""),
            )
            .help(help);
    ports.iter().fold(finding, |finding, port| finding.port(*port))
}
