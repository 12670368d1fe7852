//! The VictoriaMetrics kinds, and the Prometheus kinds that they select.

use serde_json::{Value, json};

use super::{Reservation, Scenario, object, secret};
use crate::steps::Knobs;

const PARTS: &str = "rollouts,victoriametrics";

pub const SCRAPING: Scenario = Scenario {
    name: "scraping",
    parts: PARTS,
    knobs: &[
        ("agent", 5),
        ("single", 4),
        ("port", 2),
        ("account", 2),
        ("password", 2),
        ("services", 4),
        ("pods", 4),
        ("nodes", 4),
        ("static", 4),
        ("probe", 4),
        ("monitors", 4),
    ],
    flaws: 4,
    script: &[
        &[("agent", 1), ("single", 2), ("static", 1)],
        &[("agent", 2), ("single", 0), ("services", 1), ("probe", 3)],
        &[("single", 2), ("account", 1), ("static", 2)],
    ],
    objects: scraping,
    extra_kinds: &[
        "vmagent",
        "vmsingle",
        "vmservicescrape",
        "vmpodscrape",
        "vmnodescrape",
        "vmstaticscrape",
        "vmprobe",
        "servicemonitor",
        "clusterrole",
        "clusterrolebinding",
    ],
    ..Scenario::PLAIN
};

pub const ALERTING: Scenario = Scenario {
    name: "alerting",
    parts: PARTS,
    knobs: &[
        ("cluster", 4),
        ("alert", 2),
        ("manager", 3),
        ("auth", 3),
        ("port", 2),
        ("size", 3),
        ("password", 2),
        ("rule", 4),
        ("monitors", 4),
        ("user", 4),
        ("generated", 2),
    ],
    flaws: 4,
    script: &[
        &[("cluster", 1), ("alert", 1), ("auth", 2), ("rule", 1), ("generated", 1)],
        &[("cluster", 2), ("size", 1), ("manager", 1), ("auth", 1), ("user", 1), ("rule", 3)],
    ],
    objects: alerting,
    extra_kinds: &[
        "vmcluster",
        "vmalert",
        "vmalertmanager",
        "vmauth",
        "vmrule",
        "vmuser",
        "vmservicescrape",
        "prometheusrule",
        "ingress",
    ],
    ..Scenario::PLAIN
};

/// The resource that a knob controls; absent at position 0.
fn resource(knobs: &Knobs, knob: &str, kind: &str, spec: Value) -> Option<Value> {
    let group = if knob == "monitors" {
        "monitoring.coreos.com/v1"
    } else {
        "operator.victoriametrics.com/v1beta1"
    };
    let mut resource = object(group, kind, knob, spec);
    if matches!(kind, "VMSingle" | "VMAlertmanager") {
        // Their storage comes and goes.
        let claims = "vmsingle-single,vmalertmanager-manager-db";
        resource["metadata"]["annotations"] = json!({"portwarden.dev/allow-claim-change": claims});
    }
    knobs.is_on(knob).then_some(resource)
}

/// Adds the fields that all programs share to `own`. A flaw is in every program at once.
fn program(knobs: &Knobs, mut own: Value) -> Value {
    own["replicaCount"] = json!(0);
    own["nodeSelector"] = json!({"example.test/pool": "empty"});
    own["extraArgs"] = knobs.pick("port", [Value::Null, json!({"httpListenAddr": ":8500"})]);
    own["port"] = json!("8499");
    match knobs.at("flaw") {
        1 => own["unheardOf"] = json!(true),
        2 => own["extraArgs"] = json!({"httpListenAddr": "nowhere"}),
        3 => own["secrets"] = json!(["absent"]),
        // Only the API server rejects this.
        4 => own["priorityClassName"] = json!("Not A Name"),
        _ => {}
    }
    own
}

/// Position 3 of a scrape, a rule or a user is invalid. It is skipped regardless of history, so a run may end with it.
fn interval(knobs: &Knobs, knob: &str) -> &'static str {
    knobs.pick(knob, ["", "10s", "20s", "soon"])
}

fn scraping(knobs: &Knobs, _: &Reservation) -> Vec<Value> {
    let agent = json!({
        "remoteWrite": [{"url": "http://store.test/write"}],
        "selectAllByDefault": true,
        "statefulMode": knobs.at("agent") == 2,
        "daemonSetMode": knobs.at("agent") == 3,
        "shardCount": (knobs.at("agent") == 4).then_some(2),
        "serviceAccountName": knobs.is_on("account").then_some("default"),
    });
    let single = json!({
        "retentionPeriod": "1",
        "storage": (knobs.at("single") >= 2).then(|| json!({"resources": {"requests": {"storage": "1Mi"}}})),
        "disableSelfServiceScrape": knobs.at("single") == 3,
    });
    let (selector, token) =
        (json!({"matchLabels": {"app": "db"}}), json!({"name": "input", "key": "value"}));
    let endpoints = |knob| json!([{"port": "http", "interval": interval(knobs, knob), "bearerTokenSecret": token}]);
    let services = |knob| json!({"selector": selector, "endpoints": endpoints(knob)});
    let pods = |knob| json!({"selector": selector, "podMetricsEndpoints": endpoints(knob)});
    let targets = json!([{"targets": ["db.test:80"], "interval": interval(knobs, "static")}]);
    let probe = json!({
        "vmProberSpec": {"url": "prober.test:9115"},
        "targets": {"staticConfig": {"targets": ["db.test"]}},
        "interval": interval(knobs, "probe"),
    });
    let all = [
        Some(secret(knobs.pick("password", ["first", "second"]))),
        resource(knobs, "agent", "VMAgent", program(knobs, agent)),
        resource(knobs, "single", "VMSingle", program(knobs, single)),
        resource(knobs, "services", "VMServiceScrape", services("services")),
        resource(knobs, "pods", "VMPodScrape", pods("pods")),
        resource(knobs, "nodes", "VMNodeScrape", json!({"interval": interval(knobs, "nodes")})),
        resource(knobs, "static", "VMStaticScrape", json!({"targetEndpoints": targets})),
        resource(knobs, "probe", "VMProbe", probe),
        resource(knobs, "monitors", "ServiceMonitor", services("monitors")),
        resource(knobs, "monitors", "PodMonitor", pods("monitors")),
    ];
    all.into_iter().flatten().collect()
}

fn alerting(knobs: &Knobs, reserved: &Reservation) -> Vec<Value> {
    let storage = json!({"volumeClaimTemplate": {"spec": super::claim(knobs, reserved)}});
    let cluster = json!({
        "retentionPeriod": "1",
        "clusterVersion": if knobs.at("cluster") == 2 { "v1.149.0-cluster" } else { "v1.150.0-cluster" },
        "vmstorage": program(knobs, json!({"storage": storage})),
        "vmselect": (knobs.at("cluster") < 3).then(|| program(knobs, json!({}))),
        "vminsert": program(knobs, json!({})),
    });
    let alert = json!({
        "datasource": {"url": "http://store.test"},
        "notifiers": [{"url": "http://pager.test"}, {"selector": {"namespaceSelector": {"matchNames": [reserved.namespace]}}}],
        "selectAllByDefault": true,
    });
    let manager = json!({"storage": (knobs.at("manager") == 2).then_some(&storage)});
    let auth = json!({"selectAllByDefault": true, "ingress": (knobs.at("auth") == 2).then(|| json!({"host": "auth.test"}))});
    let rules = |knob| json!({"groups": [{"name": knob, "interval": interval(knobs, knob), "rules": [{"alert": "Always", "expr": "vector(1)"}]}]});
    let routes = json!([{"static": {"url": "http://store.test"}}]);
    let user = json!({
        "username": knobs.pick("user", ["", "ada", "eve", "ada"]),
        "passwordRef": {"name": if knobs.at("user") == 3 { "absent" } else { "input" }, "key": "value"},
        "targetRefs": routes,
    });
    let all = [
        Some(secret(knobs.pick("password", ["first", "second"]))),
        resource(knobs, "cluster", "VMCluster", cluster),
        resource(knobs, "alert", "VMAlert", program(knobs, alert)),
        resource(knobs, "manager", "VMAlertmanager", program(knobs, manager)),
        resource(knobs, "auth", "VMAuth", program(knobs, auth)),
        resource(knobs, "rule", "VMRule", rules("rule")),
        resource(knobs, "monitors", "PrometheusRule", rules("monitors")),
        resource(knobs, "user", "VMUser", user),
        resource(
            knobs,
            "generated",
            "VMUser",
            json!({"generatePassword": true, "targetRefs": routes}),
        ),
    ];
    all.into_iter().flatten().collect()
}
