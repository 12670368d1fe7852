//! examples/two-agents as it is shipped, with the real vmagent, victoria-metrics, node-exporter and etcd.

use std::collections::BTreeSet;

use anyhow::ensure;
use portwarden_e2e::cluster::{self, CONTROL_PLANE};
use portwarden_e2e::{Namespace, Run, Test, eventually, items, text};
use portwarden_manual::Page;
use serde_json::{Value, json};

use crate::fixtures::{changes_by_the_operator, of, ready, refused, secret, wait_for_the_operator};
use crate::manual;

const EXAMPLE: &str = concat!("--filename=", env!("CARGO_MANIFEST_DIR"), "/../examples/two-agents");
const NODES: [&str; 3] = ["node1", "node2", "node3"];

/// One test, as the example has fixed ports and lives in the namespace `default`.
#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn two_agents_share_the_control_plane_node() {
    let t = Test::start();
    let example = Namespace::new("default");
    remove(&example);
    // The demo leaves this label, under which the webhook would refuse what the operator is to refuse here.
    let labels = json!({"portwarden.dev/enforce": null});
    example.patch("namespace/default", json!({"metadata": {"labels": labels}}));
    t.defer(|| {
        let example = Namespace::new("default");
        if std::thread::panicking() {
            example.report();
        }
        remove(&example);
    });
    example.kubectl(["apply", EXAMPLE]).read();

    both_run_and_scrape(&example);
    an_edited_secret_is_loaded_without_a_restart(&t, &example);
    a_move_onto_the_other_reloader_is_refused(&t, &example);
    manual::follow(&Page::named(manual::TWO_AGENTS), &example);
}

fn both_run_and_scrape(example: &Namespace) {
    let nodes = |workload, count| {
        ready(example, workload, count).into_iter().map(|pod| pod.node).collect::<BTreeSet<_>>()
    };
    assert_eq!(nodes("agent-node", 3), NODES.map(String::from).into());
    assert_eq!(nodes("agent-control-plane", 1), [CONTROL_PLANE.to_owned()].into());
    ready(example, "store", 1);

    until_up(example, "node-exporter", &NODES);
    until_up(example, "etcd", &[CONTROL_PLANE]);
    // The config names vmagent and its reloader by their variables.
    until_up(example, "self", &["node1", "node1", "node2", "node2", "node3", "node3"]);
}

fn an_edited_secret_is_loaded_without_a_restart(t: &Test, example: &Namespace) {
    let before = example.pods(&of("agent-node"));
    let config = "{global: {scrape_interval: 5s}, scrape_configs: [{job_name: renamed, static_configs: [{targets: ['127.0.0.1:9100']}]}]}";
    example.apply(&secret("agent-node", &json!({"scrape.yaml": config})));

    until_up(example, "renamed", &NODES);
    wait_for_the_operator(t);
    example.condition("workload/agent-node", "ConfigCurrent", "True");
    assert_eq!(
        example.get("workload/agent-node")["status"]["config"],
        json!({"pods": 3, "currentPods": 3})
    );
    assert_eq!(example.pods(&of("agent-node")), before);

    for pod in before {
        let targets = cluster::http_get(&pod.node, "http://127.0.0.1:8429/api/v1/targets").unwrap();
        assert!(targets.contains("renamed") && !targets.contains("node-exporter"), "{targets}");
        cluster::http_get(&pod.node, "http://127.0.0.1:8435/health").unwrap();
        cluster::http_get(&pod.node, &format!("http://{}:8435/health", pod.ip)).unwrap_err();
    }
}

fn a_move_onto_the_other_reloader_is_refused(t: &Test, example: &Namespace) {
    const SECOND: &str = "workload/agent-control-plane";
    let move_to = |address: &str| {
        example.patch(SECOND, json!({"spec": {"config": {"reloaderAddress": address}}}));
    };
    let (pods, changes) =
        (example.pods("portwarden.dev/workload"), changes_by_the_operator(example));

    move_to("127.0.0.1:8435");
    refused(example, "agent-control-plane", &["8435", "agent-node", "agent-control-plane"]);
    wait_for_the_operator(t);
    example.condition("workload/agent-node", "Ready", "True");

    move_to("127.0.0.1:8436");
    example.condition(SECOND, "Accepted", "True");
    example.condition(SECOND, "Ready", "True");
    assert_eq!(changes_by_the_operator(example), changes);
    assert_eq!(example.pods("portwarden.dev/workload"), pods);
}

/// Waits until the store answers `up == 1` for a job from exactly these nodes.
#[track_caller]
fn until_up(example: &Namespace, job: &str, nodes: &[&str]) {
    let service = example.get("service/store");
    // With `nocache`, the store also answers from the last 30 seconds.
    let query = format!("nocache=1&query=up{{job=%22{job}%22}}==1");
    let url = format!("http://{}:8428/api/v1/query?{query}", text(&service["spec"]["clusterIP"]));
    eventually(&format!("{job} is up on {nodes:?}"), || {
        let answer: Value = serde_json::from_str(&cluster::http_get(CONTROL_PLANE, &url)?)?;
        let mut seen: Vec<_> =
            items(&answer["data"]["result"]).iter().map(|up| text(&up["metric"]["node"])).collect();
        seen.sort_unstable();
        ensure!(seen == nodes, "{answer:#}");
        Ok(())
    });
}

fn remove(example: &Namespace) {
    example.kubectl(["delete", "--ignore-not-found", EXAMPLE]).read();
    example.ready_pods("", 0);
}
