//! The operator as a process, and doing without it.

use std::process::Stdio;

use portwarden_e2e::cluster::{self, CONTROL_PLANE};
use portwarden_e2e::{Run, Test, eventually, items, operator, portwarden, text};
use serde_json::{Value, json};

use crate::fixtures::{
    config_map, greeting, http_with, install_operator, merge, of, page, ready,
    wait_for_the_operator, web,
};

fn settings() -> String {
    config_map("settings", &json!({"port": "$(LISTENER_HTTP_PORT)"}))
}

/// [`web`] with one of every object that it can have, and a reloader.
fn web_with_everything(mode: &str) -> String {
    let reload = json!({"listener": "http", "path": "/", "method": "GET"});
    let mut spec = greeting("hello");
    let extras = json!({
        "mode": mode,
        "listeners": [http_with(json!({"service": {}}))],
        "config": {"configMap": "settings", "mountPath": "/settings", "reload": reload},
        "disruptionBudget": {},
    });
    merge(&mut spec, extras);
    settings() + &web(&mode.to_lowercase(), spec)
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn it_serves_health_and_posts_events() {
    let t = Test::start();
    t.apply(&web("web", json!({})));
    ready(&t, "web", 1);
    t.event("workload/web", "is Normal", |event| event["type"] == "Normal");

    let pod = operator::pod();
    let port = &operator::namespace().get(&format!("pod/{}", pod.name))["spec"]["containers"][0]["ports"]
        [0];
    let get = |path| {
        cluster::http_get(
            CONTROL_PLANE,
            &format!("https://{}:{}{path}", pod.ip, port["containerPort"]),
        )
    };
    get("/healthz").unwrap();
    get("/readyz").unwrap();
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_restart_or_an_upgrade_writes_nothing_and_restarts_no_pod() {
    const UPGRADE: &str = "local/portwarden:next";
    let t = Test::start_alone();
    let names = ["deployment", "statefulset"];
    t.apply(&web_with_everything("Deployment"));
    t.apply(&web_with_everything("StatefulSet"));
    let pods = names.map(|name| ready(&t, name, 1));
    wait_for_the_operator(&t);
    let writes = operator::writes_in(&t);
    let assert_nothing_happened = || {
        wait_for_the_operator(&t);
        assert_eq!(operator::writes_in(&t), writes);
        assert_eq!(names.map(|name| t.pods(&of(name))), pods);
    };

    t.defer(|| _ = install_operator(&[]));
    operator::stop();
    operator::start();
    assert_nothing_happened();

    let installed = concat!("docker.io/library/portwarden:", env!("CARGO_PKG_VERSION"));
    for node in cluster::WORKERS.into_iter().chain([CONTROL_PLANE]) {
        let tag = [
            "ctr",
            "--namespace=k8s.io",
            "images",
            "tag",
            "--force",
            installed,
            &format!("docker.io/{UPGRADE}"),
        ];
        cluster::script(["exec", node]).args(tag).read();
    }
    install_operator(&["--image", UPGRADE]);
    assert_nothing_happened();

    t.patch("workload/deployment", json!({"spec": greeting("new")}));
    t.replaced_pods(&of("deployment"), 1, &pods[0]);
    let spec = &t.list("pods", &of("deployment"))[0]["spec"];
    let images = |list: &Value| {
        items(list).iter().map(|container| text(&container["image"]).to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(images(&spec["initContainers"]), [UPGRADE]);
    assert_eq!(images(&spec["containers"]), ["local/busybox:1", UPGRADE]);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn it_runs_outside_the_cluster_with_only_a_kubeconfig() {
    let t = Test::start_alone();
    t.defer(|| _ = operator::start());
    operator::stop();

    // A node's network stands in for a laptop's, and keeps the default port free for other test clusters.
    let mut outside = cluster::on_network_of(CONTROL_PLANE, "env");
    let kubeconfig = format!("KUBECONFIG={}", std::env::var("KUBECONFIG").unwrap());
    outside
        .args(["--ignore-environment", &kubeconfig])
        .arg(portwarden([]).get_program())
        .arg("operator");
    let _outside = outside.stderr(Stdio::null()).stdout(Stdio::null()).background();

    t.apply(&web_with_everything("Deployment"));
    assert_eq!(page(&ready(&t, "deployment", 1)[0]), "hello");
    t.condition("workload/deployment", "ConfigCurrent", "True");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn rendered_objects_run_without_a_workload() {
    let t = Test::start();
    t.apply(&settings());
    let rendered = portwarden(["render", "-"]).input(&web_with_everything("Deployment")).read();
    t.apply(&rendered);

    let pod = t.ready_pods(&of("deployment"), 1).remove(0);
    assert!(t.list("workloads", "").is_empty());
    assert_eq!(t.exec(&pod.name, "web", "cat /settings/port").unwrap(), "8080");
    assert_eq!(
        eventually("the Service answers", || t.exec(
            &pod.name,
            "web",
            "wget -q -O- deployment:8080"
        )),
        "hello"
    );
}
