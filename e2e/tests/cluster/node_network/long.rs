//! What takes too long for every run.

use std::process::{Command, Stdio};

use anyhow::ensure;
use portwarden_e2e::{Background, Run, Test, cluster, eventually, portwarden};
use serde_json::json;

use super::{
    AGENTS, NODES, agent_of, cutting, home, network_of, on, start, template, until_network,
    until_reason,
};
use crate::fixtures::install_operator;

fn install(t: &Test, settings: &[&str]) {
    t.apply(&portwarden(["install", "--node-network-crds"]).read());
    let settings = settings.iter().flat_map(|setting| ["--network-setting", setting]);
    install_operator(&["--with=node-network"].into_iter().chain(settings).collect::<Vec<_>>());
}

/// An agent as a plain process, so that strace can kill it just before the `nth` change to its journal.
fn agent(node: &str, directory: &std::path::Path, nth: Option<usize>) -> Background {
    let binary = portwarden([]).get_program().to_owned();
    let mut command: Command =
        cluster::on_network_of(node, if nth.is_some() { "strace" } else { "env" });
    if let Some(nth) = nth {
        command.args([
            "-f",
            "-o/dev/null",
            "-etrace=/^rename",
            &format!("-einject=/^rename:signal=KILL:when={nth}"),
        ]);
    }
    command.arg(binary).args([
        "network",
        "agent",
        "--node",
        node,
        "--check-seconds=1",
        "--contact-seconds=1",
        "--state-dir",
    ]);
    command
        .arg(directory.join(node))
        .arg("--ovs-dir")
        .arg(directory)
        .stderr(Stdio::null())
        .background()
}

#[test]
#[ignore = "needs the test cluster: cargo xtask e2e long"]
fn a_node_comes_back_wherever_its_agent_is_killed() {
    let (t, directory) = (start(), tempfile::tempdir().unwrap());
    // The kubelet's port is held, so the operator starts no agents of its own.
    install(&t, &["METRICS_BIND_ADDRESS=:10250"]);
    let _others = ["node1", "node3"].map(|node| agent(node, directory.path(), None));
    let before = NODES.map(network_of);
    let first = agent("node2", directory.path(), None);
    t.apply(&template("cut", &cutting(&t)));
    until_reason(&t, "cut", "Failed");
    drop(first);

    // The journal is begun in two changes and ended in one, and has one for each of the three steps and their undos.
    // The last agent is killed while it waits for contact.
    let mut states = Vec::new();
    for nth in (1..=9).map(Some).chain([None]) {
        let last = t.get("nodenetwork/node2")["spec"]["assignment"]["id"].clone();
        t.patch(
            "nodenetwork/node2",
            json!({"metadata": {"annotations": {"portwarden.dev/retry": format!("{nth:?}")}}}),
        );
        let turn = t.until("nodenetwork/node2", "has a new turn", |seen| {
            seen["spec"]["assignment"]["id"] != last
        });
        let mut doomed = agent("node2", directory.path(), nth);
        if nth.is_none() {
            until_network("node2", "is cut off", |network| network.contains("via 192.168.60.1"));
            doomed.0.kill().unwrap();
        }
        eventually("the agent is killed", || {
            doomed.0.try_wait()?.ok_or(anyhow::anyhow!("it runs"))
        });
        states.push(network_of("node2"));

        let _next = agent("node2", directory.path(), None);
        let answer = t.until("nodenetwork/node2", "has an answer", |seen| {
            seen["status"]["outcome"]["assignment"] == turn["spec"]["assignment"]["id"]
        });
        assert_eq!(
            (&answer["status"]["outcome"]["result"], NODES.map(network_of)),
            (&json!("Undone"), before.clone()),
            "{nth:?}"
        );
    }
    states.sort();
    states.dedup();
    assert_eq!(states.len(), 4, "it died before each step, and after the last: {states:#?}");
    assert!(
        ["node1", "node3"]
            .iter()
            .all(|node| t.get(&format!("nodenetwork/{node}"))["spec"]["assignment"].is_null())
    );
    assert!(home().get(&format!("daemonset/{AGENTS}")).is_null());
}

#[test]
#[ignore = "needs the test cluster: cargo xtask e2e long"]
fn an_agents_pod_makes_a_bridge_and_gets_the_pci_devices_while_a_template_needs_them() {
    let t = start();
    let tools = std::env::var("TEST_CLUSTER_TOOLS").unwrap() + "/openvswitch";
    let switch = move |script: &str| {
        on(
            "node2",
            &format!(
                "export PATH={tools}/bin:{tools}/sbin:{tools}/lib/openvswitch-switch:$PATH SHARE={tools}/share; {script}"
            ),
        )
    };
    switch(
        "mkdir -p /run/openvswitch; cd /run/openvswitch; ovsdb-tool create ./db $SHARE/openvswitch/vswitch.ovsschema
        ovsdb-server $PWD/db --remote=punix:$PWD/db.sock --pidfile --detach >/dev/null 2>&1; ovs-vsctl --no-wait init
        ovs-vswitchd --pidfile --detach >/dev/null 2>&1; chown 1234:1234 db.sock; ip address add 192.168.50.2/24 dev eth1",
    );
    let stop = switch.clone();
    t.defer(move || {
        _ = stop(
            "ovs-appctl exit --cleanup; ovs-appctl -t ovsdb-server exit; rm /run/openvswitch/db",
        );
    });
    install(&t, &["OVS_DATAPATH=netdev", "CHECK_SECONDS=1"]);
    let (before, selector) = (network_of("node2"), json!({"kubernetes.io/hostname": "node2"}));
    t.apply(&template("ovs", &json!({"nodeSelector": selector, "ovsConfig": [{"bridgeName": "br0", "nodeInterface": "eth1"}]})));
    until_reason(&t, "ovs", "Current");
    assert!(
        switch("ovs-vsctl port-to-br eth1").contains("br0")
            && network_of("node2").contains("192.168.50.0/24 dev br0")
    );
    t.delete("hostnetworktemplate/ovs");
    until_network("node2", "is as it was", |network| network == before);

    let may_change_devices = |expected: bool| {
        eventually("the agent has other rights", || {
            let host = &t.get("nodenetwork/node2")["status"]["host"];
            ensure!((host["mayChangeDevices"] == true) == expected, "{:?}", agent_of("node2"));
            Ok(())
        });
    };
    may_change_devices(false);
    t.apply(&template(
        "sriov",
        &json!({"nodeSelector": selector, "sriovConfig": [{"pfName": "eth1", "numVfs": 2}]}),
    ));
    assert!(until_reason(&t, "sriov", "Refused").contains("eth1 does not support SR-IOV"));
    may_change_devices(true);
    t.delete("hostnetworktemplate/sriov");
    may_change_devices(false);
}
