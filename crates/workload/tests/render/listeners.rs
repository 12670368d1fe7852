//! What follows from a listener.

use serde_json::{Value, json};

use crate::{container, object, offline, rendered, try_render, workload};

fn values(container: &Value) -> Vec<&str> {
    container["env"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|variable| variable["value"].as_str())
        .collect()
}

#[test]
fn variables_give_the_address_as_bound_and_as_dialled() {
    for (address, host, url) in [
        (":8081", "0.0.0.0", "http://127.0.0.1:8081"),
        ("0.0.0.0:8081", "0.0.0.0", "http://127.0.0.1:8081"),
        ("[::]:8081", "[::]", "http://[::1]:8081"),
        ("[::1]:8081", "[::1]", "http://[::1]:8081"),
        ("localhost:8081", "localhost", "http://localhost:8081"),
    ] {
        let rendered = rendered(&format!("listeners: [{{name: http, address: '{address}'}}]"));
        assert_eq!(values(container(&rendered, 0)), [address, host, "8081", url]);
    }
}

#[test]
fn the_pods_ip_is_defined_before_it_is_used() {
    let rendered =
        rendered("listeners: [{name: peer, address: '[$(POD_IP)]:7000', scheme: https}]");
    let app = container(&rendered, 0);
    assert_eq!(app["env"][0]["name"], "LISTENER_POD_IP");
    assert_eq!(app["env"][0]["valueFrom"]["fieldRef"]["fieldPath"], "status.podIP");
    assert_eq!(
        values(app),
        [
            "[$(LISTENER_POD_IP)]:7000",
            "[$(LISTENER_POD_IP)]",
            "7000",
            "https://[$(LISTENER_POD_IP)]:7000"
        ]
    );
}

#[test]
fn every_container_gets_the_variables_first_but_only_one_the_port() {
    let rendered = rendered(
        "listeners: [{name: admin-http, container: proxy, address: ':9901'}]
template:
  spec:
    initContainers: [{name: proxy, image: proxy, restartPolicy: Always}]
    containers: [{name: app, image: app, env: [{name: ADMIN, value: $(LISTENER_ADMIN_HTTP_URL)}]}]",
    );
    let (app, proxy) =
        (container(&rendered, 0), &crate::template(&rendered)["spec"]["initContainers"][0]);
    assert_eq!(
        (&app["env"][3]["name"], &app["env"][4]["name"]),
        (&json!("LISTENER_ADMIN_HTTP_URL"), &json!("ADMIN"))
    );
    assert_eq!((&app["ports"], &proxy["ports"][0]["containerPort"]), (&Value::Null, &json!(9901)));

    let controller = rendered.objects.last().unwrap();
    let origin = |pointer: &str| controller.origin(&format!("/spec/template/spec/{pointer}"));
    assert_eq!(origin("containers/0/env/4/value"), "/spec/template/spec/containers/0/env/0/value");
    assert_eq!(origin("initContainers/0/ports/0"), "/spec/listeners/0/address");
}

#[test]
fn a_loopback_listener_on_the_host_is_claimed_and_probed_there() {
    for (address, ip) in
        [("127.0.0.1:81", "127.0.0.1"), ("localhost:81", "127.0.0.1"), ("[::1]:81", "::1")]
    {
        let rendered = rendered(&format!(
            "listeners: [{{name: http, address: '{address}', probes: {{readiness: {{path: /ok}}, liveness: {{}}}}}}]
template: {{spec: {{hostNetwork: true}}}}"
        ));
        let app = container(&rendered, 0);
        assert_eq!(
            app["ports"],
            json!([{"name": "http", "containerPort": 81, "hostPort": 81, "hostIP": ip, "protocol": "TCP"}])
        );
        assert_eq!(
            app["readinessProbe"],
            json!({"httpGet": {"host": ip, "port": "http", "path": "/ok"}})
        );
        assert_eq!(app["livenessProbe"], json!({"tcpSocket": {"host": ip, "port": "http"}}));
    }
}

#[test]
fn listeners_share_the_service_that_they_name() {
    let rendered = rendered(
        "listeners:
- {name: dns, address: ':5353', protocol: UDP, service: {port: 53, ipFamilyPolicy: PreferDualStack}}
- {name: dns-tcp, address: ':5353', service: {port: 53, annotations: {a: b}}}",
    );
    let service = object(&rendered, "Service");
    let expected = json!([
        {"name": "dns", "port": 53, "protocol": "UDP", "targetPort": "dns"},
        {"name": "dns-tcp", "port": 53, "protocol": "TCP", "targetPort": "dns-tcp"},
    ]);
    assert_eq!(service["spec"]["ports"], expected);
    assert_eq!(service["spec"]["ipFamilyPolicy"], "PreferDualStack");
    assert_eq!(service["metadata"]["annotations"], json!({"a": "b"}));
}

#[test]
fn what_cannot_reach_a_loopback_reloader_is_left_out_and_noted() {
    let rendered = rendered(
        "listeners: [{name: http, address: ':80', metrics: {}}]
config: {configMap: c, mountPath: /c, reload: {listener: http}, reloaderAddress: '127.0.0.1:8435'}",
    );
    assert!(container(&rendered, 1)["readinessProbe"].is_null());
    let endpoints = &object(&rendered, "PodMonitor")["spec"]["podMetricsEndpoints"];
    assert_eq!(*endpoints, json!([{"port": "http", "path": "/metrics", "scheme": "http"}]));
    insta::assert_snapshot!(rendered.notes.join("\n"), @"
    the reloader has no probes, as the kubelet cannot reach 127.0.0.1:8435 on the pod network
    the reloader is not scraped: it listens on loopback
    ");
}

#[test]
fn without_its_crd_there_is_no_pod_monitor() {
    let observed = portwarden_workload::Observed { pod_monitors: false, ..offline() };
    let rendered =
        try_render(&workload("listeners: [{name: http, address: ':80', metrics: {}}]"), &observed)
            .unwrap();
    assert_eq!(rendered.objects.len(), 1);
    assert_eq!(rendered.notes, ["the PodMonitor is left out, as its CRD was not found"]);
}

#[test]
fn a_sidecars_port_is_declared_where_every_version_of_kubernetes_finds_it() {
    let rendered = rendered(
        "listeners:
- {name: proxy, address: ':8081', container: side, hostPort: 18081, probes: {readiness: {}}}
- {name: offered, address: ':8082', container: side, service: {}}
- {name: private, address: ':8083', container: side}
template:
  spec:
    initContainers:
    - {name: side, image: side, restartPolicy: Always, livenessProbe: {httpGet: {port: offered}}}",
    );
    let declared = json!([
        {"name": "proxy", "containerPort": 8081, "hostPort": 18081, "protocol": "TCP"},
        {"name": "offered", "containerPort": 8082, "protocol": "TCP"},
    ]);
    assert_eq!(container(&rendered, 0)["ports"], declared);
    let sidecar = &crate::template(&rendered)["spec"]["initContainers"][0];
    assert_eq!(
        sidecar["ports"],
        json!([{"name": "private", "containerPort": 8083, "protocol": "TCP"}])
    );
    assert_eq!(sidecar["readinessProbe"]["tcpSocket"]["port"], 8081);
    assert_eq!(sidecar["livenessProbe"]["httpGet"]["port"], 8082);
}
