//! The `Workload` around the listeners: the broker's container, and the user's settings laid over the pod.

use portwarden_workload::{field_variable, items_of, text_of};
use serde_json::{Value as Json, json};

use super::{
    BROKER, Labels,
    context::Context,
    first, init,
    patch::merge,
    placement,
    properties::Properties,
    resources,
    storage::{self, Directory},
    surroundings, unless_empty,
};
use crate::{
    Version,
    admin::{ACCESS_ANNOTATION, Access},
    values::Value,
    version::Feature,
};

pub(super) const CONFIG_VOLUME: &str = "config";
pub(super) const CONFIG_DIRECTORY: &str = "/etc/redpanda";
const SCRIPT: &str = "/etc/redpanda/broker.sh";
/// The cluster's report on its health may be 10 seconds old, and so may not know that a broker was away.
const MIN_READY_SECONDS: u32 = 12;
/// The fields of the older `securityContext` that are the pod's. It used to be given to the containers too.
const OF_THE_POD: [&str; 7] = [
    "fsGroup",
    "fsGroupChangePolicy",
    "runAsUser",
    "runAsGroup",
    "seccompProfile",
    "supplementalGroups",
    "sysctls",
];

/// Without a tag, a running cluster keeps its version.
pub(super) fn image(context: &mut Context) -> String {
    let image = context.values.get("image");
    let running = context.options.running.tag();
    let stated = image.get("tag").as_text().filter(|tag| !tag.is_empty());
    let tag = stated.or(running).unwrap_or_else(|| {
        let tag = if context.merged.version == Version::V5_7 { "v23.3.10" } else { "v26.2.1" };
        context.note(format!(
            "image.tag is not set, so a new cluster gets {tag}; for old data, set the version that wrote it"
        ));
        tag.to_owned()
    });
    if Feature::of(&tag).is_some_and(|version| version < Feature::OLDEST) {
        let help = format!("use {} or later", Feature::OLDEST);
        context.refuse(&image.get("tag"), "that version forms a cluster in another way", &help);
    }
    format!("{}:{tag}", image.get("repository").as_str().unwrap_or_default())
}

pub(super) fn workload_spec(
    context: &mut Context,
    image: &str,
    access: &Access,
    properties: &Properties,
) -> Json {
    let directories = storage::directories(context);
    let mut pod = own_pod(context, image, &directories);
    merge(&mut pod, init::part(context, image, properties, &directories));
    add_written(context, &mut pod);
    add_stop_hook(&mut pod);

    let live = context.mounts.iter().map(|mount| mount.name.as_str()).chain(init::LIVE_VOLUMES);
    let live: Json = live.collect();
    let claims = directories.iter().filter_map(Directory::claim).cloned().collect();
    json!({
        "mode": "StatefulSet",
        "replicas": context.replicas(),
        "minReadySeconds": MIN_READY_SECONDS,
        "headlessServiceName": context.merged.service_name(),
        "disruptionBudget": {"maxUnavailable": budget(context)},
        "liveVolumes": live,
        "volumeClaimTemplates": unless_empty(claims),
        "template": {"metadata": metadata(context, access), "spec": pod},
    })
}

/// What every container of ours knows of its pod.
pub(super) fn environment() -> Vec<Json> {
    let fields = [
        ("SERVICE_NAME", "metadata.name"),
        ("POD_NAMESPACE", "metadata.namespace"),
        ("KUBERNETES_NODE_NAME", "spec.nodeName"),
        ("HOST_IP", "status.hostIP"),
        ("POD_IP", "status.podIP"),
    ];
    fields.map(|(name, path)| json!(field_variable(name, path))).into()
}

/// The broker's user and group, as chown takes them.
pub(super) fn owner(context: &Context) -> String {
    let holders = [
        "statefulset.podSecurityContext",
        "statefulset.securityContext",
        "statefulset.podTemplate.spec.securityContext",
        "podTemplate.spec.securityContext",
    ];
    let id = |key| holders.iter().find_map(|holder| context.values.at(holder).get(key).as_i64());
    ["runAsUser", "fsGroup"].map(|key| id(key).unwrap_or(101).to_string()).join(":")
}

/// The security context of a container that runs as the broker's user.
pub(super) fn unprivileged(context: &Context) -> Json {
    json!({"allowPrivilegeEscalation": false, "runAsNonRoot": !owner(context).starts_with("0:")})
}

fn own_pod(context: &Context, image: &str, directories: &[Directory]) -> Json {
    let mut volumes = vec![json!({"name": CONFIG_VOLUME, "emptyDir": {}})];
    let mut mounts = vec![json!({"name": CONFIG_VOLUME, "mountPath": CONFIG_DIRECTORY})];
    volumes.extend(directories.iter().filter_map(Directory::pod_volume));
    mounts.extend(directories.iter().map(Directory::mount));
    for mount in &context.mounts {
        let mut volume = mount.source.clone();
        volume["name"] = json!(mount.name);
        volumes.push(volume);
        mounts.push(json!({"name": mount.name, "mountPath": mount.path, "readOnly": true}));
    }
    let env = [environment(), context.variables.clone()].concat();
    let is_ready = json!({"command": ["sh", SCRIPT, "ready"]});
    let broker = json!({
        "name": BROKER,
        "image": image,
        "imagePullPolicy": context.values.at("image.pullPolicy").as_str(),
        "command": ["sh", SCRIPT, "start"],
        "env": env,
        "resources": resources::requirements(context),
        "startupProbe": {"exec": is_ready, "periodSeconds": 10, "timeoutSeconds": 5, "failureThreshold": 120},
        "readinessProbe": {"exec": is_ready, "periodSeconds": 10, "timeoutSeconds": 5},
        "livenessProbe": {"tcpSocket": {"port": "admin"}, "periodSeconds": 10},
        "securityContext": unprivileged(context),
        "volumeMounts": mounts,
    });
    let mounts_token = context.values.at("serviceAccount.automountServiceAccountToken").is_true();
    json!({
        "serviceAccountName": surroundings::account(context).name,
        "automountServiceAccountToken": mounts_token,
        "containers": [broker],
        "volumes": volumes,
    })
}

fn add_written(context: &mut Context, pod: &mut Json) {
    let (values, set) = (context.values, context.values.get("statefulset"));
    for template in [values.at("podTemplate.spec"), set.at("podTemplate.spec")] {
        merge(pod, context.json(&template));
    }
    let (mut of_pod, mut of_broker) = (json!({}), json!({}));
    for (key, value) in set.get("securityContext").entries() {
        let holder = if OF_THE_POD.contains(&key.as_str()) { &mut of_pod } else { &mut of_broker };
        holder[key] = value.to_json();
    }
    merge(&mut of_pod, set.get("podSecurityContext").to_json());
    let broker = json!({
        "name": BROKER,
        "securityContext": of_broker,
        "volumeMounts": context.list(&set.get("extraVolumeMounts")),
        "startupProbe": set.get("startupProbe").to_json(),
        "readinessProbe": set.get("readinessProbe").to_json(),
        "livenessProbe": set.get("livenessProbe").to_json(),
    });
    let older = json!({
        "containers": [broker],
        "securityContext": of_pod,
        "volumes": context.list(&set.get("extraVolumes")),
        "imagePullSecrets": pull_secrets(context),
        "terminationGracePeriodSeconds": set.get("terminationGracePeriodSeconds").as_i64(),
    });
    merge(pod, older);
    check_shape(context, pod);
    placement::add_to(context, pod);
    if !placement::keeps_brokers_apart(pod) && shares_node_ports(context) {
        context.note("brokers may share a node, whose node ports then lead to either");
    }
}

/// The chart also takes bare names.
fn pull_secrets(context: &mut Context) -> Vec<Json> {
    let written = context.values.get("imagePullSecrets");
    let names: Option<Vec<_>> = written.items().iter().map(Value::as_str).collect();
    match names.filter(|names| !names.is_empty()) {
        Some(names) => names.into_iter().map(|name| json!({"name": name})).collect(),
        None => context.list(&written),
    }
}

/// Later steps write into these, and a patch for a container that only upstream has cannot stand alone.
fn check_shape(context: &mut Context, pod: &mut Json) {
    let place = first(context.values, &["statefulset.podTemplate.spec", "podTemplate.spec"]);
    let place = place.unwrap_or_else(|| context.values.clone());
    if !pod["affinity"].is_null() && !pod["affinity"].is_object() {
        context.refuse(&place, "its affinity has the wrong type", "it must be a mapping");
        pod["affinity"] = Json::Null;
    }
    for list in ["containers", "initContainers"] {
        let Some(containers) = pod[list].as_array_mut() else { continue };
        for patch in containers.extract_if(.., |container| container["image"].is_null()) {
            let name = text_of(&patch["name"]);
            context
                .note(format!("no effect, as no such container runs: the settings for {name:?}"));
        }
    }
}

fn shares_node_ports(context: &Context) -> bool {
    let merged = context.merged;
    let mut advertised = merged.external().filter(|listener| listener.api.advertises());
    context.replicas() > 1 && advertised.any(|listener| merged.node_port(listener).is_some())
}

/// The drain may take half the grace period, which leaves the rest for the broker's own shutdown.
fn add_stop_hook(pod: &mut Json) {
    let seconds = pod["terminationGracePeriodSeconds"].as_i64().unwrap_or(30) / 2;
    let is_hooked = |container: &Json| !container["lifecycle"]["preStop"].is_null();
    if !items_of(&pod["containers"])
        .any(|container| container["name"] == BROKER && is_hooked(container))
    {
        let hook = json!({"exec": {"command": ["sh", SCRIPT, "drain", seconds.to_string()]}});
        merge(pod, json!({"containers": [{"name": BROKER, "lifecycle": {"preStop": hook}}]}));
    }
}

fn metadata(context: &mut Context, access: &Access) -> Json {
    let (values, set) = (context.values, context.values.get("statefulset"));
    let mut labels = context.labels.clone();
    // Other people's policies and monitors select brokers by these.
    labels.insert("cluster.redpanda.com/broker".to_owned(), "true".to_owned());
    labels.insert("redpanda.com/poddisruptionbudget".to_owned(), context.name.clone());
    let mut annotations = Labels::new();
    for holder in [values.get("podTemplate"), set.get("podTemplate"), set] {
        for (key, own) in [("labels", &mut labels), ("annotations", &mut annotations)] {
            for (name, value) in holder.get(key).entries() {
                own.insert(name, context.text(&value).or(value.as_text()).unwrap_or_default());
            }
        }
    }
    labels.extend(context.selector.clone());
    annotations.insert(ACCESS_ANNOTATION.to_owned(), json!(access).to_string());
    json!({"labels": labels, "annotations": annotations})
}

/// It bounds what a node's drain may evict. Our own changes take one broker at a time, whatever it allows.
fn budget(context: &mut Context) -> i64 {
    let stated = context.values.at("statefulset.budget.maxUnavailable");
    let budget = stated.as_i64().unwrap_or(1);
    if budget > 1 && budget > i64::from(context.replicas() / 2) {
        context.refuse(&stated, "so many brokers cannot be spared", "use less than half of them");
    }
    budget
}
