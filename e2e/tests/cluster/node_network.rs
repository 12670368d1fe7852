//! The part `node-network`. Installing it restarts the operator, so one test takes one installation through every step.

mod agents;
mod changes;
mod long;

use std::time::Instant;

use anyhow::ensure;
use portwarden_e2e::{Namespace, Pod, Run, Test, cluster, eventually, find, text};
use portwarden_manual::Page;
use serde_json::{Value, json};

use crate::{
    fixtures::{document, install_operator},
    manual::{self, NODE_NETWORK},
};

type Step = fn(&Test);

const AGENTS: &str = "portwarden-network";
const NODES: [&str; 3] = ["node1", "node2", "node3"];

/// From the manual.
const UNINSTALL: &str =
    "portwarden install --uninstall --with node-network | kubectl delete --ignore-not-found -f -
kubectl delete namespace/portwarden-network crd/nodenetworks.portwarden.dev
portwarden install --node-network-crds | kubectl delete -f -
";

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn templates_change_nodes_and_lose_none() {
    let t = start();
    manual::push_image();
    manual::follow(&Page::named(NODE_NETWORK), &t);
    let steps: [(&str, Step); 7] = [
        ("chosen node", changes::only_the_chosen_node_is_changed_and_deletion_undoes_it),
        ("reports", agents::an_agent_writes_only_its_own_report),
        ("addresses", agents::the_config_map_moves_process_probes_and_monitor),
        ("refusals", changes::what_is_refused_changes_no_node),
        ("cut off", changes::a_template_that_cuts_nodes_off_costs_one_which_comes_back),
        ("drift", changes::drift_heals_and_nothing_is_written_at_rest),
        ("removal", agents::removing_the_part_changes_no_network),
    ];
    for (name, step) in steps {
        let start = Instant::now();
        step(&t);
        println!("{name}: passed in {:.0?}", start.elapsed());
    }
}

/// Each node gets a second NIC, `eth1`.
fn start() -> Test {
    let t = Test::start_alone();
    t.defer(|| _ = install_operator(&[]));
    t.defer(|| {
        if !home().get(&format!("namespace/{AGENTS}")).is_null() {
            uninstall();
        }
        for node in NODES {
            on(
                node,
                "ip link del eth1; ip route flush proto 157; rm -rf /var/lib/portwarden/network",
            );
        }
    });
    t.defer(|| {
        if std::thread::panicking() {
            home().report();
            println!(
                "{}",
                home()
                    .kubectl(["get", "nodenetworks,hostnetworktemplates", "-A"])
                    .try_read()
                    .unwrap_or_default()
            );
        }
    });
    for node in NODES {
        on(node, "ip link add eth1 up type veth peer name wire1; ip link set wire1 up");
    }
    t
}

fn uninstall() {
    manual::reader(&Page::default(), &Namespace::new("default")).shell(UNINSTALL);
}

fn home() -> Namespace {
    Namespace::new(AGENTS)
}

/// Runs some shell on a node.
#[track_caller]
fn on(node: &str, script: &str) -> String {
    cluster::script(["exec", node, "sh", "-ec", script]).read()
}

/// What a template can change here.
fn network_of(node: &str) -> String {
    on(node, "cat /sys/class/net/eth1/mtu; ip -4 -brief address show eth1; ip route | grep -v veth")
}

#[track_caller]
fn until_network(node: &str, what: &str, holds: impl Fn(&str) -> bool) {
    eventually(&format!("{node} {what}"), || {
        let network = network_of(node);
        ensure!(holds(&network), "{network}");
        Ok(())
    });
}

/// With a short canary, and a budget that would allow all nodes at once.
fn template(name: &str, spec: &Value) -> String {
    let metadata = json!({"annotations": {"portwarden.dev/canary-seconds": "1", "portwarden.dev/max-unavailable": "3"}});
    document(
        "plumber.k8s.pf9.io/v1",
        "HostNetworkTemplate",
        name,
        json!({"metadata": metadata, "spec": spec}),
    )
}

/// Sends all that is for the API server to a gateway that does not exist.
fn cutting(t: &Test) -> Value {
    let server = t
        .kubectl([
            "get",
            "endpointslice/kubernetes",
            "-ndefault",
            "-ojsonpath={.endpoints[0].addresses[0]}",
        ])
        .read();
    let routes = json!([{"dst": "192.168.60.0/24", "dev": "eth1"}, {"dst": server, "gw": "192.168.60.1", "dev": "eth1"}]);
    json!({"interfaceConfig": [{"name": "eth1", "mtu": 1400}], "routes": {"ipv4": routes}})
}

/// Waits until a template's condition `Ready` has this reason, and returns its message.
#[track_caller]
fn until_reason(t: &Test, template: &str, reason: &str) -> String {
    let ready = |seen: &Value| find(&seen["status"]["conditions"], "type", "Ready").clone();
    let seen =
        t.until(&format!("hostnetworktemplate/{template}"), &format!("is {reason}"), |seen| {
            ready(seen)["reason"] == reason
                && seen["status"]["observedGeneration"] == seen["metadata"]["generation"]
        });
    text(&ready(&seen)["message"]).to_owned()
}

#[track_caller]
fn agent_of(node: &str) -> Pod {
    home().ready_pods("", NODES.len()).into_iter().find(|pod| pod.node == node).expect("an agent")
}
