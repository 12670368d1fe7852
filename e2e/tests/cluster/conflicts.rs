//! Conflicts over a host port.

use anyhow::ensure;
use portwarden_e2e::cluster::WORKERS;
use portwarden_e2e::{Run, Test, eventually, find, operator, text};
use serde_json::{Value, json};

use crate::fixtures::{
    changes_by_the_operator, config_map, document, greeting, host_agent, http, of, page_on, ready,
    refused, wait_for_the_operator, web,
};

/// A plain DaemonSet that declares a port of every worker.
fn foreign_agent(port: u16) -> String {
    let labels = json!({"app": "foreign"});
    let container = json!({
        "name": "agent", "image": "local/busybox:1", "args": ["-c", "exec sleep 86400"], "ports": [{"containerPort": port}],
    });
    let pod =
        json!({"hostNetwork": true, "terminationGracePeriodSeconds": 1, "containers": [container]});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    document("apps/v1", "DaemonSet", "foreign", json!({"spec": spec}))
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_foreign_daemon_set_holds_its_port_until_it_leaves() {
    let t = Test::start();
    let port = t.port();
    t.apply(&foreign_agent(port));
    t.ready_pods("app=foreign", WORKERS.len());

    t.apply(&host_agent("ours", port));
    refused(&t, "ours", &[&port.to_string(), "foreign", "ours"]);
    t.event("workload/ours", "names the holder", |event| {
        event["type"] == "Warning" && text(&event["message"]).contains("foreign")
    });
    assert_eq!(changes_by_the_operator(&t), [""; 0]);

    t.delete("daemonset/foreign");
    ready(&t, "ours", WORKERS.len());
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_conflict_that_someone_else_caused_does_not_block_a_change() {
    let t = Test::start();
    let port = t.port();
    t.apply(&host_agent("ours", port));
    ready(&t, "ours", WORKERS.len());
    t.apply(&foreign_agent(port));
    wait_for_the_operator(&t);

    t.patch("workload/ours", json!({"spec": greeting("new")}));
    t.condition("workload/ours", "Accepted", "True");
    let variables = &t.get("daemonset/ours")["spec"]["template"]["spec"]["containers"][0]["env"];
    assert_eq!(find(variables, "name", "GREETING")["value"], "new");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_running_holder_keeps_its_port_against_an_older_workload() {
    let t = Test::start();
    let (first, second) = (t.port(), t.port());
    t.apply(&host_agent("a-older", first));
    let older = ready(&t, "a-older", WORKERS.len());
    t.apply(&host_agent("holder", second));
    let holder = ready(&t, "holder", WORKERS.len());

    t.apply(&host_agent("a-older", second));
    refused(&t, "a-older", &[&second.to_string(), "holder"]);
    assert_eq!(
        (t.pods(&of("a-older")), ready(&t, "holder", WORKERS.len())),
        (older.clone(), holder)
    );

    // Once the holder moves, the refused Workload is accepted without another edit.
    t.apply(&host_agent("holder", t.port()));
    for pod in t.replaced_pods(&of("a-older"), WORKERS.len(), &older) {
        page_on(&pod, second);
    }
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn one_port_is_shared_by_workloads_that_never_meet() {
    let t = Test::start();
    let listeners = [http(&format!("0.0.0.0:{}", t.port()))];
    for node in WORKERS {
        let pod = json!({"hostNetwork": true, "nodeSelector": {"kubernetes.io/hostname": node}});
        t.apply(&web(
            node,
            json!({"mode": "DaemonSet", "listeners": listeners, "template": {"spec": pod}}),
        ));
    }
    for node in WORKERS {
        assert_eq!(ready(&t, node, 1)[0].node, node);
    }
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn only_one_of_several_concurrent_claims_is_applied() {
    let t = Test::start();
    let port = t.port();
    let names = ["a", "b", "c", "d", "e"];
    t.apply(&names.map(|name| host_agent(name, port)).concat());

    ready(&t, "a", WORKERS.len());
    for name in &names[1..] {
        refused(&t, name, &[&port.to_string()]);
    }
    assert_eq!(
        changes_by_the_operator(&t),
        ["patch daemonsets/a", "patch secrets/workload-a.accepted"]
    );
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn the_older_of_two_new_claims_wins_and_the_other_is_next() {
    let t = Test::start_alone();
    let port = t.port();
    t.defer(|| _ = operator::start());
    operator::stop();

    // Ages are counted in seconds, and in a tie the name would decide the other way.
    let born = |name: &str| -> Value {
        t.get(&format!("workload/{name}"))["metadata"]["creationTimestamp"].clone()
    };
    t.apply(&host_agent("z-older", port));
    eventually("the second is born a second later", || {
        t.kubectl(["replace", "--force", "--filename=-"])
            .input(&host_agent("a-newer", port))
            .read();
        ensure!(born("a-newer") != born("z-older"));
        Ok(())
    });
    operator::start();

    ready(&t, "z-older", WORKERS.len());
    refused(&t, "a-newer", &[&port.to_string(), "z-older"]);
    assert_eq!(
        changes_by_the_operator(&t),
        ["patch daemonsets/z-older", "patch secrets/workload-z-older.accepted"]
    );

    t.delete("workload/z-older");
    ready(&t, "a-newer", WORKERS.len());
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn an_ignore_in_the_operators_config_map_lets_a_claim_through() {
    let t = Test::start();
    let (ignored, other) = (t.port(), t.port());
    t.apply(&(host_agent("first", ignored) + &host_agent("third", other)));
    t.condition("workload/first", "Accepted", "True");
    t.condition("workload/third", "Accepted", "True");
    t.apply(&(host_agent("second", ignored) + &host_agent("fourth", other)));
    refused(&t, "second", &["first"]);

    t.defer(|| operator::namespace().delete("configmap/portwarden"));
    let toml = format!(
        "[[ignore]]\nrule = 'host-port-conflict'\nport = {ignored}\nreason = 'the first is leaving'"
    );
    operator::namespace().apply(&config_map("portwarden", &json!({"portwarden.toml": toml})));
    t.condition("workload/second", "Accepted", "True");
    t.until("daemonset/second", "exists", |_| true);
    wait_for_the_operator(&t);
    refused(&t, "fourth", &["third"]);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_port_is_held_against_other_namespaces_too() {
    let t = Test::start();
    let port = t.port();
    t.apply(&host_agent("holder", port));
    t.condition("workload/holder", "Accepted", "True");

    let elsewhere = t.second_namespace();
    elsewhere.apply(&host_agent("holder", port));
    refused(
        &elsewhere,
        "holder",
        &["another namespace", &format!("ports --cluster --port {port}")],
    );
    let event = elsewhere.event("workload/holder", "reports the refusal", |event| {
        text(&event["message"]).contains("another namespace")
    });
    for told in [event, elsewhere.get("workload/holder")] {
        assert!(!told.to_string().contains(&format!("/{}/", t.name())), "{told}");
    }
}
