//! The host port of a native sidecar, in a plain pod and in a `Workload`.

use anyhow::ensure;
use portwarden_e2e::{Test, cluster, eventually, items};
use serde_json::{Value, json};

use super::{DENIED, expect_reply, label};
use crate::fixtures::{document, findings, ready};

const WORKLOAD: &str =
    include_str!("../../../../crates/check/tests/sidecars/sidecar-host-port.yaml");

/// httpd has no page to serve, but its 404 shows that the port is open.
fn answers(pod: &Value, port: u16) -> bool {
    let address = pod["status"]["hostIP"].as_str().unwrap();
    let mut curl = cluster::on_network_of(cluster::CONTROL_PLANE, "curl");
    curl.args([
        "--silent",
        "--noproxy",
        "*",
        "--max-time",
        "5",
        &format!("http://{address}:{port}/"),
    ]);
    curl.output().unwrap().status.success()
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_sidecars_host_port_opens_in_a_workload_and_is_denied_in_a_plain_pod() {
    let t = Test::start();
    let [main, proxy, plain_main, plain_proxy] = [(); 4].map(|()| t.port());
    let workload =
        WORKLOAD.replace("18080", &main.to_string()).replace("18081", &proxy.to_string());
    assert_eq!(findings(&workload), [Value::Null; 0]);
    t.apply(&workload);

    let serving = |name: &str, port: u16, host_port: u16| {
        json!({
            "name": name, "image": "local/busybox:1", "command": ["httpd", "-f", "-p", port.to_string()],
            "ports": [{"containerPort": port, "hostPort": host_port}], "readinessProbe": {"tcpSocket": {"port": port}},
        })
    };
    let mut sidecar = serving("proxy", 8081, plain_proxy);
    sidecar["restartPolicy"] = json!("Always");
    let spec = json!({
        "terminationGracePeriodSeconds": 1, "initContainers": [sidecar], "containers": [serving("main", 8080, plain_main)],
    });
    let plain = |name| {
        document("v1", "Pod", name, json!({"metadata": {"labels": {"app": name}}, "spec": spec}))
    };
    t.apply(&plain("plain"));

    let pod = t.get(&format!("pod/{}", ready(&t, "side", 1)[0].name));
    eventually(
        "both host ports of the Workload are open, and both Service ports have an endpoint",
        || {
            let slices = t.list("endpointslices", "kubernetes.io/service-name=side");
            ensure!(slices.iter().any(|slice| items(&slice["ports"]).len() == 2), "{slices:?}");
            ensure!(answers(&pod, main) && answers(&pod, proxy));
            Ok(())
        },
    );
    t.ready_pods("app=plain", 1);
    let pod = t.get("pod/plain");
    eventually("the regular container's host port is open", || {
        ensure!(answers(&pod, plain_main));
        Ok(())
    });
    assert!(!answers(&pod, plain_proxy), "the kubelet now maps a sidecar's host port");

    label(&t, "enforce");
    expect_reply(&t, &plain("again"), false, &[DENIED, "sidecar-port-ignored"]);
}
