//! A `Workload` in each of its forms.

use serde_json::{Value, json};

use super::{Reservation, Scenario, secret, workload};
use crate::steps::Knobs;

pub const WORKLOAD: Scenario = Scenario {
    name: "workload",
    knobs: &[
        ("mode", 3),
        ("address", 3),
        ("service", 4),
        ("metrics", 2),
        ("external", 3),
        ("config", 3),
        ("content", 3),
        ("budget", 2),
        ("ordered", 2),
        ("host", 2),
        ("presence", 4),
    ],
    flaws: 6,
    script: &[
        &[("service", 1), ("external", 1), ("config", 2)],
        &[("mode", 1), ("external", 2), ("config", 1), ("metrics", 1)],
        &[("flaw", 3)],
        &[("flaw", 0), ("ordered", 1), ("address", 2), ("budget", 1), ("service", 3)],
    ],
    objects,
    ..Scenario::PLAIN
};

fn objects(knobs: &Knobs, reserved: &Reservation) -> Vec<Value> {
    let port = if knobs.is_on("host") { reserved.host_port } else { 8080 };
    let content = format!("version {}", knobs.at("content"));
    let data = json!({"address": format!("0.0.0.0:{port}"), "file": content});
    let config_map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "input"}, "data": data});
    let mut all = vec![config_map, secret(&content)];
    if knobs.at("presence") < 3 {
        all.push(workload("db", flawed(spec(knobs, reserved, port), knobs, reserved)));
    }
    all
}

fn spec(knobs: &Knobs, reserved: &Reservation, port: u16) -> Value {
    let external = |name| json!({"type": "NodePort", "name": name, "nodePort": reserved.node_port});
    let listener = json!({
        "name": "http",
        "address": knobs.pick("address", [Some(format!(":{port}")), Some(format!("0.0.0.0:{port}")), None]),
        "addressFrom": (knobs.at("address") == 2).then(|| json!({"configMapKeyRef": {"name": "input", "key": "address"}})),
        "probes": {"readiness": {"path": "/"}},
        "service": knobs.pick("service", [Value::Null, json!({"port": 80}), json!({"type": "Headless"}), json!({"type": "Headless", "name": "db"})]),
        "metrics": knobs.is_on("metrics").then(|| json!({"path": "/metrics"})),
        "external": knobs.pick("external", [Value::Null, external("db-east"), external("db-west")]),
    });
    let mode = knobs.pick("mode", ["Deployment", "StatefulSet", "DaemonSet"]);
    let reload = json!({"listener": "http", "path": "/reload"});
    json!({
        "mode": mode,
        "replicas": (mode != "DaemonSet").then_some(0),
        "podManagementPolicy": (mode == "StatefulSet" && knobs.is_on("ordered")).then_some("OrderedReady"),
        "disruptionBudget": (mode != "DaemonSet" && knobs.is_on("budget")).then(|| json!({})),
        "listeners": [listener],
        "config": knobs.pick("config", [
            Value::Null,
            json!({"configMap": "input", "mountPath": "/etc/db"}),
            json!({"secret": "input", "mountPath": "/etc/db", "reload": reload}),
        ]),
        "template": {"spec": {
            "hostNetwork": knobs.is_on("host").then_some(true),
            "nodeSelector": {"example.test/pool": "empty"},
            "containers": [{"name": "main", "image": "local/busybox:1", "envFrom": [{"secretRef": {"name": "input"}}]}],
        }},
    })
}

fn flawed(mut spec: Value, knobs: &Knobs, reserved: &Reservation) -> Value {
    let mut add_listener = |listener| spec["listeners"].as_array_mut().unwrap().push(listener);
    match knobs.at("flaw") {
        1 => ["one", "two"]
            .into_iter()
            .for_each(|name| add_listener(json!({"name": name, "address": ":99"}))),
        2 => {
            add_listener(
                json!({"name": "other", "address": ":99", "service": {"name": "foreign"}}),
            );
        }
        3 => {
            add_listener(
                json!({"name": "other", "address": ":99", "hostPort": reserved.taken_port}),
            );
            spec["template"]["spec"]["nodeSelector"].take();
        }
        4 => spec["config"] = json!({"configMap": "absent", "mountPath": "/etc/db"}),
        // Only the API server rejects this.
        5 => spec["template"]["spec"]["hostname"] = json!("Not A Name"),
        6 => spec["template"]["spec"]["containers"][0]["args"] = json!(["$(LISTENER_NONE_PORT)"]),
        _ => {}
    }
    spec
}
