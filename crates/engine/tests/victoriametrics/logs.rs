//! The kinds for logs and traces.

use serde_json::json;

use crate::{AGENT, OURS, UPSTREAM, assert_args, judge, refusals, rendered, resource};

#[test]
fn a_single_store_has_upstreams_names_and_its_claim_outlives_it() {
    for (kind, name, image, port, path) in [
        (
            "VLSingle",
            "vlsingle-a",
            "victoriametrics/victoria-logs:v1.52.0",
            9428,
            "/victoria-logs-data",
        ),
        (
            "VTSingle",
            "vtsingle-a",
            "victoriametrics/victoria-traces:v0.10.0",
            10428,
            "/victoria-traces-data",
        ),
    ] {
        let outcome =
            rendered(&resource(kind, "retentionPeriod: 7d, storage: {storageClassName: a}"));
        let store = outcome.container("Deployment", name, 0);
        assert_eq!(store["image"], image);
        assert_eq!(store["volumeMounts"], json!([{"name": "data", "mountPath": path}]));
        assert_args(&store, &["-retentionPeriod=7d", &format!("-storageDataPath={path}")]);
        assert_eq!(outcome.object("Service", name)["spec"]["ports"][0]["port"], port);
        let claim = outcome.object("PersistentVolumeClaim", name);
        assert_eq!(
            claim["metadata"]["annotations"][portwarden_model::names::KEEP_ANNOTATION],
            "true"
        );
    }
}

#[test]
fn each_family_follows_its_own_version_variable() {
    let variables = [("VM_METRICS_VERSION", "v1.1.0"), ("VM_LOGS_VERSION", "v1.2.0")];
    let image = |kind, name| {
        judge(&resource(kind, ""), OURS, &variables).container("Deployment", name, 0)["image"]
            .take()
    };
    assert_eq!(image("VLSingle", "vlsingle-a"), "victoriametrics/victoria-logs:v1.2.0");
    assert_eq!(image("VTSingle", "vtsingle-a"), "victoriametrics/victoria-traces:v0.10.0");
}

#[test]
fn the_parts_of_a_cluster_follow_the_storage_nodes_port() {
    let storage = "{replicaCount: 2, maintenanceInsertNodeIDs: [0], extraArgs: {httpListenAddr: ':9000'}, storage: {volumeClaimTemplate: {}}}";
    for (kind, prefix, app) in [("VLCluster", "vl", "vl"), ("VTCluster", "", "vt")] {
        let spec = format!(
            "{prefix}storage: {storage}, {prefix}select: {{extraStorageNodes: [{{addr: 'far:1'}}]}}, {prefix}insert: {{}}"
        );
        let outcome = rendered(&resource(kind, &spec));
        let [first, second] =
            [0, 1].map(|ordinal| format!("{app}storage-a-{ordinal}.{app}storage-a.ns:9000"));
        let part = |role: &str| outcome.container("Deployment", &format!("{app}{role}-a"), 0);
        assert_args(
            &part("select"),
            &[&format!("-storageNode={first},{second},far:1"), "-internalinsert.disable=true"],
        );
        assert_args(
            &part("insert"),
            &[&format!("-storageNode={second}"), "-internalselect.disable=true"],
        );
        let set = outcome.object("StatefulSet", &format!("{app}storage-a"));
        assert_eq!(
            set["spec"]["volumeClaimTemplates"][0]["metadata"]["name"],
            format!("{app}storage-db")
        );
        assert_eq!(
            outcome.object("Service", &format!("{app}select-a"))["spec"]["clusterIP"],
            "None"
        );
    }
}

#[test]
fn syslog_listeners_are_ports_like_any_other() {
    let with = |tcp: &str| {
        resource(
            "VLSingle",
            &format!("syslogSpec: {{tcpListeners: [{tcp}], udpListeners: [{{listenPort: 514}}]}}"),
        )
    };
    let outcome = rendered(&with(
        r#"{listenPort: 514}, {listenPort: 6514, streamFields: '["a","b"]', tlsConfig: {certFile: /c, keyFile: /k}}"#,
    ));
    let ports = outcome.object("Service", "vlsingle-a")["spec"]["ports"].take();
    let ports: Vec<_> = ports
        .as_array()
        .unwrap()
        .iter()
        .map(|port| json!([port["name"], port["port"], port["protocol"]]))
        .collect();
    assert_eq!(
        json!(ports[1..]),
        json!([
            ["syslog-tcp-0", 514, "TCP"],
            ["syslog-tcp-1", 6514, "TCP"],
            ["syslog-udp-0", 514, "UDP"]
        ])
    );
    assert_args(
        &outcome.container("Deployment", "vlsingle-a", 0),
        &["-syslog.tls=false,true", r#"-syslog.streamFields.tcp=,"[\"a\",\"b\"]""#],
    );
    let clash = refusals(&with("{listenPort: 9428}"));
    assert!(clash[0].starts_with("spec.syslogSpec.tcpListeners[0].listenPort"), "{clash:?}");
}

#[test]
fn a_collector_runs_on_each_node_and_only_reads_its_files() {
    let spec = format!(
        "{AGENT}, useStrictSecurity: true, k8sCollector: {{enabled: true, includePodLabels: false}}"
    );
    let outcome = rendered(&resource("VLAgent", &spec));
    let agent = outcome.container("DaemonSet", "vlagent-a", 0);
    assert_args(
        &agent,
        &[
            "-kubernetesCollector=true",
            "-kubernetesCollector.includePodLabels=false",
            "-tmpDataPath=/var/lib/vlagent-data",
        ],
    );
    let writable =
        agent["volumeMounts"].as_array().unwrap().iter().filter(|mount| mount["readOnly"] != true);
    assert_eq!(
        writable.map(|mount| &mount["mountPath"]).collect::<Vec<_>>(),
        ["/var/lib/vlagent-data"]
    );
    assert!(agent["securityContext"]["runAsUser"].is_null());
    assert!(outcome.object("ClusterRole", "monitoring:ns:vlagent-a").is_object());
}

#[test]
fn a_port_that_upstream_would_leave_behind_is_found() {
    let moved = resource("VLSingle", "extraArgs: {httpListenAddr: ':9000'}");
    let findings = judge(&moved, UPSTREAM, &[]).findings;
    assert!(findings.iter().any(|finding| finding.message.contains("9428")), "{findings:?}");
    rendered(&moved);
}
