use portwarden_check::Settings;
use portwarden_manifest::Object;
use portwarden_model::Finding;
use serde_json::{Value, json};

use super::bind::ports_in;
use super::diagnose::diagnose;
use super::scene::Scene;

/// A running pod of a Deployment, on the host network, that binds one port and declares another.
fn pod(deployment: &str, revision: &str, binds: u16, declares: u16) -> Value {
    let owner = json!({"kind": "ReplicaSet", "name": format!("{deployment}-{revision}"), "controller": true});
    let container = json!({
        "name": "main", "image": "prom/node-exporter:v1.5.0", "args": [format!("--web.listen-address=:{binds}")],
        "ports": [{"name": "metrics", "containerPort": declares, "hostPort": declares}],
    });
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"namespace": "ns", "name": format!("{deployment}-x"), "labels": {"pod-template-hash": revision}, "ownerReferences": [owner]},
        "spec": {"nodeName": "a", "hostNetwork": true, "containers": [container]},
        "status": {"phase": "Running", "containerStatuses": [{"name": "main", "state": {"running": {}}}]},
    })
}

fn pending(mut pod: Value, verdict: &str) -> Value {
    pod["metadata"]["name"] = json!("waiting");
    pod["spec"]["nodeName"].take();
    pod["status"] =
        json!({"phase": "Pending", "conditions": [{"type": "PodScheduled", "message": verdict}]});
    pod
}

fn crashed(mut pod: Value, last_words: &str) -> Value {
    pod["status"]["containerStatuses"][0]["state"] = json!({"terminated": {"message": last_words}});
    pod
}

fn causes(pod: &Value, others: &[Value]) -> Vec<Finding> {
    let node = |name| json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}});
    let scene = Scene {
        others: others.iter().map(Object::from_json).collect(),
        context: [node("a"), node("b")].iter().map(Object::from_json).collect(),
        ..Scene::of(Object::from_json(pod))
    };
    diagnose(&scene, &Settings::default())
}

#[track_caller]
fn expect(pod: &Value, others: &[Value], message: &str, help: &str) {
    let found = causes(pod, others);
    assert!(
        matches!(&found[..], [only] if only.message.contains(message) && only.help.contains(help)),
        "{found:#?}"
    );
}

#[test]
fn the_remedy_for_a_pending_pod_depends_on_the_holder() {
    let waiting = pending(pod("web", "new", 80, 80), "2 node(s) didn't have free ports");
    let mut leaving = pod("other", "1", 80, 80);
    leaving["metadata"]["deletionTimestamp"] = json!("2026-01-01T00:00:00Z");
    for (holder, help) in [
        (pod("other", "1", 80, 80), "move Deployment/ns/web to a free port"),
        (pod("other", "1", 81, 80), "in Deployment/ns/other, declare and dial 81"),
        (pod("web", "old", 80, 80), "set maxSurge to 0"),
        (pod("web", "new", 80, 80), "needs a node of its own"),
        (leaving, "is being deleted"),
    ] {
        expect(&waiting, &[holder], "TCP port 80 is held by Deployment/ns/", help);
    }
    expect(&waiting, &[], "(80/TCP) was taken", "may list all pods");
}

#[test]
fn a_held_port_is_not_blamed_while_another_node_is_free() {
    let waiting = pending(pod("web", "1", 80, 80), "2 Insufficient cpu");
    assert_eq!(causes(&waiting, &[pod("other", "1", 80, 80)]), []);
}

#[test]
fn a_failed_bind_is_laid_to_whoever_runs_there() {
    let dying = |port| crashed(pod("web", "1", port, 1), "bind: Address in use");
    let holder = pod("other", "1", 80, 2);
    expect(
        &dying(80),
        std::slice::from_ref(&holder),
        "80 is held by Deployment/ns/other on node a",
        "free port",
    );
    expect(
        &dying(80),
        &[crashed(holder, "")],
        "a process that no pod's manifest shows",
        "ss -ltunp",
    );
    expect(&dying(10250), &[], "10250 is held by the kubelet", "free port");

    let mut crowded = dying(80);
    let sidecar = json!({"name": "sidecar", "image": "x", "ports": [{"containerPort": 80}]});
    crowded["spec"]["containers"].as_array_mut().unwrap().push(sidecar);
    let running = json!({"name": "sidecar", "ready": true, "state": {"running": {}}});
    crowded["status"]["containerStatuses"].as_array_mut().unwrap().push(running);
    expect(&crowded, &[], "container sidecar of the same pod", "another port");
}

#[test]
fn a_wrong_port_explains_nothing_until_a_probe_dials_it() {
    let mut stale = pod("web", "1", 81, 80);
    assert_eq!(causes(&stale, &[]), []);
    stale["spec"]["containers"][0]["readinessProbe"] = json!({"httpGet": {"port": "metrics"}});
    expect(&stale, &[], "80", "in Deployment/ns/web, declare and dial 81");
    stale["status"]["containerStatuses"][0]["state"] =
        json!({"waiting": {"reason": "ErrImagePull"}});
    assert_eq!(causes(&stale, &[]), []);
}

#[test]
fn a_refused_probe_is_no_cause_if_the_program_ended_by_itself() {
    let event = |reason, message| {
        let about = json!({"fieldPath": "spec.containers{main}"});
        Object::from_json(
            &json!({"kind": "Event", "reason": reason, "message": message, "involvedObject": about}),
        )
    };
    let refused = event(
        "Unhealthy",
        "Liveness probe failed: dial tcp 10.0.0.1:81: connect: connection refused",
    );
    let mut scene = Scene::of(Object::from_json(&crashed(pod("web", "1", 80, 80), "")));
    scene.events.push(refused);
    assert_eq!(diagnose(&scene, &Settings::default()), []);
    scene.events.push(event("Killing", "Container main failed liveness probe, will be restarted"));
    assert_eq!(diagnose(&scene, &Settings::default())[0].ports, [81]);
}

#[test]
fn ports_are_told_from_the_other_numbers_of_a_log_line() {
    for line in [
        "ts=2026-01-02t10:11:12.5z caller=main.go:201 err=\"listen tcp :8080: bind: address already in use\"",
        "2026/01/02 10:11:12 [emerg] 1#1: bind() to 0.0.0.0:8080 failed (98: address already in use)",
        "error: listen eaddrinuse: address already in use :::8080",
        "{\"pid\":7,\"msg\":\"listen udp6 [::1]:8080: bind: address already in use\"}",
        "[errno 98] error while attempting to bind on address ('127.0.0.1', 8080): address already in use",
        "failed listening on port 8080 (tcp): address in use",
    ] {
        assert_eq!(ports_in(line), ["8080".parse().unwrap()], "{line}");
    }
    assert_eq!(ports_in("oserror: [errno 98] address already in use"), []);
}
