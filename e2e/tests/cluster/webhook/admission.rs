//! What is denied, what is warned about, and what always passes.

use portwarden_e2e::{Namespace, Run, Test, text};
use serde_json::json;

use super::{
    DENIED, agent, declaring, expect_metric, expect_reply, label, metrics_reader, try_apply,
};
use crate::fixtures::{config_map, document, host_agent, web};

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_clash_warns_by_default_and_is_denied_under_the_label() {
    let t = Test::start();
    let ports = [t.port(), t.port()];
    t.apply(&(agent("first", declaring(&ports[..1])) + &agent("second", declaring(&ports[1..]))));
    let owners = ["first", "second"].map(|name| format!("DaemonSet/{}/{name}", t.name()));
    let clashing = agent("third", declaring(&ports));

    expect_reply(
        &t,
        &clashing,
        true,
        &["Warning: error[host-port-conflict]", &owners[0], &owners[1]],
    );
    label(&t, "enforce");
    expect_reply(&t, &clashing, false, &[DENIED, &owners[0], &owners[1]]);
    expect_reply(
        &t,
        &host_agent("ours", ports[0]),
        false,
        &[DENIED, &owners[0], &format!("Workload/{}/ours", t.name())],
    );

    let reply = try_apply(&Namespace::new("kube-system"), &clashing);
    assert!(reply.admitted && reply.stderr.is_empty(), "{reply:?}");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn repeated_node_ports_are_refused_with_their_holders_named() {
    let t = Test::start();
    let taken = ["one", "two"].map(|name| {
        t.kubectl(["create", "service", "nodeport", name, "--tcp=80"]).read();
        t.get(&format!("service/{name}"))["spec"]["ports"][0]["nodePort"].clone()
    });
    let ports = json!([{"name": "a", "port": 1, "nodePort": taken[0]}, {"name": "b", "port": 2, "nodePort": taken[1]}]);
    let service =
        document("v1", "Service", "three", json!({"spec": {"type": "NodePort", "ports": ports}}));
    let owners = ["one", "two"].map(|name| format!("Service/{}/{name}", t.name()));

    // The API server refuses it in any case, but names no holder.
    expect_reply(
        &t,
        &service,
        false,
        &["Warning: error[node-port-conflict]", &owners[0], &owners[1], "already allocated"],
    );
    label(&t, "enforce");
    expect_reply(&t, &service, false, &[DENIED, &owners[0], &owners[1]]);
    let real =
        t.kubectl(["create", "--filename=-"]).input(&service).try_read().unwrap_err().to_string();
    assert!(real.contains(DENIED) && owners.iter().all(|owner| real.contains(owner)), "{real}");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_config_map_edit_that_breaks_a_reader_is_denied() {
    let t = Test::start();
    let good = format!("127.0.0.1:{}", t.port());
    let settings = |metrics: &str, http: &str| {
        config_map("settings", &json!({"METRICS_BIND_ADDRESS": metrics, "http": http}))
    };
    let listener = json!({"name": "http", "addressFrom": {"configMapKeyRef": {"name": "settings", "key": "http"}}});
    t.apply(&settings(&good, ":8080"));
    t.apply(&agent("theirs", json!({"envFrom": [{"configMapRef": {"name": "settings"}}]})));
    t.apply(&web("ours", json!({"replicas": 0, "listeners": [listener]})));

    let broken = settings("[::1]:77777", ":8080");
    expect_reply(&t, &broken, true, &["Warning: error[invalid-listen-address]", "theirs"]);
    label(&t, "enforce");
    expect_reply(&t, &broken, false, &[DENIED, "invalid-listen-address", "theirs"]);
    expect_reply(
        &t,
        &settings(&good, "random"),
        false,
        &[DENIED, "invalid-listen-address", "ours"],
    );
    let reply = try_apply(&t, &settings(&format!("127.0.0.1:{}", t.port()), ":9090"));
    assert!(reply.admitted && reply.stderr.is_empty(), "{reply:?}");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_standing_conflict_is_reported_and_blocks_nothing_that_makes_it_no_worse() {
    let t = Test::start();
    let ports = [t.port(), t.port()];
    t.apply(&(agent("holder", declaring(&ports)) + &agent("late", declaring(&ports))));
    t.event("daemonset/late", "names the holder", |event| {
        event["reason"] == "PortConflict" && text(&event["message"]).contains("holder")
    });
    expect_metric(
        &metrics_reader(&t),
        r#"portwarden_conflicts{rule="host-port-conflict",severity="error"}"#,
    );

    label(&t, "enforce");
    expect_reply(&t, &agent("third", declaring(&ports)), false, &[DENIED]);
    t.kubectl(["set", "image", "daemonset/late", "agent=local/busybox:2"]).read();
    t.apply(&agent("late", declaring(&ports[..1])));
    t.delete("daemonset/late");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn related_objects_may_change_one_at_a_time() {
    let t = Test::start();
    label(&t, "enforce");
    let port = t.port();
    let pods = |name: &str| agent("app", json!({"ports": [{"name": name, "containerPort": port}]}));
    let service = |name: &str| {
        document(
            "v1",
            "Service",
            "app",
            json!({"spec": {"selector": {"app": "app"}, "ports": [{"port": 80, "targetPort": name}]}}),
        )
    };
    t.apply(&(service("old") + &pods("old")));
    expect_reply(&t, &agent("other", declaring(&[port])), false, &[DENIED]);

    expect_reply(&t, &service("new"), true, &["Warning", "service-target-mismatch"]);
    expect_reply(&t, &pods("new"), true, &["Warning", "service-target-mismatch"]);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_deployment_in_conflict_can_be_deleted_without_its_pods() {
    let t = Test::start();
    let port = t.port();
    t.apply(
        &(agent("holder", declaring(&[port]))
            + &agent("late", declaring(&[port])).replace("DaemonSet", "Deployment")),
    );
    t.until("deployment/late", "has a pod", |seen| seen["status"]["replicas"] == 1);
    label(&t, "enforce");
    expect_reply(&t, &agent("third", declaring(&[port])), false, &[DENIED]);

    t.kubectl(["delete", "deployment/late", "--cascade=orphan", "--wait=false"]).read();
    t.until_gone("deployment/late");
    assert_eq!(t.list("replicasets", "").len(), 1);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_fallback_address_only_warns_until_its_config_map_is_known() {
    let t = Test::start();
    let port = t.port();
    label(&t, "enforce");
    t.apply(&agent("holder", declaring(&[port])));
    expect_reply(&t, &host_agent("ours", port), false, &[DENIED]);

    let from = json!({"configMapKeyRef": {"name": "ports", "key": "http", "optional": true}});
    let listener = json!({"name": "http", "address": format!(":{port}"), "addressFrom": from});
    let movable = web(
        "ours",
        json!({"mode": "DaemonSet", "listeners": [listener], "template": {"spec": {"hostNetwork": true}}}),
    );
    expect_reply(&t, &movable, true, &["host-port-conflict"]);
    t.apply(&config_map("ports", &json!({})));
    expect_reply(&t, &movable, false, &[DENIED]);
}
