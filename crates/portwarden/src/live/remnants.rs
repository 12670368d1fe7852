//! Host ports that running pods hold, and that their workload's template does not show.
//!
//! The rules know a pod through its workload. That misleads while a rollout is under way, paused or left to `OnDelete`,
//! so each such pod is put before them as a pod of its own, with those ports alone.

use std::collections::{HashMap, HashSet};

use portwarden_check::{Facts, Listening, Settings};
use portwarden_manifest::Object;
use portwarden_model::{Finding, Host, ObjectRef, Port, Protocol, Rule, Severity};
use serde_json::{Value, json};

use super::Overlay;
use super::controller::Version;
use super::inputs::is_input;
use super::owner::{controller_of, workload_of};
use super::pods::{host_ports, is_on_host_network, may_hold_a_host_port, node_of};

/// Takes out the pods with host ports that a workload among `objects` stands for, and names that workload.
pub fn set_aside(objects: &mut Vec<Object>) -> Vec<(ObjectRef, Object)> {
    let makes_pods = |object: &&Object| {
        let spec = object.root().get("spec");
        object.kind() != "Workload"
            && ["template", "jobTemplate"].iter().any(|it| spec.get(it).exists())
    };
    let owners: HashMap<_, _> = objects
        .iter()
        .filter(makes_pods)
        .map(|it| (it.reference().clone(), controller_of(it)))
        .collect();
    let mut pods = Vec::new();
    objects.retain(|object| {
        if object.kind() != "Pod" || !may_hold_a_host_port(object) {
            return true;
        }
        let nearest = workload_of(object);
        let Some(above) = owners.get(&nearest) else { return true };
        // A CronJob stands for its Jobs, and a Rollout for its ReplicaSets.
        let top = above.clone().filter(|it| owners.contains_key(it));
        pods.push((top.unwrap_or(nearest), object.clone()));
        false
    });
    pods
}

pub struct Remnants(HashMap<ObjectRef, Remnant>);

#[derive(Clone)]
struct Remnant {
    pod: Object,
    workload: ObjectRef,
    ports: Vec<Held>,
}

#[derive(Clone)]
struct Held {
    container: String,
    port: Port,
    protocol: Protocol,
    is_declared: bool,
    /// As an item of a container's `ports`.
    declaration: Value,
}

impl Remnants {
    /// A pod that matches its template today is taken to follow the files, if its workload rolls by itself.
    pub fn add_to(
        overlay: &mut Overlay,
        pods: &[(ObjectRef, Object)],
        settings: &Settings,
    ) -> Self {
        let all = running(pods, &overlay.before, settings);
        let before = unaccounted(all.clone(), &overlay.before, settings);
        let changed: HashMap<_, _> =
            overlay.changed.iter().map(|it| (it.reference(), it)).collect();
        let is_spared = |it: &Remnant| {
            Version::of(&it.workload, &changed)
                .is_some_and(|new| new.spares(&it.pod.reference().name))
        };
        let lagging = before.iter().filter(|it| !is_spared(it)).cloned();
        let unmoved = all.into_iter().filter(is_spared).chain(lagging);
        let after = unaccounted(unmoved.collect(), &overlay.after, settings);
        let staying: HashSet<_> = after.iter().map(|it| it.pod.reference()).collect();
        let ending = before.iter().map(|it| it.pod.reference()).filter(|it| !staying.contains(it));
        overlay.removed.extend(ending.cloned());
        overlay.before.splice(..0, before.iter().map(Remnant::to_pod));
        overlay.after.splice(..0, after.iter().map(Remnant::to_pod));
        Self(before.into_iter().chain(after).map(|it| (it.pod.reference().clone(), it)).collect())
    }

    /// Says why a pod stands alone in a clash. Whatever else is found in a remnant is not true of the real pod.
    pub fn explain(&self, mut findings: Vec<Finding>) -> Vec<Finding> {
        findings.retain_mut(|finding| {
            let involved: Vec<_> =
                finding.locations.iter().filter_map(|it| self.0.get(&it.object)).collect();
            let Some(first) = involved.first() else { return true };
            let mut held = involved.iter().flat_map(|it| &it.ports);
            if held.any(|it| !it.is_declared && finding.ports.contains(&it.port.into())) {
                finding.severity = Severity::Warning;
                finding.notes = vec![
                    "the scheduler does not see this port, which is bound and not declared"
                        .to_owned(),
                ];
            }
            let (pod, workload) = (&first.pod.reference().name, &first.workload);
            finding.notes.push(format!(
                "Pod {pod} still holds it, though the template of {workload} does not"
            ));
            finding.rule == Rule::HostPortConflict
        });
        findings
    }
}

/// Every host port of the pods that are on a node, and are not on their way out.
fn running(pods: &[(ObjectRef, Object)], objects: &[Object], settings: &Settings) -> Vec<Remnant> {
    let pods = pods.iter().filter(|(_, pod)| {
        node_of(pod).is_some() && !pod.root().get("metadata").get("deletionTimestamp").exists()
    });
    let inputs = objects.iter().filter(|it| is_input(it));
    let facts = Facts::gather(inputs.chain(pods.clone().map(|(_, pod)| pod)), settings);
    let listening = by_object(&facts);
    let remnant = |(workload, pod): &(ObjectRef, Object)| {
        let ports = listening.get(pod.reference()).into_iter().flatten();
        let ports = ports.filter_map(|listening| Held::of(listening, pod)).collect();
        Remnant { pod: pod.clone(), workload: workload.clone(), ports }
    };
    pods.map(remnant).collect()
}

/// Keeps the ports that the workloads among `objects` do not claim on that node. A pod goes with its workload.
fn unaccounted(mut all: Vec<Remnant>, objects: &[Object], settings: &Settings) -> Vec<Remnant> {
    let wanted: HashSet<_> = all.iter().map(|it| &it.workload).collect();
    let workloads: Vec<_> = objects.iter().filter(|it| wanted.contains(it.reference())).collect();
    let context = objects.iter().filter(|it| is_input(it) || it.kind() == "Node");
    let facts = Facts::gather(context.chain(workloads.iter().copied()), settings);
    let present: HashSet<_> = workloads.iter().map(|it| it.reference()).collect();
    let claims = by_object(&facts);
    let nodes: HashMap<_, _> = facts.node_names().into_iter().zip(0..).collect();
    all.retain_mut(|Remnant { pod, workload, ports }| {
        let node = node_of(pod).and_then(|name| nodes.get(name).copied());
        ports.retain(|held| {
            !claims.get(workload).into_iter().flatten().any(|claim| {
                (claim.host_port, claim.protocol) == (Some(held.port), held.protocol)
                    && claim
                        .nodes
                        .as_ref()
                        .zip(node)
                        .is_none_or(|(all, node)| all.iter().any(|it| it == node))
            })
        });
        !ports.is_empty() && present.contains(workload)
    });
    all
}

fn by_object(facts: &Facts) -> HashMap<&ObjectRef, Vec<Listening<'_>>> {
    let mut all = HashMap::<_, Vec<_>>::new();
    for listening in facts.listening() {
        all.entry(listening.object).or_default().push(listening);
    }
    all
}

impl Held {
    fn of(listening: &Listening<'_>, pod: &Object) -> Option<Self> {
        let (port, protocol) = (listening.host_port?, listening.protocol);
        let declared =
            host_ports(pod).into_iter().find(|it| (it.port, it.protocol) == (port, protocol));
        let bound = listening.host.filter(|host| !host.is_wildcard()).and_then(Host::ip);
        let address = declared.map_or_else(|| json!(bound), |it| json!(it.address));
        let declaration = json!({
            "name": listening.name, "protocol": protocol.as_str(), "hostIP": address,
            "containerPort": listening.port.get(), "hostPort": port.get(),
        });
        let container = listening.container.to_owned();
        Some(Self { container, port, protocol, is_declared: listening.declared, declaration })
    }
}

impl Remnant {
    fn to_pod(&self) -> Object {
        let containers = self.ports.chunk_by(|a, b| a.container == b.container).map(|ports| {
            let declarations: Vec<_> = ports.iter().map(|it| &it.declaration).collect();
            // The real image would bring its default listeners.
            json!({"name": ports.first().map(|it| &it.container), "image": "unknown", "ports": declarations})
        });
        let (namespace, name) = (&self.pod.reference().namespace, &self.pod.reference().name);
        Object::from_json(&json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": namespace, "name": name},
            "spec": {
                "nodeName": node_of(&self.pod), "hostNetwork": is_on_host_network(&self.pod),
                "tolerations": [{"operator": "Exists"}], "containers": containers.collect::<Vec<_>>(),
            },
        }))
    }
}
