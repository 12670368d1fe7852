use portwarden_check::{Facts, Settings};
use portwarden_engine::{Assumptions, Config};
use portwarden_manifest::Object;
use portwarden_model::ObjectRef;
use serde_json::{Value, json};

use super::{Live, Overlay, of_change, read_by, repair};

fn object(api_version: &str, kind: &str, name: &str, field: &str, value: Value) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    object[field] = value;
    object
}

/// A DaemonSet on the host network, with more fields for its container.
fn agent(name: &str, mut container: Value) -> Value {
    container["name"] = json!("main");
    container["image"] = json!("prom/node-exporter:v1.5.0");
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"hostNetwork": true, "containers": [container]}});
    object("apps/v1", "DaemonSet", name, "spec", json!({"template": template}))
}

fn holder(name: &str, port: u16) -> Value {
    agent(
        name,
        json!({"args": [format!("--web.listen-address=:{port}")], "ports": [{"containerPort": port}]}),
    )
}

fn stored(objects: &[Value]) -> Vec<Object> {
    let store = |mut json: Value| {
        json["metadata"]["uid"] = json!("1");
        json["metadata"]["namespace"] = json!((json["kind"] != "Namespace").then_some("ns"));
        Object::from_json(&json)
    };
    objects.iter().cloned().map(store).collect()
}

/// `SEVERITY RULE NAME` for what applying `files` brings, where `NAME` is the object to change.
fn applying(files: &[Value], cluster: &[Value]) -> Vec<String> {
    let live = Live {
        objects: stored(cluster),
        namespace: "ns".into(),
        is_under_files: true,
        ..Live::default()
    };
    let files: Vec<_> = files.iter().map(Object::from_json).collect();
    let (expansion, mut overlay) =
        Overlay::of(&files.iter().collect::<Vec<_>>(), &live, &Assumptions::default());
    let config = Config::default();
    repair(&mut overlay.after, &config);
    let all = Facts::gather(&overlay.after, &config.settings).findings(&config.settings);
    let findings = expansion.attribute(of_change(&overlay, &all, &config.settings));
    findings
        .iter()
        .map(|it| format!("{} {} {}", it.severity, it.rule, it.locations[0].object.name))
        .collect()
}

const NONE: [&str; 0] = [];

#[test]
fn only_what_a_change_brings_is_an_error() {
    let cluster = [holder("a", 80), holder("b", 80), holder("c", 81)];
    assert_eq!(applying(&[holder("c", 81)], &cluster), NONE);
    assert_eq!(applying(&[holder("b", 82)], &cluster), NONE);
    assert_eq!(applying(&[holder("a", 80)], &cluster), ["warning host-port-conflict a"]);
    assert_eq!(applying(&[holder("a", 81)], &cluster), ["error host-port-conflict a"]);
    assert_eq!(applying(&[holder("new", 80)], &cluster), ["error host-port-conflict new"; 2]);
}

#[test]
fn a_service_keeps_the_node_port_that_it_was_given() {
    let service = |name, node_port: Option<u16>| {
        let spec = json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": node_port}]});
        object("v1", "Service", name, "spec", spec)
    };
    let found = applying(
        &[service("old", None), service("new", Some(30080))],
        &[service("old", Some(30080))],
    );
    assert!(
        matches!(&found[..], [only] if only.starts_with("error node-port-conflict")),
        "{found:?}"
    );
}

#[test]
fn a_config_map_is_judged_by_its_live_readers() {
    let ports = |address| object("v1", "ConfigMap", "ports", "data", json!({"http": address}));
    let listener = json!({"name": "http", "addressFrom": {"configMapKeyRef": {"name": "ports", "key": "http"}}});
    let pod = json!({"hostNetwork": true, "containers": [{"name": "web", "image": "web"}]});
    let spec = json!({"mode": "DaemonSet", "listeners": [listener], "template": {"spec": pod}});
    let cluster = [
        object("portwarden.dev/v1alpha1", "Workload", "web", "spec", spec),
        ports(":81"),
        holder("a", 80),
    ];
    assert_eq!(applying(&[ports(":82")], &cluster), NONE);
    assert_eq!(applying(&[ports(":80")], &cluster), ["error host-port-conflict web"]);
    assert_eq!(applying(&[ports("nonsense")], &cluster), ["error invalid-listen-address web"]);
}

#[test]
fn templates_are_judged_as_repaired_where_their_pods_will_be() {
    let stale = [agent(
        "b",
        json!({"args": ["--web.listen-address=:81"], "ports": [{"name": "metrics", "containerPort": 80}]}),
    )];
    let labels = json!({"name": "ns", "labels": {"portwarden.dev/repair": "true"}});
    let namespace = object("v1", "Namespace", "ns", "metadata", labels);
    assert_eq!(applying(&stale, &[holder("a", 80)]), ["error host-port-conflict b"]);
    assert_eq!(applying(&stale, &[holder("a", 80), namespace]), NONE);
}

#[test]
fn a_secret_is_read_only_if_a_listener_may_be_in_it() {
    let variable = |name, secret| json!([{"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": "k"}}}]);
    let objects = stored(&[
        agent("a", json!({"env": variable("PASSWORD", "login")})),
        agent(
            "b",
            json!({"env": variable("AT", "address"), "args": ["--web.listen-address=$(AT)"]}),
        ),
        agent(
            "c",
            json!({"envFrom": [{"secretRef": {"name": "all"}}, {"configMapRef": {"name": "plain"}}]}),
        ),
    ]);
    let wanted = read_by(&objects, |_| true, &Settings::default());
    let wanted: Vec<_> = wanted.iter().map(ObjectRef::to_string).collect();
    assert_eq!(wanted, ["ConfigMap/ns/plain", "Secret/ns/address", "Secret/ns/all"]);
}
