//! Objects in the shape that upstream's operator gives them. That operator itself is not available to the tests.

use portwarden_e2e::redpanda::{Brokers, TAGS, quick_values, resource};
use portwarden_e2e::{Run, Test, items, portwarden, text};
use serde_json::{Value, json};

use super::{BROKERS, RESOURCE, ready, reports, restarts_of};
use crate::fixtures::merge;

/// Node ports that no other test has.
const DEFAULT_PORT: u16 = 31192;
const OWN_PORT: u16 = 31193;

/// Two brokers of the version before the default, with the Kafka listeners `default` and `public`.
fn run_as_upstream(t: &Test) {
    let uid = t.get(RESOURCE)["metadata"]["uid"].take();
    let owner = json!({"apiVersion": "cluster.redpanda.com/v1alpha2", "kind": "Redpanda", "name": "redpanda", "uid": uid, "controller": true});
    let labels = |component: &str| json!({"app.kubernetes.io/name": "redpanda", "app.kubernetes.io/instance": "redpanda", "app.kubernetes.io/component": component});
    let create = |api_version: &str, kind: &str, name: &str, mut object: Value| {
        let metadata =
            json!({"name": name, "labels": labels("redpanda"), "ownerReferences": [owner]});
        merge(&mut object, json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}));
        object["metadata"]["labels"]["helm.sh/chart"] = json!("redpanda-26.1.1");
        let apply = [
            "apply",
            "--server-side",
            "--field-manager=cluster.redpanda.com/operator",
            "--filename=-",
        ];
        t.kubectl(apply).input(&object.to_string()).read();
    };
    let (selector, host) = (labels("redpanda-statefulset"), |pod: &str| {
        format!("{pod}.redpanda.{}.svc.cluster.local.", t.name())
    });
    let kafka = [("internal", 9093), ("default", 9094), ("public", 9095)];
    let config = json!({"redpanda": {
        "admin": [{"name": "internal", "port": 9644}],
        "kafka_api": kafka.map(|(name, port)| json!({"name": name, "port": port})),
        "advertised_kafka_api": kafka.map(|(name, port)| json!({"name": name, "address": "POD", "port": port})),
        "rpc_server": {"port": 33145},
        "advertised_rpc_api": {"address": host("POD")},
        "seed_servers": [{"host": {"address": host("redpanda-0")}}, {"host": {"address": host("redpanda-1")}}],
    }});
    create("v1", "ConfigMap", "redpanda", json!({"data": {"redpanda.yaml": config.to_string()}}));
    let ports = json!([{"name": "admin", "port": 9644}, {"name": "kafka", "port": 9093}]);
    create(
        "v1",
        "Service",
        "redpanda",
        json!({"spec": {"clusterIP": "None", "selector": selector, "ports": ports}}),
    );
    let ports = json!([
        {"name": "kafka-default", "port": 9094, "nodePort": DEFAULT_PORT},
        {"name": "kafka-public", "port": 9095, "nodePort": OWN_PORT},
    ]);
    create(
        "v1",
        "Service",
        "redpanda-external",
        json!({"spec": {"type": "NodePort", "selector": selector, "ports": ports}}),
    );

    let script = "sed s/POD/$HOSTNAME/g /tmp/base/redpanda.yaml >/etc/redpanda/redpanda.yaml
        echo {} >/etc/redpanda/.bootstrap.yaml; exec rpk redpanda start";
    let mounts = [
        ("base-config", "/tmp/base"),
        ("config", "/etc/redpanda"),
        ("datadir", "/var/lib/redpanda/data"),
    ];
    let broker = json!({
        "name": "redpanda", "image": format!("docker.redpanda.com/redpandadata/redpanda:{}", TAGS[1]),
        "command": ["sh", "-c", script],
        "ports": [{"name": "admin", "containerPort": 9644}, {"name": "kafka", "containerPort": 9093}],
        "volumeMounts": mounts.map(|(name, path)| json!({"name": name, "mountPath": path})),
    });
    let sidecar = json!({"name": "sidecar", "image": "local/busybox:1", "args": ["-c", "trap exit TERM; sleep 99999 & wait"]});
    let volumes = json!([{"name": "base-config", "configMap": {"name": "redpanda"}}, {"name": "config", "emptyDir": {}}]);
    let claim =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "20Gi"}}});
    let pod = json!({"securityContext": {"runAsUser": 101}, "containers": [broker, sidecar], "volumes": volumes});
    let spec = json!({
        "replicas": 2, "serviceName": "redpanda", "selector": {"matchLabels": selector},
        "podManagementPolicy": "Parallel", "updateStrategy": {"type": "OnDelete"},
        "template": {"metadata": {"labels": selector}, "spec": pod},
        "volumeClaimTemplates": [{"metadata": {"name": "datadir", "labels": labels("redpanda")}, "spec": claim}],
    });
    create("apps/v1", "StatefulSet", "redpanda", json!({"spec": spec}));
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn upstreams_cluster_keeps_its_set_its_claims_its_version_and_its_default_listener() {
    let t = Test::start();
    let brokers = Brokers::start(&t, 2);
    let off = json!({"external": {"default": {"enabled": false}}});
    let kafka = json!({"default": {"advertisedPorts": [DEFAULT_PORT]}, "public": {"port": 9095, "advertisedPorts": [OWN_PORT]}});
    let listeners =
        json!({"admin": off, "http": off, "schemaRegistry": off, "kafka": {"external": kafka}});
    let mut values = quick_values(2);
    merge(
        &mut values,
        json!({"tls": {"enabled": false}, "external": {"enabled": true}, "listeners": listeners}),
    );
    let mut paused = resource(&values);
    paused["metadata"]["annotations"] = json!({"cluster.redpanda.com/managed": "false"});
    t.create(&paused).unwrap();
    reports(&t, "Accepted", "Paused");
    run_as_upstream(&t);
    let old = t.ready_pods(BROKERS, 2);
    let uids = || {
        let objects = [
            t.list("statefulsets", ""),
            t.list("persistentvolumeclaims", ""),
            t.list("services", ""),
        ];
        objects
            .concat()
            .iter()
            .map(|object| text(&object["metadata"]["uid"]).to_owned())
            .collect::<Vec<_>>()
    };
    let before = uids();

    let preview = portwarden(["takeover", "--namespace", t.name()]).read();
    assert!(preview.contains("StatefulSet redpanda: restarts 2 pods"), "{preview}");
    t.patch(RESOURCE, json!({"metadata": {"annotations": null}}));
    t.replaced_pods(BROKERS, 2, &old);
    ready(&t, 2);
    assert_eq!(uids(), before);
    assert_eq!(brokers.violations(), [""; 0]);
    let mut history = brokers.take_history();
    history.retain(|step| step != "configure");
    assert_eq!(history, restarts_of(&[0, 1]));
    let pod = t.get("pod/redpanda-0");
    let [broker] = items(&pod["spec"]["containers"]) else { panic!("upstream's sidecar is left") };
    assert!(text(&broker["image"]).ends_with(TAGS[1]));
    let service = t.get("service/redpanda-external");
    let ports: Vec<_> =
        items(&service["spec"]["ports"]).iter().map(|port| &port["nodePort"]).collect();
    assert_eq!(ports, [DEFAULT_PORT, OWN_PORT]);
}
