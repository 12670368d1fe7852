//! A real quorum system, rolled while a client writes to it.

use std::collections::BTreeSet;
use std::thread;

use anyhow::{Context, Result, ensure};
use portwarden_e2e::{Namespace, Pod, Run, Test, cluster, eventually, items, text};
use serde_json::{Value, json};

use super::{Db, Watcher};

const SERVICE: &str = "
apiVersion: v1
kind: Service
metadata: {name: etcd}
spec: {clusterIP: None, publishNotReadyAddresses: true, selector: {app: etcd}, ports: [{port: 2380}]}
";

fn etcd(t: &Test) -> Db<'_> {
    let peer = |name: &str| format!("http://{name}.etcd.{}.svc.cluster.local:2380", t.name());
    let members =
        ["etcd-0", "etcd-1", "etcd-2"].map(|name| format!("{name}={}", peer(name))).join(",");
    let script = format!(
        "exec etcd --name=$HOSTNAME --data-dir=/data/$HOSTNAME --initial-cluster={members} \
         --heartbeat-interval=300 --election-timeout=3000 \
         --listen-peer-urls=http://0.0.0.0:2380 --initial-advertise-peer-urls={own} \
         --listen-client-urls=http://0.0.0.0:2379 --advertise-client-urls=http://$HOSTNAME:2379",
        own = peer("$HOSTNAME"),
    );
    // /health reads through the quorum, so a member is Ready only as part of a quorum. It gives
    // up after a second, which a busy machine often needs; hence the threshold.
    let probe = json!({"httpGet": {"path": "/health", "port": 2379}, "periodSeconds": 1, "timeoutSeconds": 10, "failureThreshold": 20});
    let mut db = Db::new(t, "etcd", 3);
    db.spec("serviceName", "etcd").container("image", "local/etcd:1").runs(&script);
    db.container("readinessProbe", probe)
        .container("volumeMounts", json!([{"name": "data", "mountPath": "/data"}]));
    let pod = &mut db.manifest["spec"]["template"]["spec"];
    pod["terminationGracePeriodSeconds"] = 30.into();
    pod["nodeSelector"] = json!({"kubernetes.io/hostname": cluster::WORKERS[0]});
    pod["volumes"] = json!([{"name": "data", "hostPath": {"path": format!("/mnt/{}", t.name()), "type": "DirectoryOrCreate"}}]);
    db
}

fn call(member: &Pod, method: &str, request: &Value) -> Result<Value> {
    let url = format!("http://{}:2379/v3/{method}", member.ip);
    let answer = cluster::on_network_of(&member.node, "curl")
        .args([
            "--silent",
            "--fail",
            "--noproxy",
            "*",
            "--max-time",
            "3",
            "--data",
            &request.to_string(),
            &url,
        ])
        .try_read()?;
    let answer: Value = serde_json::from_str(&answer)?;
    ensure!(answer["header"]["revision"].is_string(), "{answer}");
    Ok(answer)
}

/// Asks each member for its own status, which needs no leader. One round can straddle two restarts, so it takes three.
fn has_quorum(namespace: &Namespace) -> bool {
    let answers = |member: &&Pod| call(member, "maintenance/status", &json!({})).is_ok();
    (0..3).any(|_| namespace.pods("").iter().filter(answers).count() >= 2)
}

/// Writes until the `old` members are all replaced. Returns the keys, each of which was acknowledged.
fn write_through_rollout(namespace: &Namespace, old: &[Pod]) -> BTreeSet<String> {
    let mut acknowledged = BTreeSet::new();
    loop {
        // Eight letters and digits are valid base64, which is how etcd's JSON has its keys.
        let key = format!("k{:07}", acknowledged.len());
        let members = eventually("a member acknowledges the write", || {
            assert!(has_quorum(namespace), "two members are down");
            let members = namespace.pods("");
            let mut ready = members.iter().filter(|member| member.ready);
            ready
                .find_map(|member| call(member, "kv/put", &json!({"key": key})).ok())
                .context("none did")?;
            Ok(members)
        });
        acknowledged.insert(key);
        let is_new = |member: &&Pod| member.ready && old.iter().all(|old| old.uid != member.uid);
        if members.iter().filter(is_new).count() == old.len() {
            return acknowledged;
        }
        assert!(acknowledged.len() < 3000, "the rollout does not end");
        // Sets the rate of writes.
        thread::sleep(std::time::Duration::from_millis(100));
    }
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn etcd_keeps_its_quorum_and_every_acknowledged_write() {
    let t = Test::start();
    t.apply(SERVICE);
    let mut db = etcd(&t);
    let old = db.apply().completes();
    let watcher = Watcher::start(&t);

    let namespace: &Namespace = &t;
    let acknowledged = thread::scope(|scope| {
        let writer = scope.spawn(|| write_through_rollout(namespace, &old));
        db.version("2").apply();
        writer.join().unwrap()
    });
    for member in db.completes() {
        let everything = json!({"key": "AA==", "range_end": "AA==", "keys_only": true});
        let stored = eventually("the member answers", || call(&member, "kv/range", &everything));
        let stored: BTreeSet<_> =
            items(&stored["kvs"]).iter().map(|pair| text(&pair["key"]).to_owned()).collect();
        assert_eq!(stored, acknowledged, "{}", member.name);
    }
    assert_eq!(watcher.most_down(), 1);
    println!("{} writes were acknowledged", acknowledged.len());
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_corrected_spec_heals_an_etcd_that_is_wholly_down() {
    let t = Test::start();
    t.apply(SERVICE);
    let mut db = etcd(&t);
    let script =
        text(&db.manifest["spec"]["template"]["spec"]["containers"][0]["args"][0]).to_owned();
    // Each member hangs in its entrypoint, so the first to be corrected finds no peer.
    db.runs(&format!("trap exit TERM; sleep 99999 & wait; {script}")).apply();
    eventually("every member runs", || {
        let members = db.pods();
        ensure!(members.iter().filter(|pod| !pod.ip.is_empty()).count() == 3, "{members:?}");
        Ok(())
    });
    let watcher = Watcher::start(&t);

    db.runs(&script).apply().completes();
    assert_eq!(watcher.created().len(), 3);
}
