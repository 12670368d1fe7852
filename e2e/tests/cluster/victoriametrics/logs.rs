//! The objects around the kinds for logs and traces. `unpackaged` runs their real programs.

use anyhow::ensure;
use portwarden_e2e::{
    Run, Test,
    cluster::{self, WORKERS},
    eventually, text,
};
use serde_json::{Value, json};

use super::{TAG, app, load_log_images, reaches};
use crate::fixtures::{document, merge};

pub(super) fn resource(kind: &str, name: &str, spec: &Value) -> String {
    document("operator.victoriametrics.com/v1", kind, name, json!({"spec": spec}))
}

/// The fields of a program that starts and stops at once.
pub(super) fn quick(more: Value) -> Value {
    let mut spec =
        json!({"useDefaultResources": false, "preStopSleepSeconds": 0, "minReadySeconds": 0});
    merge(&mut spec, more);
    spec
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_service_moves_to_a_new_load_balancer_only_once_that_is_up_and_keeps_its_address() {
    let t = Test::start();
    load_log_images();
    let policy = json!({"ingress": [{"ports": [{"port": "http"}]}]});
    let insert = quick(json!({"replicaCount": 2, "networkPolicy": policy}));
    t.apply(&resource(
        "VLCluster",
        "db",
        &json!({"vlstorage": quick(json!({})), "vlinsert": insert}),
    ));
    reaches(&t, "vlcluster/db", "operational");
    assert_eq!(t.get("networkpolicy/vlinsert-db")["spec"]["policyTypes"], json!(["Ingress"]));
    let service = || t.get("service/vlinsert-db")["spec"].take();
    let before = service();

    let balancer = |tag: &str| json!({"spec": {"requestsLoadBalancer": {"enabled": true, "spec": quick(json!({"image": {"tag": tag}}))}}});
    t.patch("vlcluster/db", balancer("v1.111.0"));
    t.until("vlcluster/db", "accepts the change", |seen| seen["status"]["observedGeneration"] == 2);
    assert_eq!(t.get("service/vlinsertinternal-db")["spec"]["clusterIP"], "None");
    assert_eq!(service()["selector"], before["selector"]);

    t.patch("vlcluster/db", balancer(TAG));
    let moved = t.until("service/vlinsert-db", "selects the balancer", |seen| {
        seen["spec"]["selector"]["app.kubernetes.io/name"] == "vlclusterlb-vmauth-balancer"
    });
    assert_eq!(moved["spec"]["clusterIP"], before["clusterIP"]);
    eventually("vmauth answers at the old address", || {
        let metrics = cluster::http_get(
            WORKERS[0],
            &format!("http://{}:9481/metrics", text(&before["clusterIP"])),
        )?;
        ensure!(metrics.contains("vmauth_"), "{metrics}");
        Ok(())
    });
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn the_number_of_pods_is_left_to_an_autoscaler() {
    let t = Test::start();
    load_log_images();
    let insert = quick(json!({"replicaCount": 2}));
    t.apply(&resource("VTCluster", "db", &json!({"storage": quick(json!({})), "insert": insert})));
    reaches(&t, "vtcluster/db", "operational");
    let (selector, change) = (app("vtinsert"), |insert| json!({"spec": {"insert": insert}}));
    let pods = t.ready_pods(&selector, 2);

    t.patch("vtcluster/db", change(json!({"hpa": {"maxReplicas": 5}})));
    reaches(&t, "vtcluster/db", "operational");
    assert_eq!(
        t.get("horizontalpodautoscaler/vtinsert-db")["spec"]["scaleTargetRef"]["name"],
        "vtinsert-db"
    );
    assert_eq!(t.ready_pods(&selector, 2), pods);

    // The cluster has no metrics, so this does what the autoscaler would.
    t.kubectl(["scale", "deployment/vtinsert-db", "--replicas=3"]).read();
    let pods = t.ready_pods(&selector, 3);
    t.patch("vtcluster/db", change(json!({"logLevel": "WARN"})));
    t.replaced_pods(&selector, 3, &pods);

    t.patch("vtcluster/db", change(json!({"hpa": null})));
    t.until_gone("horizontalpodautoscaler/vtinsert-db");
    t.ready_pods(&selector, 2);
}
