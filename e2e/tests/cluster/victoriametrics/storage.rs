//! A VMCluster, whose components roll one after the other.

use std::time::Duration;

use anyhow::ensure;
use portwarden_e2e::{Test, eventually_within, operator, text};
use serde_json::json;

use super::{CLUSTER_TAGS, EXAMPLES, app, load_cluster_images, provide_volumes, reaches, resource};
use crate::rollout::Watcher;

use crate::fixtures::{host_agent, install_operator, ready, refused, wait_for_the_operator};

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_new_default_version_replaces_ten_storage_pods_one_by_one_and_then_the_rest() {
    let t = Test::start_alone();
    load_cluster_images();
    let storage_pods: Vec<_> =
        (0..10).map(|ordinal| format!("vmstorage-large-{ordinal}")).collect();
    provide_volumes(&t, storage_pods.iter().map(|pod| format!("vmstorage-db-{pod}")));
    // The default waits would take minutes, and `unpackaged` tests them.
    let example = std::fs::read_to_string(format!("{EXAMPLES}/ten-storage-nodes.yaml")).unwrap();
    t.apply(&example.replace(
        "replicaCount: 10",
        "replicaCount: 10\n    minReadySeconds: 0\n    preStopSleepSeconds: 0",
    ));
    reaches(&t, "vmcluster/large", "operational");
    let (selector, selects) = (app("vmstorage"), t.ready_pods(&app("vmselect"), 2));
    t.ready_pods(&selector, 10);
    let (storage, all) = (Watcher::of(&t, &selector), Watcher::of(&t, ""));

    t.defer(|| _ = install_operator(&[]));
    let tag = CLUSTER_TAGS[1];
    let variables = ["VMSTORAGE", "VMINSERT"]
        .map(|part| format!("--vm-env=VM_VMCLUSTERDEFAULT_{part}DEFAULT_VERSION={tag}"));
    install_operator(&[&variables[0], &variables[1]]);
    eventually_within(Duration::from_mins(8), "vminsert has the new version", || {
        let insert = t.get("deployment/vminsert-large");
        let image = text(&insert["spec"]["template"]["spec"]["containers"][0]["image"]);
        ensure!(image.ends_with(tag), "{:#}", t.get("vmcluster/large")["status"]);
        Ok(())
    });
    reaches(&t, "vmcluster/large", "operational");

    assert_eq!((storage.created(), storage.most_down()), (storage_pods.clone(), 1));
    assert!(
        t.list("pods", &selector)
            .iter()
            .all(|pod| text(&pod["spec"]["containers"][0]["image"]).ends_with(tag))
    );
    assert_eq!(all.created()[..10], storage_pods);
    assert_eq!(t.pods(&app("vmselect")), selects);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_component_that_waits_for_its_update_keeps_its_new_host_port_even_over_a_restart() {
    let t = Test::start_alone();
    load_cluster_images();
    let (old, new) = (t.port(), t.port());
    // It is the older resource, so it would win a race for the port.
    t.apply(&host_agent("rival", t.port()));
    let cluster = |tag: &str, port: u16| {
        let storage =
            json!({"replicaCount": 1, "useDefaultResources": false, "image": {"tag": tag}});
        let insert = json!({"replicaCount": 1, "useDefaultResources": false, "hostNetwork": true, "port": port.to_string()});
        resource(
            "VMCluster",
            "db",
            &json!({"retentionPeriod": "1", "vmstorage": storage, "vminsert": insert}),
        )
    };
    t.apply(&cluster(CLUSTER_TAGS[0], old));
    reaches(&t, "vmcluster/db", "operational");

    // No node has this image, so vmstorage never finishes its rollout.
    t.apply(&cluster("v1.148.0-cluster", new));
    t.until("vmcluster/db", "accepts the change", |seen| seen["status"]["observedGeneration"] == 2);
    let ports =
        |object: &str| t.get(object)["spec"]["template"]["spec"]["containers"][0]["ports"].clone();
    assert_eq!(ports("deployment/vminsert-db")[0]["containerPort"], old);

    operator::stop();
    t.apply(&host_agent("rival", new));
    operator::start();
    refused(&t, "rival", &[&new.to_string(), "VMCluster"]);
    wait_for_the_operator(&t);
    t.condition("vmcluster/db", "Accepted", "True");

    t.delete("vmcluster/db");
    ready(&t, "rival", 2);
    assert_eq!(ports("daemonset/rival")[0]["containerPort"], new);
}
