//! `why`, on pods that really fail.

use anyhow::{Context, ensure};
use portwarden_e2e::{Run, Test, cluster, eventually};
use serde_json::{Value, json};

use super::{Ended, run_in};
use crate::fixtures::{document, merge};
use crate::webhook::TWO_AGENTS;

#[track_caller]
fn explained(t: &Test, pod: &str, status: i32, words: &[&str]) -> Ended {
    eventually(&format!("`why {pod}` says {words:?}"), || {
        let why = Ended::of(&mut run_in(t, &format!("why {pod}")));
        ensure!(why.has(status, words), "{}{}", why.stdout, why.stderr);
        Ok(why)
    })
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn the_second_agent_is_pending_for_its_reloaders_stale_port() {
    // Their ports are those of the example too.
    let t = Test::start_alone();
    // A pod holds its ports once it is scheduled, so these need no images.
    let agents = TWO_AGENTS
        .replace(", namespace: monitoring", "")
        .replace("        image:", "        imagePullPolicy: Never\n        image:");
    let (first, second) = agents.split_once("\n---\n").unwrap();
    t.apply(first);
    let holder = eventually("the first agent is on the control plane", || {
        t.pods("").into_iter().find(|pod| pod.node == cluster::CONTROL_PLANE).context("not yet")
    });
    t.apply(second);
    let pending = eventually("the second has a pod", || {
        t.pods("app=vmagent-control-plane").pop().context("none")
    });

    let namespace = t.name();
    explained(
        &t,
        &pending.name,
        1,
        &[
            "didn't have free ports",
            &format!("TCP port 8435 is held by DaemonSet/{namespace}/vmagent-node on node node1"),
            &holder.name,
            &format!("in DaemonSet/{namespace}/vmagent-control-plane, declare and dial 8436"),
        ],
    );

    t.kubectl(["delete", "daemonsets", "--all"]).read();
    t.kubectl(["delete", "pods", "--all", "--grace-period=1"]).read();
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_failed_bind_and_a_refused_probe_are_explained() {
    let t = Test::start();
    let (theirs, port) = (t.second_namespace(), t.port());
    let pod = |name, is_on_host: bool, changes: Value| {
        let mut container = json!({"name": "main", "image": "prom/node-exporter:v1.5.0"});
        merge(&mut container, changes);
        let spec = json!({"nodeName": "node2", "hostNetwork": is_on_host, "terminationGracePeriodSeconds": 1, "containers": [container]});
        document("v1", "Pod", name, json!({"spec": spec}))
    };
    let probe = |port: u16| json!({"tcpSocket": {"port": port}, "periodSeconds": 1});
    let arguments = json!([format!("--web.listen-address=:{port}")]);
    theirs.apply(&pod("holder", true, json!({"args": arguments, "readinessProbe": probe(port)})));
    t.apply(&pod("deaf", false, json!({"image": "local/busybox:1", "args": ["-c", "sleep 600"], "readinessProbe": probe(8080)})));
    theirs.ready_pods("", 1);
    t.apply(&pod(
        "dying",
        true,
        json!({"args": arguments, "readinessProbe": {"exec": {"command": ["false"]}}}),
    ));

    Ended::of(&mut run_in(&theirs, "why pod/holder")).expect(0, &["is Ready on node node2"]);
    let held = format!("port {port} is held by Pod/{}/holder on node node2", theirs.name());
    let why =
        explained(&t, "dying", 1, &["error[", &held, "--web.listen-address", "to a free port"]);
    assert!(!why.stdout.contains("caller="), "the log is quoted: {}", why.stdout);
    explained(&t, "deaf", 1, &["port 8080 of the pod on node node2 refuses the kubelet's probe"]);
    let report = Ended::of(&mut run_in(&t, "why deaf --format=json")).json();
    assert_eq!(
        (&report["node"], &report["findings"][0]["ports"]),
        (&json!("node2"), &json!([8080]))
    );
    Ended::of(&mut run_in(&t, "why nobody")).expect(2, &["has no Pod/"]);
}
