//! A pod holds its host port until it ends, whatever its template says by then.

use portwarden_e2e::Test;
use serde_json::json;

use super::{DENIED, agent, declaring, expect_reply, label};
use crate::fixtures::{document, host_agent, refused};

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn an_old_pod_holds_its_port_against_the_webhook_and_the_reconciler() {
    let t = Test::start();
    let [old, new] = [t.port(), t.port()];
    let set = |port: u16| {
        let (labels, ports) =
            (json!({"app": "db"}), json!([{"containerPort": 80, "hostPort": port}]));
        // It holds its port once it has a node, and need not run.
        let container = json!({"name": "db", "image": "local/absent:1", "imagePullPolicy": "Never", "ports": ports});
        let pod = json!({"nodeName": "node2", "containers": [container]});
        let template = json!({"metadata": {"labels": labels}, "spec": pod});
        let spec = json!({"selector": {"matchLabels": labels}, "updateStrategy": {"type": "OnDelete"}, "template": template});
        document("apps/v1", "StatefulSet", "db", json!({"spec": spec}))
    };
    t.apply(&set(old));
    t.until("pod/db-0", "exists", |_| true);
    t.apply(&set(new));

    let (rival, holder) = (agent("rival", declaring(&[old])), format!("Pod/{}/db-0", t.name()));
    expect_reply(&t, &rival, true, &["Warning: error[host-port-conflict]", &holder]);
    t.apply(&host_agent("ours", old));
    refused(&t, "ours", &[&holder]);
    label(&t, "enforce");
    expect_reply(&t, &rival, false, &[DENIED, &holder]);
    // The pod's own template may return to that port.
    expect_reply(&t, &set(old), true, &[]);

    t.delete("pod/db-0");
    t.condition("workload/ours", "Accepted", "True");
}
