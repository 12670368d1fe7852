//! The `Workload` around the listeners: just enough to run a broker.

use portwarden_model::names::WORKLOAD_LABEL;
use serde_json::{Value as Json, json};

use super::importer::{Importer, unless_empty};
use crate::Version;

pub(super) const CONFIG_SOURCE: &str = "/etc/redpanda-source";
pub(super) const DATA_DIRECTORY: &str = "/var/lib/redpanda/data";
/// Stands for the pod's namespace, so that the import can be applied in any.
pub(super) const NAMESPACE_MARK: &str = "POD_NAMESPACE";
/// Of the image's `redpanda` user.
const USER: i64 = 101;

pub(super) fn spec(importer: &mut Importer) -> Json {
    let (merged, values) = (importer.merged, &importer.merged.values);
    let mut volumes = vec![json!({"name": "config", "emptyDir": {}})];
    let mut volume_mounts = vec![
        json!({"name": "config", "mountPath": "/etc/redpanda"}),
        json!({"name": "datadir", "mountPath": DATA_DIRECTORY}),
    ];
    let mut live_volumes = Vec::new();
    for (index, (path, source)) in importer.mounts.iter().enumerate() {
        let (name, mut volume) = (format!("tls-{index}"), source.clone());
        volume["name"] = json!(name);
        volumes.push(volume);
        volume_mounts.push(json!({"name": name, "mountPath": path, "readOnly": true}));
        live_volumes.push(name);
    }
    let storage = values.at("storage.persistentVolume");
    let claims = storage.get("enabled").is_true().then(|| {
        // The chart's way to ask for no class.
        let class = storage.get("storageClass").as_str().map(|class| if class == "-" { "" } else { class });
        let requests = json!({"storage": storage.get("size").to_json()});
        let spec = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": class, "resources": {"requests": requests}});
        json!([{"metadata": {"name": "datadir"}, "spec": spec}])
    });
    volumes.extend(claims.is_none().then(|| json!({"name": "datadir", "emptyDir": {}})));

    // rpk rewrites its config, so it gets a copy.
    let script = format!(
        "sed \"s/{NAMESPACE_MARK}/$NAMESPACE/\" {CONFIG_SOURCE}/redpanda.yaml >/etc/redpanda/redpanda.yaml\n\
         cat {CONFIG_SOURCE}/bootstrap.yaml >/etc/redpanda/.bootstrap.yaml\n\
         exec rpk redpanda start\n"
    );
    let container = json!({
        "name": "redpanda",
        "image": image(importer),
        "imagePullPolicy": values.at("image.pullPolicy").as_str(),
        "command": ["sh", "-ec", script],
        "env": [{"name": "NAMESPACE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}],
        "volumeMounts": volume_mounts,
    });
    // A node port that all brokers share leads to one broker only while each has a node to itself.
    let apart = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {WORKLOAD_LABEL: merged.full_name()}}});
    json!({
        "mode": "StatefulSet",
        "replicas": merged.replicas(),
        "headlessServiceName": merged.service_name(),
        "liveVolumes": unless_empty(json!(live_volumes)),
        "volumeClaimTemplates": claims,
        "template": {"spec": {
            "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}},
            "nodeSelector": unless_empty(values.get("nodeSelector").to_json()),
            "tolerations": unless_empty(values.get("tolerations").to_json()),
            "imagePullSecrets": unless_empty(values.get("imagePullSecrets").to_json()),
            "securityContext": {"runAsUser": USER, "fsGroup": USER},
            "containers": [container],
            "volumes": volumes,
        }},
    })
}

fn image(importer: &mut Importer) -> String {
    let image = importer.merged.values.get("image");
    let stated = image.get("tag");
    let stated = stated.as_str().map(str::to_owned).or_else(|| Some(stated.as_i64()?.to_string()));
    let tag = stated.unwrap_or_else(|| {
        let tag = if importer.merged.version == Version::V5_7 { "v23.3.10" } else { "v26.2.1" };
        importer.note(format!(
            "image.tag is not set, so the image is {tag}; set the version that wrote your data"
        ));
        tag.to_owned()
    });
    format!("{}:{tag}", image.get("repository").as_str().unwrap_or_default())
}
