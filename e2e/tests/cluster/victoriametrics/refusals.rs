//! Claims and refused specs of the VictoriaMetrics kinds. No pod runs.

use portwarden_e2e::{Run, Test, items};
use serde_json::{Value, json};

use super::{reaches, resource};
use crate::fixtures::merge;

fn claim() -> Value {
    json!({"resources": {"requests": {"storage": "1Mi"}}})
}

fn program(mut spec: Value) -> Value {
    merge(&mut spec, json!({"replicaCount": 0, "nodeSelector": {"example.test/pool": "empty"}}));
    spec
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_single_stores_claim_is_kept_once_its_removal_is_turned_off() {
    let t = Test::start();
    let changes = [
        ("running", json!({}), "operational"),
        ("refused", json!({"storage": null}), "failed"),
        ("paused", json!({"paused": true}), "paused"),
    ];
    let spec = program(json!({"storage": claim(), "removePvcAfterDelete": true}));
    for (name, mut change, word) in changes {
        let (single, claim) =
            (format!("vmsingle/{name}"), format!("persistentvolumeclaim/vmsingle-{name}"));
        t.apply(&resource("VMSingle", name, &spec));
        reaches(&t, &single, "operational");
        assert_eq!(items(&t.get(&claim)["metadata"]["ownerReferences"]).len(), 1);

        change["removePvcAfterDelete"] = json!(false);
        t.patch(&single, json!({"spec": change}));
        reaches(&t, &single, word);
        t.delete(&single);
        t.until_gone(&format!("deployment/vmsingle-{name}"));
        let left = t.get(&claim)["metadata"].take();
        assert!(left["uid"].is_string() && left["ownerReferences"].is_null(), "{name}: {left:#}");
    }
    let operator = "--as=system:serviceaccount:portwarden-system:portwarden";
    let deletion =
        t.kubectl(["delete", "pvc/vmsingle-running", "--dry-run=server", operator]).try_read();
    assert!(format!("{:#}", deletion.unwrap_err()).contains("may not delete a claim"));
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_cluster_whose_storage_is_removed_is_refused_and_still_scales() {
    let t = Test::start();
    let storage = json!({"volumeClaimTemplate": {"spec": claim()}});
    let password = json!([{"name": "PASSWORD", "value": "hunter2"}]);
    let spec = json!({
        "vmstorage": program(json!({"storage": storage})),
        "vminsert": program(json!({"extraEnvs": password})),
    });
    t.apply(&resource("VMCluster", "db", &spec));
    reaches(&t, "vmcluster/db", "operational");
    // No tag is set, so it keeps the version that it runs, but not one that somebody slips in.
    let template = t.get("statefulset/vmstorage-db")["spec"]["template"].take();
    t.kubectl(["set", "image", "statefulset/vmstorage-db", "vmstorage=other:v1.1.0"]).read();
    t.until("statefulset/vmstorage-db", "has its version", |set| {
        set["spec"]["template"] == template
    });

    t.patch("vmcluster/db", json!({"spec": {"vmstorage": {"storage": null}}}));
    assert_eq!(t.condition("vmcluster/db", "Accepted", "False")["reason"], "ClaimChanged");
    t.patch("vmcluster/db", json!({"spec": {"vminsert": {"replicaCount": 2}}}));
    t.until("deployment/vminsert-db", "is scaled", |seen| seen["spec"]["replicas"] == 2);
    t.delete("statefulset/vmstorage-db");
    t.until("statefulset/vmstorage-db", "is back with its claim", |set| {
        set["spec"]["volumeClaimTemplates"][0]["metadata"]["name"] == "vmstorage-db"
    });
    assert!(!reaches(&t, "vmcluster/db", "failed").to_string().contains("hunter2"));
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_takeover_that_would_leave_a_claim_behind_is_refused() {
    let t = Test::start();
    let labels = json!({
        "app.kubernetes.io/name": "vmsingle", "app.kubernetes.io/instance": "old",
        "app.kubernetes.io/component": "monitoring", "managed-by": "vm-operator",
    });
    let pod = json!({
        "containers": [{"name": "vmsingle", "image": "victoriametrics/victoria-metrics:v1.112.0"}],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "by-hand"}}],
    });
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    let spec = json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": template});
    let metadata = json!({"name": "vmsingle-old", "labels": labels});
    t.create(
        &json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}),
    )
    .unwrap();

    t.apply(&resource("VMSingle", "old", &program(json!({"storage": claim()}))));
    assert_eq!(t.condition("vmsingle/old", "Accepted", "False")["reason"], "ClaimChanged");
    assert!(t.get("deployment/vmsingle-old")["metadata"]["ownerReferences"].is_null());
}
