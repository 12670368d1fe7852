//! Sockets that no manifest shows.

use anyhow::ensure;
use portwarden_e2e::{Run, Test, cluster, eventually, items, portwarden};
use serde_json::{Value, json};

use super::{condition, report};
use crate::fixtures::{http, page_on, ready, refused, web, web_container};

/// A DaemonSet on the host's network that binds `port` and also `extra`, which it may or may not declare.
fn workload(port: u16, extra: u16, declares_extra: bool, text: &str) -> String {
    let script = format!(
        "echo -n {text} >/tmp/index.html; httpd -h /tmp -p $(EXTRA); exec httpd -f -h /tmp -p $(LISTENER_HTTP_ADDRESS)"
    );
    let env = json!([{"name": "EXTRA", "value": extra.to_string()}]);
    let container = web_container(json!({"args": ["-c", script], "env": env}));
    let mut listeners = vec![http(&format!("0.0.0.0:{port}"))];
    listeners
        .extend(declares_extra.then(|| json!({"name": "extra", "address": format!(":{extra}")})));
    let template = json!({"spec": {"hostNetwork": true, "containers": [container]}});
    let rollout = json!({"maxUnavailable": 2});
    web(
        "web",
        json!({"mode": "DaemonSet", "listeners": listeners, "rollout": rollout, "template": template}),
    )
}

fn until_reported(t: &Test, port: u16) -> Value {
    t.until(&report("node3"), &format!("has port {port}"), |report| {
        items(&report["status"]["sockets"]).iter().any(|socket| socket["port"] == port)
    })
}

fn held(port: u16) -> Value {
    let listing =
        portwarden(["ports", "--cluster", "--format=json", "--port", &port.to_string()]).read();
    let listing: Value = serde_json::from_str(&listing).unwrap();
    let rows = items(&listing["ports"]).iter().filter(|row| row["basis"] == "observed");
    rows.map(|row| row["nodes"].clone()).collect()
}

pub fn a_plain_process_blocks_a_new_claim_and_no_update(t: &Test) {
    let (port, extra) = (t.port(), t.port());
    let (address, manifest) = (format!("0.0.0.0:{port}"), workload(port, extra, false, "one"));
    let empty = tempfile::tempdir().unwrap();
    let process = cluster::on_network_of("node3", "busybox")
        .args(["httpd", "-f", "-p", &address])
        .current_dir(&empty)
        .background();
    let seen = until_reported(t, port);
    let has_node_ip = |interface: &&Value| {
        items(&interface["addresses"]).contains(&json!(super::agent_of("node3").ip))
    };
    let uplink = items(&seen["status"]["interfaces"]).iter().find(has_node_ip);
    assert!(uplink.is_some_and(|interface| interface["mtu"].is_u64()), "{seen:#}");
    t.until("node/node3", "is fine", |node| condition(node)["status"] == "False");
    let condition_writes = || {
        let writes = cluster::writes_by("portwarden-system", "portwarden");
        writes.iter().filter(|write| write["objectRef"]["name"] == "node3").count()
    };
    let writes_at_first = condition_writes();

    let words = [&format!("{address}/TCP is bound on node3"), "host-port-in-use"];
    assert_eq!(held(port), json!([["node3"]]));
    let check = portwarden(["check", "--cluster", "-n", t.name(), "-"]).input(&manifest).try_read();
    let complaint = check.unwrap_err().to_string();
    assert!(words.iter().all(|word| complaint.contains(word)), "{complaint}");
    let strict = t.second_namespace();
    t.patch(
        &format!("namespace/{}", strict.name()),
        json!({"metadata": {"labels": {"portwarden.dev/enforce": "true"}}}),
    );
    eventually("the webhook denies it", || {
        let mut apply = strict.kubectl(["apply", "--dry-run=server", "--filename=-"]);
        let reply = apply.input(&manifest).try_read().map_err(|error| error.to_string());
        ensure!(
            reply.as_ref().is_err_and(|error| words.iter().all(|word| error.contains(word))),
            "{reply:?}"
        );
        Ok(())
    });
    t.apply(&manifest);
    refused(t, "web", &words[..1]);
    assert!(t.get("daemonset/web").is_null());

    drop(process);
    ready(t, "web", 2);
    until_reported(t, extra);
    assert_eq!(held(port), json!([]));
    for (declares_extra, text) in [(false, "two"), (true, "three")] {
        t.apply(&workload(port, extra, declares_extra, text));
        assert_eq!(page_on(&ready(t, "web", 2)[0], extra), text);
    }
    t.delete("workload/web");
    assert_eq!(condition_writes(), writes_at_first, "reports changed, but the verdict did not");
}
