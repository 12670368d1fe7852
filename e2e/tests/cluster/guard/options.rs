//! Other ways to install, and uninstalling.

use portwarden_e2e::{Namespace, Run, Test, operator, portwarden};
use serde_json::json;

use super::{DENIED, agent, declaring, expect_reply, label};
use crate::fixtures::{of, page, ready, refused, web};

fn uninstall(options: &[&str]) {
    let objects = portwarden(["install", "--uninstall"]).args(options).read();
    Namespace::new("portwarden-system")
        .kubectl(["delete", "--ignore-not-found", "--timeout=2m", "--filename=-"])
        .input(&objects)
        .read();
    operator::namespace().ready_pods("", 0);
}

fn may(verb: &str, resource: &str, namespace: &str) -> bool {
    let account = "--as=system:serviceaccount:portwarden-system:portwarden";
    Namespace::new(namespace).kubectl(["auth", "can-i", verb, resource, account]).try_read().is_ok()
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_narrow_install_on_the_host_network_works_and_uninstalls_without_loss() {
    let t = Test::start_alone();
    let (port, system) = (t.port(), Namespace::new("kube-system"));
    t.defer(|| _ = operator::install(&[]));
    system.apply(&agent("hidden-holder", declaring(&[port])));
    t.defer(|| Namespace::new("kube-system").delete("daemonset/hidden-holder"));
    let options = [
        "--host-network",
        "--without=rollouts",
        "--hide-other-namespaces",
        "--watch-namespaces",
        t.name(),
    ];
    operator::install(&options);

    assert!(may("get", "secrets", t.name()));
    assert!(
        !may("get", "secrets", "default")
            && !may("patch", "deployments", "default")
            && !may("delete", "pods", t.name())
    );
    t.apply(&web("web", crate::fixtures::greeting("still here")));
    let pods = ready(&t, "web", 1);
    t.apply(&web("db", json!({"mode": "StatefulSet"})));
    refused(&t, "db", &["rollouts"]);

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
