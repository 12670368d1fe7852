//! What templates do to nodes.

use anyhow::ensure;
use portwarden_e2e::{Run, Test, cluster, eventually, find, operator, portwarden, text};
use serde_json::json;

use super::{
    AGENTS, NODES, agent_of, cutting, home, network_of, on, template, until_network, until_reason,
};

/// The manual has applied `storage`.
pub fn only_the_chosen_node_is_changed_and_deletion_undoes_it(t: &Test) {
    let is_changed =
        |network: &str| [network.starts_with("9000"), network.contains("192.168.50.2/24")];
    assert_eq!(
        NODES.map(|node| is_changed(&network_of(node))),
        [[false; 2], [true; 2], [false; 2]]
    );
    home().until("hostnetwork/node2", "shows the change", |seen| {
        let nic = find(&seen["status"]["interfaceStatus"], "pfName", "eth1");
        nic["mtu"] == 9000 && nic["ipv4"]["address"] == json!(["192.168.50.2/24"])
    });
    let preview = portwarden(["network", "plan", "--delete=storage", "-n", t.name()]).read();
    assert!(preview.contains("1. remove address 192.168.50.2/24 on eth1"), "{preview}");

    t.patch("hostnetworktemplate/storage", json!({"metadata": {"finalizers": ["ovsFinalizer"]}}));
    t.delete("hostnetworktemplate/storage");
    until_network("node2", "is as it was", |network| is_changed(network) == [false; 2]);
}

pub fn what_is_refused_changes_no_node(t: &Test) {
    t.until_gone("hostnetworktemplate/storage");
    let (before, eth1) = (NODES.map(network_of), |fields| json!({"interfaceConfig": [fields]}));
    for (spec, reason, words) in [
        (
            json!({"nodeSelecter": {"a": "b"}, "interfaceConfig": [{"name": "eth1", "mtu": 9000}]}),
            "InvalidNodeNetwork",
            "unknown field `nodeSelecter`",
        ),
        (eth1(json!({"name": "eth9", "mtu": 9000})), "Refused", "there is no interface eth9"),
        (
            eth1(json!({"name": "eth1", "ipv4": {"address": ["192.168.50.2/24"]}})),
            "Refused",
            "on both node1 and node2",
        ),
    ] {
        let template = template("bad", &spec);
        let output =
            portwarden(["network", "plan", "-", "-n", t.name()]).input(&template).output().unwrap();
        assert!(
            output.status.code() == Some(1)
                && String::from_utf8_lossy(&output.stdout).contains(words),
            "{output:?}"
        );
        t.apply(&template);
        assert!(until_reason(t, "bad", reason).contains(words));
        t.event("hostnetworktemplate/bad", words, |event| text(&event["message"]).contains(words));
    }
    t.delete("hostnetworktemplate/bad");
    assert_eq!(NODES.map(network_of), before);
}

pub fn a_template_that_cuts_nodes_off_costs_one_which_comes_back(t: &Test) {
    let turns = || {
        ["node1", "node3"]
            .map(|node| t.get(&format!("nodenetwork/{node}"))["metadata"]["generation"].clone())
    };
    let (before, others, restarts) = (NODES.map(network_of), turns(), agent_of("node2").restarts);
    t.apply(&template("cut", &cutting(t)));
    // The kubelet must start the next agent while the node is cut off, and that one is cut off again.
    until_network("node2", "is cut off", |network| network.contains("via 192.168.60.1"));
    on("node2", "kill -KILL $(pgrep -f 'portwarden network [a]gent')");
    let message = until_reason(t, "cut", "Failed");
    assert!(
        ["node node2: ", "via 192.168.60.1", "the API server"]
            .iter()
            .all(|words| message.contains(words)),
        "{message}"
    );
    assert_eq!((NODES.map(network_of), turns()), (before, others));
    t.until("node/node2", "is ready", |node| {
        find(&node["status"]["conditions"], "type", "Ready")["status"] == "True"
    });
    eventually("the kubelet tells of the restart", || {
        ensure!(agent_of("node2").restarts > restarts);
        Ok(())
    });

    t.apply(&template("cut", &json!({"interfaceConfig": [{"name": "eth1", "mtu": 1400}]})));
    assert_eq!(until_reason(t, "cut", "Current"), "3 of 3 nodes have it");
}

/// Every node has an MTU of 1400 from a template.
pub fn drift_heals_and_nothing_is_written_at_rest(t: &Test) {
    let writes = || {
        let about_networks = operator::writes_in(t).len() + operator::writes_in(&home()).len();
        (
            cluster::writes_by(AGENTS, AGENTS)
                .iter()
                .filter(|event| !text(&event["requestURI"]).contains("dryRun"))
                .count(),
            about_networks,
        )
    };
    home().until("hostnetwork/node1", "is current", |seen| {
        find(&seen["status"]["interfaceStatus"], "pfName", "eth1")["mtu"] == 1400
    });
    let before = writes();
    // A repair leaves the report as it was, and meanwhile the other agents look several times.
    let metrics = format!("http://{}:8085/metrics", agent_of("node3").ip);
    for count in 1..=2 {
        on("node3", "ip link set eth1 mtu 1300");
        eventually("node3 is repaired", || {
            ensure!(
                cluster::http_get("node3", &metrics)?.contains(&format!("repairs_total {count}"))
            );
            Ok(())
        });
        assert!(network_of("node3").starts_with("1400"));
    }
    assert_eq!(writes(), before);
}
