//! examples/victoriametrics/ten-storage-nodes.yaml, rolled by a change to the operator's variables.

use std::time::Duration;

use anyhow::ensure;
use portwarden_e2e::{Run, Test, eventually_within, text};

use super::{CLUSTER_TAGS, EXAMPLES, app, load_cluster_images, provide_volumes, reaches};
use crate::rollout::Watcher;

use crate::fixtures::install_operator;

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_new_default_version_replaces_ten_storage_pods_one_by_one_and_then_the_rest() {
    let t = Test::start_alone();
    load_cluster_images();
    let storage_pods: Vec<_> =
        (0..10).map(|ordinal| format!("vmstorage-large-{ordinal}")).collect();
    provide_volumes(&t, storage_pods.iter().map(|pod| format!("vmstorage-db-{pod}")));
    t.kubectl(["apply", &format!("--filename={EXAMPLES}/ten-storage-nodes.yaml")]).read();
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
