//! Other ways to install, and uninstalling.

use std::process::Command;

use portwarden_e2e::{Namespace, Run, Test, operator, portwarden};
use serde_json::json;

use super::{DENIED, agent, declaring, expect_reply, label};
use crate::fixtures::{host_agent, install_operator, of, page, ready, refused, web};

fn uninstall(options: &[&str]) {
    let objects = portwarden(["install", "--uninstall"]).args(options).read();
    Command::new("kubectl")
        .args(["delete", "--ignore-not-found", "--timeout=2m", "--filename=-"])
        .input(&objects)
        .read();
    operator::namespace().ready_pods("", 0);
}

fn may(verb: &str, resource: &str, namespace: &str) -> bool {
    let account = "--as=system:serviceaccount:portwarden-system:portwarden";
    let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    let question = ["auth", "can-i", verb, resource, "--subresource", subresource, account];
    Namespace::new(namespace).kubectl(question).try_read().is_ok()
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_narrow_install_on_the_host_network_works_and_uninstalls_without_loss() {
    let t = Test::start_alone();
    let (port, system) = (t.port(), Namespace::new("kube-system"));
    t.defer(|| _ = install_operator(&[]));
    system.apply(&agent("hidden-holder", declaring(&[port])));
    t.defer(|| Namespace::new("kube-system").delete("daemonset/hidden-holder"));
    let gone = t.second_namespace();
    let watched = [t.name(), gone.name()].join(",");
    let options = [
        "--host-network",
        "--without=rollouts",
        "--hide-other-namespaces",
        "--watch-namespaces",
        &watched,
    ];
    install_operator(&options);
    // The replicas that start after this have no rights there, and must become ready all the same.
    gone.kubectl(["delete", "rolebindings", "--all"]).read();
    operator::stop();
    operator::start();

    assert!(may("get", "secrets", t.name()));
    for (verb, resource) in [("get", "secrets"), ("patch", "deployments"), ("delete", "pods")] {
        assert!(!may(verb, resource, "default"), "{verb} {resource}");
    }
    assert!(!may("create", "pods/eviction", t.name()), "only rollouts need it");
    t.apply(&web("web", crate::fixtures::greeting("still here")));
    let pods = ready(&t, "web", 1);
    t.apply(&web("db", json!({"mode": "StatefulSet"})));
    refused(&t, "db", &["rollouts"]);
    t.apply(&host_agent("ours", port));
    refused(&t, "ours", &["another namespace"]);
    assert!(!t.get("workload/ours").to_string().contains("hidden-holder"));

    label(&t, "enforce");
    let reply = expect_reply(
        &t,
        &agent("mine", declaring(&[port])),
        false,
        &[DENIED, &port.to_string(), "another namespace"],
    );
    assert!(!reply.contains("hidden-holder"), "{reply}");

    uninstall(&options);
    assert!(
        t.list("validatingwebhookconfigurations", "app.kubernetes.io/name=portwarden").is_empty()
    );
    assert!(!t.get("workload/web").is_null());
    assert_eq!((t.pods(&of("web")), page(&pods[0])), (pods.clone(), "still here".to_owned()));
}
