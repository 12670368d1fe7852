//! Where agents run, and when a report is deleted.

use std::fs;

use anyhow::{Context, ensure};
use portwarden_e2e::{Run, Test, cluster, eventually, text};
use serde_json::{Value, json};

use super::{AGENT, NODES, agent_of, agents_on, condition, home, install, report, row};

const VOTER: &str = "node-role.kubernetes.io/etcd";
const ELIGIBLE: &str = "example.test/voter-eligible";
const RENAMED: &str = "example.test/standby";

/// Gives the node just these of the three labels.
fn label(node: &str, wanted: &[&str]) {
    let labels: Value = [VOTER, ELIGIBLE, RENAMED]
        .into_iter()
        .map(|key| (key, wanted.contains(&key).then_some("true")))
        .collect();
    home().patch(&format!("node/{node}"), json!({"metadata": {"labels": labels}}));
}

/// Installs with another list of labels, and waits until the DaemonSet has it.
fn choose(eligible: &str) {
    install(&[&format!("{VOTER}=true"), &format!("{eligible}=true")]);
    home().until("daemonset/portwarden-agent", "has the list", |set| {
        set["spec"].to_string().contains(eligible)
    });
}

/// Takes the node's labels away, and returns its agent's log once that has exited cleanly.
fn remove_labels(t: &Test, node: &str) -> String {
    let (agent, pods) = (agent_of(node), home().record("pods", ""));
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut follower = home()
        .kubectl(["logs", "--follow", &agent.name])
        .stdout(log.reopen().unwrap())
        .background();
    eventually("the log is followed", || {
        ensure!(fs::read_to_string(&log)?.contains("starting"));
        Ok(())
    });
    label(node, &[]);
    let exit_code = eventually("the agent has exited", || {
        let mut states =
            pods.states().into_iter().flatten().filter(|pod| pod["metadata"]["uid"] == *agent.uid);
        states
            .find_map(|pod| {
                pod["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"].as_i64()
            })
            .context("it runs")
    });
    assert_eq!(exit_code, 0);
    t.until_gone(&report(node));
    t.until(&format!("node/{node}"), "has no verdict", |node| condition(node).is_null());
    follower.0.wait().unwrap();
    fs::read_to_string(log).unwrap()
}

pub fn agents_and_reports_follow_the_labels(t: &Test) {
    t.defer(|| {
        for node in NODES {
            label(node, &[]);
        }
    });
    for eligible in [ELIGIBLE, RENAMED] {
        // In the second round, node3 has a label that no longer counts.
        label("node1", &[VOTER]);
        label("node2", &[ELIGIBLE, eligible]);
        label("node3", if eligible == RENAMED { &[ELIGIBLE] } else { &[] });
        choose(eligible);
        agents_on(&NODES[..2]);
        // Its agent used the old list, and so left the report to the operator.
        t.until_gone(&report("node3"));
        label("node3", &[VOTER, eligible]);
        agents_on(&NODES);
    }
    assert_eq!(row("node3")["roles"], json!(["etcd", "standby"]));

    let log = remove_labels(t, "node3");
    assert!(log.contains("removed the report"), "{log}");
    let writes = cluster::writes_by(AGENT, AGENT);
    let last = writes.iter().rfind(|write| write["objectRef"]["name"] == "node3").unwrap();
    assert_eq!((text(&last["verb"]), &last["responseStatus"]["code"]), ("delete", &json!(200)));

    let mut role = t.get("clusterrole/portwarden-agent");
    role["rules"][1]["verbs"] = json!(["create", "patch"]);
    t.patch("clusterrole/portwarden-agent", json!({"rules": role["rules"]}));
    let log = remove_labels(t, "node2");
    assert!(log.contains("could not remove the report") && log.contains("forbidden"), "{log}");
}

pub fn a_report_is_deleted_with_its_node(t: &Test) {
    label("node3", &[VOTER]);
    agents_on(&["node1", "node3"]);
    let node = t.get("node/node3");
    assert_eq!(
        t.get(&report("node3"))["metadata"]["ownerReferences"][0]["uid"],
        node["metadata"]["uid"]
    );
    // A kubelet registers only when it starts, but adopts a Node that is created for it.
    let metadata = json!({"name": "node3", "labels": node["metadata"]["labels"], "annotations": node["metadata"]["annotations"]});
    let again =
        json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": node["spec"]});
    t.defer(move || {
        home().create(&again).unwrap();
        home().until("node/node3", "is ready again", |node| {
            portwarden_e2e::find(&node["status"]["conditions"], "type", "Ready")["status"] == "True"
                && node["spec"]["taints"].is_null()
        });
    });
    t.delete("node/node3");
    t.until_gone(&report("node3"));
}
