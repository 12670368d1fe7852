//! The scenarios whose pods run.

use serde_json::{Value, json};

use super::{Reservation, Scenario, claim, object, workload};
use crate::steps::Knobs;

/// A `Workload` with claims, which is rolled, grown, scaled and recreated around its pods.
pub const DATABASE: Scenario = Scenario {
    name: "database",
    knobs: &[("version", 3), ("size", 4), ("ordered", 2), ("third", 2), ("budget", 2)],
    flaws: 2,
    script: &[&[], &[("version", 1)], &[("size", 1)]],
    objects: database,
    claims: &["data-db-0", "data-db-1", "data-db-2"],
    replicas: database_replicas,
    ..Scenario::PLAIN
};

/// A `Workload` that holds a host port while its StatefulSet is recreated, and an older one that wants the port.
pub const RIVALS: Scenario = Scenario {
    name: "rivals",
    knobs: &[("ordered", 2), ("version", 2), ("rival", 3)],
    script: &[&[], &[("holder", 1)], &[("rival", 1)], &[("ordered", 1)]],
    setup_steps: 2,
    objects: rivals,
    replicas: |_| 1,
    allows_old_lists: false,
    ..Scenario::PLAIN
};

/// A plain StatefulSet that has opted in to rollouts.
pub const SETS: Scenario = Scenario {
    name: "sets",
    parts: "rollouts",
    knobs: &[("version", 4), ("budget", 2), ("ascending", 2)],
    flaws: 3,
    script: &[&[], &[("version", 1)], &[("flaw", 1)], &[("flaw", 0)]],
    objects: sets,
    replicas: |_| 3,
    ..Scenario::PLAIN
};

/// A pod that exits at once on SIGTERM. The first flaw is an image that no node has.
fn pod(knobs: &Knobs) -> Value {
    json!({
        "terminationGracePeriodSeconds": 2,
        "automountServiceAccountToken": false,
        "containers": [{
            "name": "main",
            "image": if knobs.at("flaw") == 1 { "local/absent:1" } else { "local/busybox:1" },
            "imagePullPolicy": "Never",
            "args": ["-c", "trap exit TERM; sleep 99999 & wait"],
            "env": [{"name": "VERSION", "value": knobs.at("version").to_string()}],
        }],
    })
}

fn stateful(knobs: &Knobs, replicas: usize) -> Value {
    json!({
        "mode": "StatefulSet",
        "replicas": replicas,
        "podManagementPolicy": knobs.pick("ordered", ["Parallel", "OrderedReady"]),
        "rollout": {"canarySeconds": 0},
        "disruptionBudget": knobs.is_on("budget").then(|| json!({})),
        "listeners": [{"name": "http", "address": ":8080"}],
        "template": {"spec": pod(knobs)},
    })
}

fn database_replicas(knobs: &Knobs) -> usize {
    2 + knobs.at("third")
}

fn database(knobs: &Knobs, reserved: &Reservation) -> Vec<Value> {
    let (mut spec, mut claim) = (stateful(knobs, database_replicas(knobs)), claim(knobs, reserved));
    if knobs.at("flaw") == 2 {
        claim["resources"]["requests"]["storage"] = json!("1Mi");
    }
    spec["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": claim}]);
    spec["template"]["spec"]["containers"][0]["volumeMounts"] =
        json!([{"name": "data", "mountPath": "/data"}]);
    vec![workload("db", spec)]
}

fn rivals(knobs: &Knobs, reserved: &Reservation) -> Vec<Value> {
    let listeners = json!([{"name": "http", "address": ":8080", "hostPort": reserved.host_port}]);
    let mut holder = stateful(knobs, 1);
    holder["listeners"] = listeners.clone();
    let mut rival =
        json!({"mode": "DaemonSet", "listeners": listeners, "template": {"spec": pod(knobs)}});
    if !knobs.is_on("rival") {
        rival["config"] = json!({"configMap": "absent", "mountPath": "/etc/db"});
    }
    let holder = knobs.is_on("holder").then(|| workload("db", holder));
    holder.into_iter().chain([workload("rival", rival)]).collect()
}

fn sets(knobs: &Knobs, _: &Reservation) -> Vec<Value> {
    let (labels, selector) = (json!({"app": "db"}), json!({"matchLabels": {"app": "db"}}));
    let spec = json!({
        "replicas": 3,
        "podManagementPolicy": "Parallel",
        "updateStrategy": {"type": "OnDelete"},
        "selector": selector,
        "template": {"metadata": {"labels": labels}, "spec": pod(knobs)},
    });
    let mut set = object("apps/v1", "StatefulSet", "db", spec);
    set["metadata"]["labels"] = json!({"portwarden.dev/rollout": "db"});
    set["metadata"]["annotations"] = json!({
        "portwarden.dev/canary-seconds": "0",
        "portwarden.dev/pod-order": knobs.pick("ascending", ["descending", "ascending"]),
        "portwarden.dev/max-unavailable": if knobs.at("flaw") == 2 { "many" } else { "1" },
        "portwarden.dev/paused": (knobs.at("flaw") == 3).to_string(),
    });
    let budget = json!({"maxUnavailable": 1, "selector": selector});
    let budget =
        knobs.is_on("budget").then(|| object("policy/v1", "PodDisruptionBudget", "db", budget));
    [set].into_iter().chain(budget).collect()
}
