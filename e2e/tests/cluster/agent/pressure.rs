//! Pressure figures, verdicts, and the rollouts that wait for them.

use std::fs;

use anyhow::ensure;
use portwarden_e2e::{Pod, Run, Test, cluster, eventually, find, portwarden, text};
use serde_json::{Value, json};

use super::{agent_of, condition, configure, home, report, row};
use crate::fixtures::{greeting, merge, of, ready, web};

fn check_memory(agent: &Pod) -> Value {
    let command = ["exec", &agent.name, "--", "/usr/bin/portwarden", "agent", "check", "memory"];
    serde_json::from_str(&home().kubectl(command).read()).unwrap()
}

/// Mounts over the directory in this one container, which then looks like a kernel without it.
fn hide_pressure_files(agent: &Pod) {
    let status = &home().get(&format!("pod/{}", agent.name))["status"]["containerStatuses"][0];
    let container = text(&status["containerID"]).trim_start_matches("containerd://");
    let tasks =
        cluster::script(["exec", &agent.node, "ctr", "-n", "k8s.io", "tasks", "list"]).read();
    let pid =
        tasks.lines().find_map(|line| line.strip_prefix(container)?.split_whitespace().next());
    cluster::script(["exec", &agent.node, "mount", "--no-mtab", "--namespace", pid.unwrap()])
        .args(["--internal-only", "--types=tmpfs", "none", "/proc/pressure"])
        .read();
}

fn database(text: &str) -> String {
    let mut changes = greeting(text);
    let pinned = json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": "node3"}}});
    let rollout = json!({"waitForMemory": true, "canarySeconds": 0});
    merge(&mut changes, json!({"mode": "StatefulSet", "rollout": rollout, "template": pinned}));
    web("db", changes)
}

pub fn figures_are_the_hosts_and_null_is_never_over(t: &Test) {
    let host_has_them = fs::read("/proc/pressure/memory").is_ok();
    t.apply(&database("one"));
    // Any node that has a figure at all is over this limit.
    configure(&json!({"MEMORY_PRESSURE_PERCENT": "0", "MEMORY_AVAILABLE_PERCENT": "100"}));
    let (agent, old) = (agent_of("node3"), ready(t, "db", 1));
    assert_eq!(check_memory(&agent)["psi_avg300"].is_number(), host_has_them);
    for resource in ["memory", "io", "cpu"] {
        let figure = &t.get(&report("node3"))["status"]["pressure"][resource]["some"]["avg300"];
        assert_eq!(figure.is_number(), host_has_them, "{resource}");
    }

    if host_has_them {
        let node =
            t.until("node/node3", "is over the limit", |node| condition(node)["status"] == "True");
        assert!(
            text(&condition(&node)["message"]).contains("% is available (limit 100%)"),
            "{node:#}"
        );
        assert_eq!(row("node3")["verdict"], "over");
        t.apply(&database("two"));
        t.until("workload/db", "waits for node3", |workload| {
            let ready = find(&workload["status"]["conditions"], "type", "Ready");
            text(&ready["message"])
                .contains("node node3, which hosts pod db-0, is over the memory limit")
        });
        assert_eq!(t.pods(&of("db")), old);
        hide_pressure_files(&agent);
    } else {
        t.apply(&database("two"));
    }

    let reading = check_memory(&agent);
    assert!(reading["psi_avg300"].is_null() && reading["mem_total_kb"].is_u64(), "{reading}");
    t.until("node/node3", "is not over the limit", |node| condition(node)["status"] == "False");
    let row = row("node3");
    assert_eq!((&row["verdict"], &row["psi_avg300"]), (&json!("fine"), &Value::Null));
    assert_eq!(row["mem_total_kb"], reading["mem_total_kb"]);
    assert_eq!(agent_of("node3"), agent);
    t.replaced_pods(&of("db"), 1, &old);
    t.delete("workload/db");
}

pub fn a_stale_report_is_unknown(t: &Test) {
    // The agent undoes this with its next write.
    eventually("node2 is unknown", || {
        t.patch(&report("node2"), json!({"spec": {"heartbeatSeconds": 1}}));
        let node = t.get("node/node2");
        ensure!(condition(&node)["status"] == "Unknown", "{:#}", condition(&node));
        ensure!(row("node2")["verdict"] == "unknown");
        let listing = portwarden(["ports", "--cluster", "--format=json"]).read();
        ensure!(listing.contains("this report is stale"));
        Ok(())
    });
}
