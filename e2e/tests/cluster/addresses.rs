//! A listener's address, and all that moves with it.

use portwarden_e2e::{Pod, Test, cluster, eventually, find, text};
use serde_json::json;

use crate::fixtures::{
    changes_by_the_operator, config_map, greeting, http, http_with, of, page, page_on, ready,
    refused, wait_for_the_operator, web,
};

/// The real node-exporter on the host network, with a sidecar that is told where to find it.
const EXPORTER: &str = r"
apiVersion: portwarden.dev/v1alpha1
kind: Workload
metadata: {name: exporter}
spec:
  mode: DaemonSet
  listeners:
  - name: metrics
    addressFrom: {configMapKeyRef: {name: addresses, key: exporter}}
    probes: {readiness: {path: /, periodSeconds: 2}, liveness: {}}
  template:
    spec:
      hostNetwork: true
      nodeSelector: {kubernetes.io/hostname: node2}
      terminationGracePeriodSeconds: 1
      containers:
      - name: exporter
        image: prom/node-exporter:v1.5.0
        args: [--web.listen-address=$(LISTENER_METRICS_ADDRESS), --collector.disable-defaults]
      - name: sidecar
        image: local/busybox:1
        args: [-c, 'echo -n $(LISTENER_METRICS_URL) >/tmp/upstream; exec sleep 86400']
";

#[track_caller]
fn assert_everything_is_on(t: &Test, pod: &Pod, port: u16) {
    let url = format!("http://127.0.0.1:{port}");
    assert!(
        cluster::http_get(&pod.node, &format!("{url}/metrics"))
            .unwrap()
            .contains("node_exporter_build_info")
    );
    assert_eq!(
        eventually("the sidecar has started", || t.exec(&pod.name, "sidecar", "cat /tmp/upstream")),
        url
    );
    t.exec(&pod.name, "sidecar", "wget -q -O /dev/null $(cat /tmp/upstream)/metrics").unwrap();

    let exporter = &t.get(&format!("pod/{}", pod.name))["spec"]["containers"][0];
    let declared = json!({"name": "metrics", "containerPort": port, "hostPort": port, "hostIP": "127.0.0.1", "protocol": "TCP"});
    assert_eq!(exporter["ports"], json!([declared]));
    for probe in [&exporter["readinessProbe"]["httpGet"], &exporter["livenessProbe"]["tcpSocket"]] {
        assert_eq!((&probe["host"], &probe["port"]), (&json!("127.0.0.1"), &json!("metrics")));
    }
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn an_address_in_a_config_map_moves_everything_together() {
    let t = Test::start();
    let set = |address: &str| t.apply(&config_map("addresses", &json!({"exporter": address})));
    let (first, second) = (t.port(), t.port());
    set(&format!("127.0.0.1:{first}"));
    t.apply(EXPORTER);
    let old = ready(&t, "exporter", 1);
    assert_everything_is_on(&t, &old[0], first);

    let address = format!("127.0.0.1:{second}");
    set(&address);
    let new = t.replaced_pods(&of("exporter"), 1, &old);
    assert_everything_is_on(&t, &new[0], second);
    cluster::http_get(&new[0].node, &format!("http://127.0.0.1:{first}/")).unwrap_err();
    t.until("workload/exporter", "shows the new address", |seen| {
        seen["status"]["listeners"][0]["address"] == *address
    });

    let changes = changes_by_the_operator(&t);
    for (bad, word) in
        [("random", "random"), ("127.0.0.1:77777", "77777"), ("fe80::1:9000", "fe80::1")]
    {
        set(bad);
        refused(&t, "exporter", &[word]);
    }
    t.delete("configmap/addresses");
    refused(&t, "exporter", &["addresses", "not exist"]);

    set(&address);
    assert_eq!(ready(&t, "exporter", 1), new);
    wait_for_the_operator(&t);
    assert_eq!(changes_by_the_operator(&t), changes);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn an_optional_address_falls_back_until_it_is_given() {
    let t = Test::start();
    let source = json!({"configMapKeyRef": {"name": "addresses", "key": "web", "optional": true}});
    t.apply(&web("web", json!({"listeners": [http_with(json!({"addressFrom": source}))]})));
    let old = ready(&t, "web", 1);
    page(&old[0]);

    t.apply(&config_map("addresses", &json!({"web": "0.0.0.0:9090"})));
    let new = t.replaced_pods(&of("web"), 1, &old);
    page_on(&new[0], 9090);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_listener_can_bind_the_pods_own_address() {
    let t = Test::start();
    t.apply(&web("web", json!({"listeners": [http("$(POD_IP):8080")]})));
    let pod = ready(&t, "web", 1).remove(0);
    let sockets = t.exec(&pod.name, "web", "netstat -ltn").unwrap();
    assert!(sockets.contains(&format!("{}:8080", pod.ip)), "{sockets}");
    t.exec(&pod.name, "web", "wget -q -O /dev/null $LISTENER_HTTP_URL").unwrap();
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_pod_that_holds_a_host_port_can_be_replaced_on_its_only_node() {
    let t = Test::start();
    let (port, node) = (t.port(), cluster::WORKERS[1]);
    let listeners = [http_with(json!({"hostPort": port}))];
    t.apply(&web("web", json!({"listeners": listeners, "template": {"spec": {"nodeSelector": {"kubernetes.io/hostname": node}}}})));
    let old = ready(&t, "web", 1);

    t.patch("workload/web", json!({"spec": greeting("new")}));
    t.replaced_pods(&of("web"), 1, &old);
    let addresses = &t.get(&format!("node/{node}"))["status"]["addresses"];
    let url = format!("http://{}:{port}/", text(&find(addresses, "type", "InternalIP")["address"]));
    assert_eq!(cluster::http_get(cluster::CONTROL_PLANE, &url).unwrap(), "new");
}
