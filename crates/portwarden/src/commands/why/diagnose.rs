//! From a scene to the faults that explain it, the likeliest first.

use std::collections::BTreeSet;

use portwarden_check::Settings;
use portwarden_manifest::Object;
use portwarden_model::{Finding, ObjectRef, Port, Severity};

use super::scene::{Scene, node_of};
use super::{bind, scheduling};
use crate::live::workload_of;
use crate::report::list;

/// The faults that keep a pod from getting a node, and those that keep it from becoming Ready there.
const UNPLACED: [&str; 1] = ["no-eligible-node"];
const UNREADY: [&str; 6] = [
    "fragile-host-path",
    "invalid-listen-address",
    "listen-port-mismatch",
    "loopback-unreachable",
    "probe-port-mismatch",
    "service-link-collision",
];

pub fn diagnose(scene: &Scene, settings: &Settings) -> Vec<Finding> {
    if scene.is_well() {
        return Vec::new();
    }
    let (seen, rules) = if scene.lacks_a_node() {
        (scheduling::causes(scene, settings), &UNPLACED[..])
    } else {
        (bind::causes(scene, settings), &UNREADY[..])
    };
    if !seen.is_empty() {
        return seen;
    }
    let mut faults = scene.faults_of(&scene.pod, settings);
    faults.retain(|fault| rules.contains(&fault.rule) && fits(fault, scene));
    for fault in &mut faults {
        fault.notes.extend(node_of(&scene.pod).map(|node| format!("the pod is on node {node}")));
        fault.help = format!("in {}, {}", workload_of(&scene.pod), fault.help);
        fault.fix = None;
    }
    if faults.is_empty() { refused_probes(scene, settings) } else { faults }
}

/// A fault of a port explains nothing while no container has run, as when an image cannot be pulled.
fn fits(fault: &Finding, scene: &Scene) -> bool {
    let has_run = !scene.ended_runs().is_empty();
    match fault.rule {
        "no-eligible-node" | "fragile-host-path" => !has_run || fault.severity == Severity::Error,
        // These rules also speak of Services, which no pod waits for.
        "listen-port-mismatch" | "loopback-unreachable" => {
            let labels = fault.locations.iter().map(|place| &place.label);
            has_run && labels.chain(&fault.notes).any(|words| words.contains(" probe"))
        }
        _ => has_run,
    }
}

/// What the kubelet saw, where no manifest shows why.
fn refused_probes(scene: &Scene, settings: &Settings) -> Vec<Finding> {
    // A program that ends by itself refuses probes too, and they are not its trouble.
    let is_killed = |field| {
        scene.events.iter().map(Object::root).any(|event| {
            event.get("reason").as_str() == Some("Killing")
                && event.get("involvedObject").get("fieldPath").as_str() == Some(field)
        })
    };
    let refusals = scene.events.iter().map(Object::root).filter_map(|event| {
        let message =
            event.get("message").as_str().filter(|it| it.contains("connection refused"))?;
        let port = *bind::ports_in(message.rsplit_once("dial tcp")?.1).first()?;
        let field = event.get("involvedObject").get("fieldPath").as_str()?;
        let container = field.split_once('{')?.1.strip_suffix('}')?;
        let (_, status) = scene.unready().find(|(name, _)| *name == container)?;
        (status.get("state").get("running").exists() || is_killed(field))
            .then_some((container, port))
    });
    let (facts, node) = (scene.facts_of(&scene.pod, settings), scene.node().unwrap_or_default());
    let explain = |(container, port): (&str, Port)| {
        let others =
            facts.listening().into_iter().filter(|it| it.container == container && it.port != port);
        let others: Vec<_> = others.map(|it| it.port.to_string()).collect();
        let message = format!("nothing listens on port {port} of the pod on node {node}");
        let mut finding = Finding::new("probe-port-mismatch", Severity::Warning, message)
            .port(port)
            .at(
                scene.pod.reference(),
                None,
                format!("a probe of container {container} is refused there"),
            )
            .note("the program may still be starting, or listen on another port or on loopback")
            .help(format!("in {}, probe the port that the program binds", workload_of(&scene.pod)));
        finding.notes.extend(
            (!others.is_empty()).then(|| format!("the container also has {}", list(&others))),
        );
        finding
    };
    refusals.collect::<BTreeSet<_>>().into_iter().map(explain).collect()
}

/// Points at the holder of a port.
pub fn holding(finding: Finding, pod: &Object, container: &str, port: Port) -> Finding {
    let node = node_of(pod).unwrap_or_default();
    finding.at(pod.reference(), None, format!("container {container} holds {port} on node {node}"))
}

pub fn free_port(workload: &ObjectRef) -> String {
    format!("move {workload} to a free port (`portwarden ports --cluster --free` suggests one)")
}
