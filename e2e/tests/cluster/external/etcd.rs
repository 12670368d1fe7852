//! A real client outside the cluster finds a real quorum's members by what they advertise.

use std::{collections::BTreeSet, path::Path, process::Command};

use anyhow::ensure;
use portwarden_e2e::{Run, Test, cluster, eventually, items, text};
use serde_json::{Value, json};

use super::{addresses, port_of};
use crate::fixtures::{document, of};

/// `data` is a directory that all nodes see, as they would a network volume.
fn etcd(t: &Test, data: &Path, node_ports: &[u16]) -> String {
    let peer = |name: &str| format!("{name}=http://{name}.etcd-headless.{}.svc:2380", t.name());
    let script = format!(
        "exec etcd --name=$HOSTNAME --data-dir=/data/$HOSTNAME --initial-cluster={} \
         --heartbeat-interval=300 --election-timeout=3000 --unsafe-no-fsync \
         --listen-peer-urls=http://$(LISTENER_PEER_ADDRESS) --listen-client-urls=http://$(LISTENER_CLIENT_ADDRESS) \
         --initial-advertise-peer-urls=http://$(LISTENER_PEER_ADVERTISED_HOST):$(LISTENER_PEER_ADVERTISED_PORT) \
         --advertise-client-urls=http://$(LISTENER_CLIENT_ADVERTISED_HOST):$(LISTENER_CLIENT_ADVERTISED_PORT)",
        ["etcd-0", "etcd-1", "etcd-2"].map(peer).join(","),
    );
    let probe = json!({"path": "/health", "periodSeconds": 1, "timeoutSeconds": 10, "failureThreshold": 20});
    // With `Local`, only a member's own node leads to it, so an outdated address fails.
    let external = json!({"type": "NodePort", "services": "PerReplica", "externalTrafficPolicy": "Local", "nodePorts": node_ports});
    let beside_the_anchor = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "anchor"}}});
    let spec = json!({
        "mode": "StatefulSet",
        "replicas": 3,
        "listeners": [
            {"name": "client", "address": "0.0.0.0:2379", "probes": {"readiness": probe}, "external": external, "advertise": {}},
            {"name": "peer", "address": "0.0.0.0:2380", "service": {"type": "Headless"}, "advertise": {}},
        ],
        "template": {"spec": {
            "terminationGracePeriodSeconds": 3,
            "affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [beside_the_anchor]}},
            "containers": [{"name": "etcd", "image": "local/etcd:1", "command": ["sh", "-c", script], "volumeMounts": [{"name": "data", "mountPath": "/data"}]}],
            "volumes": [{"name": "data", "hostPath": {"path": data, "type": "Directory"}}],
        }},
    });
    document("portwarden.dev/v1alpha1", "Workload", "etcd", json!({"spec": spec}))
}

/// New members go to the node of this pod, so that one can be moved without a change to the `Workload` or the nodes.
fn anchor(node: &str) -> String {
    let container =
        json!({"name": "anchor", "image": "local/busybox:1", "command": ["sleep", "3600"]});
    let spec =
        json!({"nodeName": node, "terminationGracePeriodSeconds": 0, "containers": [container]});
    document("v1", "Pod", node, json!({"metadata": {"labels": {"app": "anchor"}}, "spec": spec}))
}

fn etcdctl(address: &str, arguments: &[&str]) -> anyhow::Result<String> {
    Command::new("etcdctl")
        .env("NO_PROXY", "*")
        .args(["--endpoints", address])
        .args(arguments)
        .try_read()
}

/// Given the first member's address alone, etcdctl dials all three, at the addresses in the status.
#[track_caller]
fn discover(t: &Test) -> Vec<String> {
    let addresses = addresses(t, "etcd", "client", 3);
    eventually("etcdctl reaches every member", || {
        let report =
            etcdctl(&addresses[0], &["endpoint", "status", "--cluster", "--write-out=json"])?;
        let report: Value = serde_json::from_str(&report)?;
        let dialled: BTreeSet<_> = items(&report)
            .iter()
            .map(|member| text(&member["Endpoint"]).replace("http://", ""))
            .collect();
        let members: BTreeSet<_> = items(&report)
            .iter()
            .map(|member| member["Status"]["header"]["member_id"].to_string())
            .collect();
        ensure!(dialled == addresses.iter().cloned().collect() && members.len() == 3, "{report:#}");
        Ok(())
    });
    addresses
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn etcdctl_finds_every_member_from_one_address() {
    let data = tempfile::tempdir_in("/var/tmp").unwrap();
    let (t, [here, there]) = (Test::start(), cluster::WORKERS);
    t.apply(&(anchor(here) + &etcd(&t, data.path(), &[])));
    let allocated = discover(&t);
    eventually("a write is acknowledged", || etcdctl(&allocated[0], &["put", "greeting", "hello"]));

    t.delete(&format!("pod/{here}"));
    t.until_gone(&format!("pod/{here}"));
    t.apply(&anchor(there));
    let old = t.pods(&of("etcd"));
    t.delete("pod/etcd-1");
    assert_eq!(t.replaced_pods(&of("etcd"), 3, &old[1..2])[1].node, there);
    let moved = discover(&t);
    assert_ne!(moved[1], allocated[1]);
    assert_eq!(
        (&moved[0], port_of(&moved[1]), &moved[2]),
        (&allocated[0], port_of(&allocated[1]), &allocated[2])
    );

    t.apply(&etcd(&t, data.path(), &[30070, 30071, 30072]));
    let pinned = discover(&t);
    assert_eq!(
        pinned.iter().map(|address| port_of(address)).collect::<Vec<_>>(),
        [30070, 30071, 30072]
    );
    assert_eq!(
        eventually("the write is read", || etcdctl(&pinned[1], &["get", "greeting"])),
        "greeting\nhello\n"
    );
}
