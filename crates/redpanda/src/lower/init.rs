//! The init containers. They have upstream's names, so that a `podTemplate` still finds them.

use serde_json::{Value as Json, json};

use super::{
    config::{config_name, joining_name},
    context::Context,
    patch::merge,
    pod::{CONFIG_DIRECTORY, CONFIG_VOLUME, environment, unprivileged},
    properties::Properties,
    storage::{Backing, DATA_DIRECTORY, Directory},
};

/// The keys of `statefulset.initContainers` that configure one.
pub(super) const SETTINGS: [&str; 5] = [
    "configurator",
    "tuning",
    "setDataDirOwnership",
    "setTieredStorageCacheDirOwnership",
    "fsValidator",
];
const SOURCE: &str = "/etc/portwarden";
const TOKEN_VOLUME: &str = "kube-api-access";
/// The volumes that only a new pod reads, so that a change to them restarts none.
pub(super) const LIVE_VOLUMES: [&str; 2] = ["joining", "properties"];

/// The init containers and their volumes, as a part of a pod's spec.
pub(super) fn part(
    context: &mut Context,
    image: &str,
    properties: &Properties,
    directories: &[Directory],
) -> Json {
    let (configurator, volumes) = configurator(context, image, properties);
    let mut containers = vec![("configurator", configurator)];
    containers.extend(ownership(context, directories));
    containers
        .extend(file_system_check(context, image, directories).map(|check| ("fsValidator", check)));
    containers.extend(tuning(context, image, directories).map(|tuning| ("tuning", tuning)));
    let settings = context.values.at("statefulset.initContainers");
    let mut containers: Vec<_> = (containers.into_iter())
        .map(|(key, mut container)| {
            let own = settings.get(key);
            let mounts = context.list(&own.get("extraVolumeMounts"));
            merge(
                &mut container,
                json!({"resources": own.get("resources").to_json(), "volumeMounts": mounts}),
            );
            container
        })
        .collect();
    containers.extend(context.list(&settings.get("extraInitContainers")));
    json!({"initContainers": containers, "volumes": volumes})
}

fn configurator(context: &mut Context, image: &str, properties: &Properties) -> (Json, Vec<Json>) {
    let mut volumes = vec![
        json!({"name": "base-config", "configMap": {"name": config_name(context)}}),
        json!({"name": "joining", "configMap": {"name": joining_name(context)}}),
        json!({"name": "properties", "projected": properties.volume(context)}),
    ];
    let mount = |volume, path| json!({"name": volume, "mountPath": format!("{SOURCE}/{path}"), "readOnly": true});
    let mut mounts = vec![
        json!({"name": CONFIG_VOLUME, "mountPath": CONFIG_DIRECTORY}),
        mount("base-config", "config"),
        mount("joining", "joining"),
        mount("properties", "properties"),
    ];
    let mut env = environment();
    let rack = context.values.get("rackAwareness");
    if rack.get("enabled").is_true() {
        env.push(json!({"name": "RACK_KEY", "value": rack.get("nodeAnnotation").as_str()}));
        // Only this container gets the token with which it reads its node.
        let sources = json!([
            {"serviceAccountToken": {"path": "token"}},
            {"configMap": {"name": "kube-root-ca.crt", "optional": true}},
        ]);
        volumes.push(json!({"name": TOKEN_VOLUME, "projected": {"sources": sources}}));
        let path = "/var/run/secrets/kubernetes.io/serviceaccount";
        mounts.push(json!({"name": TOKEN_VOLUME, "mountPath": path, "readOnly": true}));
    }
    let container = json!({
        "name": "redpanda-configurator",
        "image": image,
        "imagePullPolicy": context.values.at("image.pullPolicy").as_str(),
        "command": ["sh", format!("{SOURCE}/config/broker.sh"), "configure"],
        "env": env,
        "volumeMounts": mounts,
        "securityContext": unprivileged(context),
    });
    (container, volumes)
}

/// For the volumes to which the kubelet applies no `fsGroup`.
fn ownership(context: &Context, directories: &[Directory]) -> Vec<(&'static str, Json)> {
    let set = context.values.get("statefulset");
    let image = ["repository", "tag"].map(|key| set.get("initContainerImage").get(key).as_text());
    let image = image.map(Option::unwrap_or_default).join(":");
    let chown = |name, directory: &Directory| {
        json!({
            "name": name,
            "image": image,
            "command": ["chown", "-R", super::pod::owner(context), directory.path],
            "volumeMounts": [directory.mount()],
            "securityContext": {"runAsUser": 0, "runAsGroup": 0, "runAsNonRoot": false},
        })
    };
    let data = directories
        .first()
        .filter(|_| set.at("initContainers.setDataDirOwnership.enabled").is_true());
    let cache = directories
        .get(1)
        .filter(|cache| matches!(cache.backing, Backing::HostPath(_)) || data.is_some());
    let data = data.map(|data| ("setDataDirOwnership", chown("set-datadir-ownership", data)));
    let cache = cache.map(|cache| {
        (
            "setTieredStorageCacheDirOwnership",
            chown("set-tiered-storage-cache-dir-ownership", cache),
        )
    });
    data.into_iter().chain(cache).collect()
}

fn file_system_check(context: &Context, image: &str, directories: &[Directory]) -> Option<Json> {
    let settings = context.values.at("statefulset.initContainers.fsValidator");
    let data = directories.first().filter(|_| settings.get("enabled").is_true())?;
    let script = r#"found=$(df -PT "$1" | awk 'NR == 2 { print $2 }')
[ "$found" = "$2" ] || { echo "$1 is on $found, and not on $2"; exit 1; }
[ -w "$1" ] || { echo "$1 is not writable"; exit 1; }"#;
    let expected = settings.get("expectedFS").as_str().unwrap_or("xfs");
    Some(json!({
        "name": "fs-validator",
        "image": image,
        "command": ["sh", "-c", script, "fs-validator", DATA_DIRECTORY, expected],
        "volumeMounts": [data.mount()],
        "securityContext": unprivileged(context),
    }))
}

fn tuning(context: &mut Context, image: &str, directories: &[Directory]) -> Option<Json> {
    let on_the_host = context.values.at("tuning.apply_host_tuners");
    if on_the_host.is_true() {
        context.refuse(&on_the_host, "Portwarden does not support it", "tune the nodes themselves");
    }
    let data =
        directories.first().filter(|_| context.values.at("tuning.tune_aio_events").is_true())?;
    let config = json!({"name": CONFIG_VOLUME, "mountPath": CONFIG_DIRECTORY, "readOnly": true});
    Some(json!({
        "name": "tuning",
        "image": image,
        "imagePullPolicy": context.values.at("image.pullPolicy").as_str(),
        "command": ["rpk", "redpanda", "tune", "all"],
        "volumeMounts": [config, data.mount()],
        "securityContext": {"privileged": true, "runAsUser": 0, "runAsGroup": 0, "runAsNonRoot": false},
    }))
}
