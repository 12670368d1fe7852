//! Losing replicas and changing certificates, while somebody writes.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use anyhow::ensure;
use portwarden_e2e::{Namespace, Pod, Run, Test, cluster, eventually, operator, text};
use serde_json::{Value, json};

use super::{DENIED, agent, declaring, expect_reply, label, try_apply};
use crate::fixtures::{config_map, web};

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn no_write_is_blocked_and_only_the_holder_of_the_lease_acts() {
    let t = Test::start_alone();
    t.defer(|| _ = operator::pod());
    label(&t, "enforce");
    t.apply(&(config_map("counter", &json!({})) + &web("web", json!({"replicas": 0}))));
    let (home, earlier_writes) = (operator::namespace(), audit_log().len());

    while_writing(&t, || {
        // A leader that freezes and resumes is more dangerous than a dead one.
        let frozen = operator::pod();
        signal(&frozen, "STOP");
        home.until("lease/portwarden", "changes hands", |lease| {
            !text(&lease["spec"]["holderIdentity"]).starts_with(&frozen.name)
        });
        signal(&frozen, "CONT");
        is_reconciling(&t, 1);

        kill(&[operator::pod()]);
        is_reconciling(&t, 2);
        kill(&operator::pods());
        is_reconciling(&t, 3);
    });
    assert_only_the_holder_wrote(&audit_log()[earlier_writes..]);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_new_certificate_needs_no_restart_and_leaves_no_gap() {
    let t = Test::start_alone();
    label(&t, "enforce");
    let (home, pods, clashing) =
        (operator::namespace(), operator::pods(), agent("kubelet", declaring(&[10250])));
    expect_reply(&t, &clashing, false, &[DENIED]);
    let past = json!({"metadata": {"annotations": {"portwarden.dev/renew-after": "2020-01-01T00:00:00Z"}}});
    let rotations: [&dyn Fn(); 2] =
        [&|| home.patch("secret/portwarden-tls", past.clone()), &|| {
            home.delete("secret/portwarden-tls");
        }];

    for rotate in rotations {
        let old = served(&pods[0]);
        rotate();
        eventually("both replicas serve a new certificate", || {
            // The webhook fails open, so a gap in the CA bundle would let this through.
            assert!(!try_apply(&t, &clashing).admitted);
            ensure!(pods.iter().all(|pod| served(pod) != old));
            Ok(())
        });
        assert!(!try_apply(&t, &clashing).admitted);
    }
    assert_eq!(operator::pods(), pods);
}

/// The certificate that a new connection to the webhook gets.
fn served(pod: &Pod) -> String {
    let mut curl = cluster::on_network_of(cluster::CONTROL_PLANE, "curl");
    let url = format!("https://{}:9434/", pod.ip);
    let shown = curl
        .args(["--silent", "--insecure", "--noproxy", "*", "--write-out", "%{certs}", &url])
        .read();
    shown.split_once("BEGIN CERTIFICATE").unwrap().1.to_owned()
}

/// Runs `trouble` while writes go through the webhook one after another, and fails if any of them does.
fn while_writing(namespace: &Namespace, trouble: impl FnOnce()) {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let stopped = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            for count in (0_u64..100_000).take_while(|_| !stopped.load(Ordering::Relaxed)) {
                let patch = json!({"data": {"count": count.to_string()}}).to_string();
                namespace.kubectl(["patch", "configmap/counter", "--patch", &patch]).read();
            }
        });
        let _stop = Stop(&stopped);
        trouble();
    });
}

/// Waits until some replica has applied a change, and has nothing left to write.
fn is_reconciling(t: &Test, seconds: u32) {
    t.patch("workload/web", json!({"spec": {"minReadySeconds": seconds}}));
    t.until("deployment/web", "follows its Workload", |seen| {
        seen["spec"]["minReadySeconds"] == seconds
    });
    // A request that is under way when the leader is frozen would arrive after its successor's.
    t.condition("workload/web", "Ready", "True");
}

fn signal(pod: &Pod, signal: &str) {
    let status = &operator::namespace().get(&format!("pod/{}", pod.name))["status"];
    let container =
        text(&status["containerStatuses"][0]["containerID"]).trim_start_matches("containerd://");
    cluster::script([
        "exec", &pod.node, "ctr", "-n", "k8s.io", "tasks", "kill", "-s", signal, container,
    ])
    .read();
}

fn kill(pods: &[Pod]) {
    for pod in pods {
        signal(pod, "KILL");
    }
    // A new pod starts sooner than the kubelet's back-off would let these.
    for pod in pods {
        operator::namespace().delete(&format!("pod/{}", pod.name));
    }
}

fn audit_log() -> Vec<Value> {
    cluster::writes_by(operator::namespace().name(), "portwarden")
}

fn assert_only_the_holder_wrote(log: &[Value]) {
    let (mut holder, mut leaders) = (None, 0);
    for event in log {
        let writer = text(&event["user"]["extra"]["authentication.kubernetes.io/pod-name"][0]);
        match text(&event["objectRef"]["resource"]) {
            "leases" if event["responseStatus"]["code"] == 200 => {
                leaders += usize::from(holder.replace(writer) != Some(writer));
            }
            "leases" | "tokenreviews" | "subjectaccessreviews" => {}
            _ => assert_eq!(holder.unwrap_or(writer), writer, "{event:#}"),
        }
    }
    assert!(leaders >= 3, "the Lease went through only {leaders} hands");
}
