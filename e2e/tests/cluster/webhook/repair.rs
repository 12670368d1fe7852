//! Pods whose ports and probes are made to follow their listen flags.

use std::{fs, os::unix::fs::PermissionsExt};

use anyhow::ensure;
use portwarden_e2e::{Run, Test, cluster, eventually, find, text};
use serde_json::{Value, json};

use super::{DENIED, agent, declaring, expect_reply, label};
use crate::fixtures::document;

pub const TWO_AGENTS: &str = include_str!(
    "../../../../crates/check/tests/cases/vmagent-reloader-fixed-container-port/bad.yaml"
);

/// No package has VictoriaMetrics' config reloader. This stand-in serves `/health` where the same flag says.
const RELOADER: &str = r#"#!/bin/sh
touch /tmp/health
exec httpd -f -h /tmp -p "${1#--http.listenAddr=}"
"#;

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn two_agents_with_a_fixed_reloader_port_run_unchanged() {
    // Their ports are those of the example too.
    let t = Test::start_alone();
    let directory = tempfile::tempdir().unwrap();
    let script = directory.path().join("reloader");
    fs::write(&script, RELOADER).unwrap();
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    cluster::image(
        "victoriametrics/operator:config-reloader-v0.74.0",
        "/usr/bin/reloader",
        &[script.to_str().unwrap()],
    );
    cluster::image("victoriametrics/vmagent:v1.150.0", "/usr/bin/vmagent", &["/usr/bin/vmagent"]);
    label(&t, "enforce");
    label(&t, "repair");
    let agents = TWO_AGENTS.replace(", namespace: monitoring", "");
    expect_reply(&t, &agent("probe", declaring(&[10250])), false, &[DENIED]);
    eventually("pods are repaired", || {
        ensure!(!admitted(&t, &moved_pod("probe"))["metadata"]["annotations"]["portwarden.dev/repaired"].is_null());
        Ok(())
    });
    // The other replica may still be a moment behind.
    eventually("both are admitted", || {
        t.kubectl(["apply", "--filename=-"]).input(&agents).try_read()
    });

    t.ready_pods("app=vmagent-node", 3);
    let second = t.ready_pods("app=vmagent-control-plane", 1).remove(0);
    assert_eq!(second.node, cluster::CONTROL_PLANE);
    let pod = t.get(&format!("pod/{}", second.name));
    let reloader = find(&pod["spec"]["containers"], "name", "config-reloader");
    assert_eq!(reloader["ports"][0]["hostPort"], 8436);
    assert!(
        text(&pod["metadata"]["annotations"]["portwarden.dev/repaired"]).contains("8435 -> 8436"),
        "{pod:#}"
    );
    let template = &t.get("daemonset/vmagent-control-plane")["spec"]["template"];
    assert_eq!(template["spec"]["containers"][1]["ports"][0]["containerPort"], 8435);

    t.kubectl(["delete", "daemonsets", "--all", "--cascade=foreground"]).read();
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_pod_that_missed_its_repair_is_reported_and_a_numbered_target_is_left_alone() {
    let t = Test::start();
    let ports = json!([{"port": 80, "targetPort": 9100}]);
    t.apply(&document(
        "v1",
        "Service",
        "pinned",
        json!({"spec": {"selector": {"app": "pinned"}, "ports": ports}}),
    ));
    t.apply(&moved_pod("early"));
    label(&t, "repair");
    t.event("pod/early", "is reported", |event| event["reason"] == "NotRepaired");

    let declared = |name| {
        admitted(&t, &moved_pod(name))["spec"]["containers"][0]["ports"][0]["containerPort"].clone()
    };
    eventually("only the pod without a numbered target is repaired", || {
        ensure!([declared("free"), declared("pinned")] == [9200, 9100]);
        Ok(())
    });
}

/// A pod that is told to listen on 9200 and declares 9100.
fn moved_pod(name: &str) -> String {
    let container = json!({
        "name": "exporter", "image": "prom/node-exporter:v1.5.0", "args": ["--web.listen-address=:9200"],
        "ports": [{"name": "metrics", "containerPort": 9100}],
        "readinessProbe": {"httpGet": {"port": "metrics"}},
    });
    let spec =
        json!({"schedulingGates": [{"name": "example.test/never"}], "containers": [container]});
    document("v1", "Pod", name, json!({"metadata": {"labels": {"app": name}}, "spec": spec}))
}

fn admitted(t: &Test, pod: &str) -> Value {
    serde_json::from_str(
        &t.kubectl(["create", "--dry-run=server", "--output=json", "--filename=-"])
            .input(pod)
            .read(),
    )
    .unwrap()
}
