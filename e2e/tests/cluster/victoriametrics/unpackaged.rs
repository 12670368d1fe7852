//! Tests that need the real programs in `VM_CLUSTER_BINARIES`. `cargo xtask` leaves them out, and says so, without it.

use std::{env, time::Duration};

use anyhow::ensure;
use portwarden_e2e::{Test, eventually, eventually_within};
use serde_json::json;

use super::{
    CLUSTER_TAGS, TAG, app, load_cluster_images, load_log_images,
    logs::{self, quick},
    provide_volumes, reaches, resource,
};
use crate::{fixtures::document, rollout::Watcher};

const SERIES_PER_WRITE: usize = 20;

/// Writes new series and reads, never trying again, until `/tmp/stop` exists. It notes each failure.
const LOAD: &str = r#"
touch /tmp/failures
while [ ! -e /tmp/stop ]; do
  round=$((round + 1))
  samples=$(seq SERIES | sed "s/.*/load{round=\"$round\",series=\"&\"} 1/")
  timeout 10 wget -q -O /dev/null --post-data "$samples" http://vminsert-db:8480/insert/0/prometheus/api/v1/import/prometheus ||
    echo "write $round at $(date +%T)" >>/tmp/failures
  timeout 10 wget -q -O - 'http://vmselect-db:8481/select/0/prometheus/api/v1/query?query=count(load)&nocache=1' |
    grep -q '"isPartial":false' || echo "read $round at $(date +%T)" >>/tmp/failures
  echo $round >/tmp/rounds
  sleep 0.1
done
touch /tmp/stopped
"#;

/// Starts a test, and a pod `client` to run commands in.
fn start() -> Test {
    assert!(env::var("VM_CLUSTER_BINARIES").is_ok(), "set VM_CLUSTER_BINARIES");
    let t = Test::start();
    let shell = json!({"name": "client", "image": "local/busybox:1", "args": ["-c", "trap exit TERM; sleep 99999 & wait"]});
    t.apply(&document(
        "v1",
        "Pod",
        "client",
        json!({"metadata": {"labels": {"app": "client"}}, "spec": {"containers": [shell]}}),
    ));
    t.ready_pods("app=client", 1);
    t
}

fn run(t: &Test, script: &str) -> anyhow::Result<String> {
    t.exec("client", "client", script)
}

#[test]
#[ignore = "needs the test cluster and real programs: cargo xtask e2e"]
fn with_the_default_waits_a_cluster_rolls_under_load_without_a_failed_write_or_a_partial_read() {
    let t = start();
    load_cluster_images();
    provide_volumes(&t, (0..4).map(|ordinal| format!("vmstorage-db-vmstorage-db-{ordinal}")));
    let claim = json!({"spec": {"resources": {"requests": {"storage": "1Gi"}}}});
    let pair = json!({"replicaCount": 2, "useDefaultResources": false});
    let storage = json!({
        "replicaCount": 4, "useDefaultResources": false, "storage": {"volumeClaimTemplate": claim},
        // Each node has its own volumes.
        "nodeSelector": {"kubernetes.io/hostname": portwarden_e2e::cluster::WORKERS[0]},
    });
    let spec = json!({"clusterVersion": CLUSTER_TAGS[1], "replicationFactor": 2, "vmstorage": storage, "vmselect": pair, "vminsert": pair});
    t.apply(&resource("VMCluster", "db", &spec));
    reaches(&t, "vmcluster/db", "operational");
    let load = LOAD.replace("SERIES", &SERIES_PER_WRITE.to_string());
    run(&t, &format!("({load}) >/dev/null 2>&1 &")).unwrap();

    let selector = app("vmstorage");
    let storage = Watcher::of(&t, &selector);
    t.patch("vmcluster/db", json!({"spec": {"clusterVersion": CLUSTER_TAGS[0]}}));
    eventually_within(Duration::from_mins(15), "every part is replaced", || {
        let status = t.get("vmcluster/db")["status"].take();
        ensure!(
            status["observedGeneration"] == 2 && status["updateStatus"] == "operational",
            "{status}"
        );
        ensure!(t.pods(&app("vminsert")).len() == 2, "old pods are stopping");
        Ok(())
    });
    eventually("the load stops", || run(&t, "touch /tmp/stop && test -e /tmp/stopped"));

    let rounds: usize = run(&t, "cat /tmp/rounds").unwrap().trim().parse().unwrap();
    println!("{rounds} writes and as many reads");
    assert_eq!((storage.created().len(), storage.most_down()), (4, 1));
    assert_eq!(run(&t, "cat /tmp/failures").unwrap(), "", "of {rounds} rounds");
    let count = "http://vmselect-db:8481/select/0/prometheus/api/v1/query?query=count(last_over_time(load[1h]))&nocache=1";
    eventually("every sample is found", || {
        let answer = run(&t, &format!("wget -q -O - '{count}'"))?;
        ensure!(answer.contains(&format!("\"{}\"", rounds * SERIES_PER_WRITE)), "{answer}");
        Ok(())
    });
}

#[test]
#[ignore = "needs the test cluster and real programs: cargo xtask e2e"]
fn a_line_of_syslog_passes_an_agent_and_reaches_a_single_store_and_a_balanced_cluster() {
    let t = start();
    load_log_images();
    let stores = ["vlsingle-one:9428", "vlinsert-many:9481"];
    let syslog = json!({"tcpListeners": [{"listenPort": 5140, "streamFields": r#"["hostname","app_name"]"#}, {"listenPort": 5141}], "udpListeners": [{"listenPort": 5140}]});
    let remotes = stores.map(
        |store| json!({"url": format!("http://{store}/internal/insert"), "headers": ["X-Team: a"]}),
    );
    let balancer = json!({"enabled": true, "spec": quick(json!({"image": {"tag": TAG}}))});
    let retention = json!({"retentionPeriod": "2d", "futureRetention": "1d", "retentionMaxDiskSpaceUsageBytes": "1GiB", "logNewStreams": true});
    let cluster = json!({"vlstorage": quick(json!({"replicaCount": 2})), "vlselect": quick(json!({})), "vlinsert": quick(json!({})), "requestsLoadBalancer": balancer, "useStrictSecurity": true});
    t.apply(&logs::resource("VLSingle", "one", &quick(retention)));
    t.apply(&logs::resource("VLCluster", "many", &cluster));
    t.apply(&logs::resource(
        "VLAgent",
        "in",
        &quick(json!({"remoteWrite": remotes, "syslogSpec": syslog})),
    ));
    for object in ["vlsingle/one", "vlcluster/many", "vlagent/in"] {
        reaches(&t, object, "operational");
    }

    eventually("the agent takes the line", || {
        run(&t, "echo '<14>1 - host app - - - a-line-of-syslog' | nc vlagent-in 5141")
    });
    for reader in ["vlsingle-one:9428", "vlselect-many:9471"] {
        eventually("the line is found", || {
            let lines =
                run(&t, &format!("wget -q -O - 'http://{reader}/select/logsql/query?query=*'"))?;
            ensure!(lines.contains("a-line-of-syslog"), "{lines}");
            Ok(())
        });
    }
}

#[test]
#[ignore = "needs the test cluster and real programs: cargo xtask e2e"]
fn the_stores_of_traces_answer_a_query() {
    let t = start();
    load_log_images();
    let part = quick(json!({}));
    t.apply(&logs::resource("VTSingle", "one", &quick(json!({"retentionPeriod": "2d"}))));
    t.apply(&logs::resource(
        "VTCluster",
        "many",
        &json!({"storage": part, "select": part, "insert": part}),
    ));
    for (object, reader) in
        [("vtsingle/one", "vtsingle-one:10428"), ("vtcluster/many", "vtselect-many:10471")]
    {
        reaches(&t, object, "operational");
        eventually("the services are listed", || {
            let answer =
                run(&t, &format!("wget -q -O - http://{reader}/select/jaeger/api/services"))?;
            ensure!(answer.contains("\"data\""), "{answer}");
            Ok(())
        });
    }
}
