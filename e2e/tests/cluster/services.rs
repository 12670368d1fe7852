//! The probes, Services and scrape targets that follow from a listener.

use anyhow::ensure;
use portwarden_e2e::cluster::{self, CONTROL_PLANE};
use portwarden_e2e::{Run, Test, eventually, items, text};
use serde_json::{Value, json};

use crate::fixtures::{
    changes_by_the_operator, greeting, http_with, merge, of, ready, refused, web,
};

const ETCD: &str = r"
apiVersion: portwarden.dev/v1alpha1
kind: Workload
metadata: {name: etcd}
spec:
  listeners:
  - {name: client, address: '0.0.0.0:2379', probes: {readiness: {grpc: {}, periodSeconds: 2}}}
  - {name: metrics, address: '0.0.0.0:2381', probes: {startup: {periodSeconds: 2, failureThreshold: 60}}}
  template:
    spec:
      containers:
      - name: etcd
        image: local/etcd:1
        args:
        - --data-dir=/tmp/etcd
        - --listen-client-urls=http://$(LISTENER_CLIENT_ADDRESS)
        - --advertise-client-urls=$(LISTENER_CLIENT_URL)
        - --listen-metrics-urls=http://$(LISTENER_METRICS_ADDRESS)
";

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn grpc_and_tcp_probes_reach_etcd() {
    let t = Test::start();
    t.apply(ETCD);
    ready(&t, "etcd", 1);
    let etcd = &t.list("pods", &of("etcd"))[0]["spec"]["containers"][0];
    assert_eq!(etcd["readinessProbe"]["grpc"]["port"], 2379);
    assert_eq!(etcd["startupProbe"]["tcpSocket"]["port"], "metrics");
}

/// victoria-metrics takes Graphite lines on one port number over both protocols.
const GRAPHITE: &str = r"
apiVersion: portwarden.dev/v1alpha1
kind: Workload
metadata: {name: store}
spec:
  listeners:
  - {name: http, address: ':8428', service: {port: 80}, probes: {readiness: {path: /health, periodSeconds: 2}}}
  - {name: graphite, address: ':2003', service: {}}
  - {name: graphite-udp, address: ':2003', protocol: UDP, service: {ipFamilies: [IPv4], ipFamilyPolicy: SingleStack}}
  template:
    spec:
      containers:
      - name: store
        image: victoriametrics/victoria-metrics:v1.112.0
        args:
        - -httpListenAddr=$(LISTENER_HTTP_ADDRESS)
        - -graphiteListenAddr=$(LISTENER_GRAPHITE_UDP_ADDRESS)
        - -storageDataPath=/tmp/data
";

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn one_service_carries_tcp_and_udp() {
    let t = Test::start();
    t.apply(GRAPHITE);
    ready(&t, "store", 1);
    let service = &t.get("service/store")["spec"];
    let targets: Vec<_> =
        items(&service["ports"]).iter().map(|port| text(&port["targetPort"])).collect();
    assert_eq!(targets, ["http", "graphite", "graphite-udp"]);

    let ip = text(&service["clusterIP"]);
    for protocol in ["tcp", "udp"] {
        eventually(&format!("a line sent over {protocol} is stored"), || {
            let send = format!("echo by_{protocol} 1 >/dev/{protocol}/{ip}/2003");
            cluster::on_network_of(CONTROL_PLANE, "timeout")
                .args(["5", "bash", "-c", &send])
                .try_read()?;
            let stored = cluster::http_get(
                CONTROL_PLANE,
                &format!("http://{ip}/api/v1/export?match[]=by_{protocol}"),
            )?;
            ensure!(!stored.is_empty(), "nothing is stored");
            Ok(())
        });
    }
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_headless_service_names_each_pod() {
    let t = Test::start();
    let mut spec = greeting("hello");
    let listeners = [http_with(json!({"service": {"type": "Headless"}}))];
    merge(&mut spec, json!({"mode": "StatefulSet", "replicas": 2, "listeners": listeners}));
    t.apply(&web("web", spec));
    ready(&t, "web", 2);

    assert_eq!(t.get("service/web-headless")["spec"]["clusterIP"], "None");
    let answer = eventually("the peer answers", || {
        t.exec("web-0", "web", "wget -q -O- http://web-1.web-headless:8080")
    });
    assert_eq!(answer, "hello");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_service_keeps_its_port_and_address_when_the_listener_moves() {
    let t = Test::start();
    let on = |address| {
        let mut spec = greeting(address);
        spec["listeners"] =
            json!([http_with(json!({"address": address, "service": {"port": 80}}))]);
        web("web", spec)
    };
    t.apply(&on("0.0.0.0:8080"));
    let old = ready(&t, "web", 1);
    let url = format!("http://{}/", text(&t.get("service/web")["spec"]["clusterIP"]));

    t.apply(&on("0.0.0.0:9090"));
    t.replaced_pods(&of("web"), 1, &old);
    assert_eq!(
        eventually("the Service answers", || cluster::http_get(CONTROL_PLANE, &url)),
        "0.0.0.0:9090"
    );
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn nothing_is_pointed_at_a_loopback_listener_from_outside() {
    let t = Test::start();
    for (name, dialler) in [
        ("probed", json!({"probes": {"readiness": {}}})),
        ("served", json!({"service": {}})),
        ("scraped", json!({"metrics": {}})),
    ] {
        let mut listener = json!({"name": "http", "address": "127.0.0.1:8080"});
        merge(&mut listener, dialler);
        t.apply(&web(name, json!({"listeners": [listener]})));
        refused(&t, name, &["127.0.0.1:8080"]);
    }
    assert_eq!(changes_by_the_operator(&t), [""; 0]);
}

/// Stands in for the Prometheus operator's CRD: the same names, and any content.
const POD_MONITOR_CRD: &str = r"
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: podmonitors.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: PodMonitor, plural: podmonitors}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
";

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_pod_monitor_appears_once_its_crd_does() {
    let t = Test::start_alone();
    let mut remove_crd =
        t.kubectl(["delete", "--ignore-not-found", "crd/podmonitors.monitoring.coreos.com"]);
    remove_crd.read();
    t.defer(move || _ = remove_crd.read());
    let says_so = |workload: &Value| workload["status"]["notes"].to_string().contains("PodMonitor");

    t.apply(&web("web", json!({"listeners": [http_with(json!({"metrics": {"path": "/stats"}}))]})));
    let pods = ready(&t, "web", 1);
    t.until("workload/web", "says that the PodMonitor is left out", says_so);

    t.apply(POD_MONITOR_CRD);
    t.until("workload/web", "no longer says so", |workload| !says_so(workload));
    let monitor = &t.until("podmonitor/web", "exists", |_| true)["spec"];
    assert_eq!(
        monitor["podMetricsEndpoints"],
        json!([{"port": "http", "path": "/stats", "scheme": "http"}])
    );
    assert_eq!(monitor["selector"], t.get("deployment/web")["spec"]["selector"]);

    t.apply(&web("web", json!({})));
    t.until_gone("podmonitor/web");
    assert_eq!(t.pods(&of("web")), pods);
}
