//! An object of a file, as it would stand in the cluster once applied.

use portwarden_manifest::{Object, Step};
use portwarden_model::ObjectRef;
use serde_json::{Value, json};

/// Gives it its namespace, and what an apply leaves in place of its live version.
pub fn adopt(object: &Object, place: &ObjectRef, live: Option<&Object>) -> Object {
    let mut json = object.root().to_json();
    let has_shape =
        json["metadata"].is_object() && (json["spec"].is_object() || json["spec"].is_null());
    if !has_shape || (live.is_none() && object.reference() == place) {
        return object.clone();
    }
    json["metadata"]["namespace"] = json!(place.namespace);
    if let Some(live) = live.map(|live| live.root().to_json()) {
        // A Secret's UID salts the hash that rolls its readers, and a `Workload`'s status pins its sidecar.
        json["metadata"]["uid"] = live["metadata"]["uid"].clone();
        json["status"] = live["status"].clone();
        // What an earlier apply wrote goes with its line; what an autoscaler set stays.
        let mut managers = live["metadata"]["managedFields"].as_array().into_iter().flatten();
        if json["spec"]["replicas"].is_null() && managers.any(|it| it["subresource"] == "scale") {
            json["spec"]["replicas"] = live["spec"]["replicas"].clone();
        }
        match object.kind() {
            "Service" => keep_node_ports(&mut json["spec"], &live["spec"]),
            "Namespace" | "Node" => keep_labels(&mut json["metadata"], &live["metadata"]),
            _ => {}
        }
    }
    amended(object, &json)
}

/// The object with other contents, whose values keep their places in its file.
pub fn amended(object: &Object, json: &Value) -> Object {
    object.derive(json, |path| {
        let node = path.iter().fold(object.root(), |node, step| match step {
            Step::Key(key) => node.get(key),
            Step::Index(index) => node.at(*index),
        });
        node.span()
    })
}

/// The API server keeps the node port of a port that keeps its name.
fn keep_node_ports(spec: &mut Value, live: &Value) {
    if spec["type"] != "NodePort" && spec["type"] != "LoadBalancer" {
        return;
    }
    let asked: Vec<_> = ports(spec).map(|port| port["nodePort"].clone()).collect();
    for port in spec["ports"].as_array_mut().into_iter().flatten().filter(|port| port.is_object()) {
        let held = ports(live).find(|old| old["name"] == port["name"]).map(|old| &old["nodePort"]);
        if let Some(held) = held.filter(|held| port["nodePort"].is_null() && !asked.contains(held))
        {
            port["nodePort"] = held.clone();
        }
    }
}

fn ports(spec: &Value) -> impl Iterator<Item = &Value> {
    spec["ports"].as_array().into_iter().flatten()
}

/// Others label these kinds too.
fn keep_labels(metadata: &mut Value, live: &Value) {
    let mut labels = live["labels"].as_object().cloned().unwrap_or_default();
    labels.extend(metadata["labels"].as_object().cloned().unwrap_or_default());
    metadata["labels"] = Value::Object(labels);
}
