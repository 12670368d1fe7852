//! Changes that a StatefulSet cannot take in place.

use anyhow::ensure;
use portwarden_e2e::{Run, Test, cluster::WORKERS, eventually, operator, portwarden};
use serde_json::{Value, json};

use crate::fixtures::{
    document, host_agent, http, http_with, of, ready, refused, web, web_container,
};

/// A class that allows growth, with four volumes. Nothing here can grow a disk, so only the claims' requests change.
fn provide_storage(t: &Test) {
    let class =
        json!({"provisioner": "kubernetes.io/no-provisioner", "allowVolumeExpansion": true});
    let mut objects = document("storage.k8s.io/v1", "StorageClass", t.name(), class);
    for index in 0..4 {
        let name = format!("{}-{index}", t.name());
        let path = json!({"path": format!("/mnt/{name}"), "type": "DirectoryOrCreate"});
        let spec = json!({"storageClassName": t.name(), "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": path});
        objects += &document("v1", "PersistentVolume", &name, json!({"spec": spec}));
    }
    t.apply(&objects);
    let mut remove = t.kubectl(["delete", "--wait=false", "--filename=-"]);
    t.defer(move || _ = remove.input(&objects).read());
}

/// Two replicas with these claims, each mounted under its name.
fn db(t: &Test, claims: &[(&str, &str)], policy: &str) -> String {
    let claim = |(name, size): &(&str, &str)| {
        let spec = json!({"storageClassName": t.name(), "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
        json!({"metadata": {"name": name}, "spec": spec})
    };
    let mounts: Value = claims
        .iter()
        .map(|(name, _)| json!({"name": name, "mountPath": format!("/{name}")}))
        .collect();
    let pod = json!({"nodeSelector": {"kubernetes.io/hostname": WORKERS[0]}, "containers": [web_container(json!({"volumeMounts": mounts}))]});
    let spec = json!({
        "mode": "StatefulSet", "replicas": 2, "podManagementPolicy": policy, "rollout": {"canarySeconds": 0},
        "volumeClaimTemplates": claims.iter().map(claim).collect::<Value>(), "template": {"spec": pod},
    });
    web("db", spec)
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn claims_grow_with_no_restart_and_a_new_claim_rolls_the_pods() {
    let t = Test::start();
    provide_storage(&t);
    t.apply(&db(&t, &[("data", "1Mi")], "Parallel"));
    let pods = ready(&t, "db", 2);
    t.exec("db-1", "web", "echo -n kept >/data/file").unwrap();

    t.apply(&db(&t, &[("data", "2Mi")], "Parallel"));
    let storage = |claim: &Value| claim["spec"]["resources"]["requests"]["storage"].clone();
    t.until("statefulset/db", "has the new size", |set| {
        storage(&set["spec"]["volumeClaimTemplates"][0]) == "2Mi"
    });
    assert_eq!(
        t.list("persistentvolumeclaims", &of("db")).iter().map(storage).collect::<Vec<_>>(),
        ["2Mi", "2Mi"]
    );
    assert_eq!(ready(&t, "db", 2), pods);

    t.apply(&db(&t, &[("data", "1Mi")], "Parallel"));
    refused(&t, "db", &["cannot shrink"]);

    t.apply(&db(&t, &[("data", "2Mi"), ("logs", "1Mi")], "Parallel"));
    t.replaced_pods(&of("db"), 2, &pods);
    ready(&t, "db", 2);
    assert_eq!(t.exec("db-1", "web", "touch /logs/new && cat /data/file").unwrap(), "kept");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_recreation_survives_a_restart_of_the_operator() {
    let t = Test::start_alone();
    provide_storage(&t);
    let others = ["deleted", "changed"];
    let all = |policy| {
        let other = |name| web(name, json!({"mode": "StatefulSet", "podManagementPolicy": policy}));
        db(&t, &[("data", "1Mi")], policy) + &others.map(other).concat()
    };
    let sets = ["statefulset/db", "statefulset/deleted", "statefulset/changed"];
    t.apply(&all("Parallel"));
    let (pods, claims) = (ready(&t, "db", 2), t.list("persistentvolumeclaims", &of("db")));
    for name in others {
        ready(&t, name, 1);
    }
    let labels =
        json!({"portwarden.dev/workload": "deleted", "statefulset.kubernetes.io/pod-name": "copy"});
    let spec = json!({"schedulingGates": [{"name": "example.test/never"}], "containers": [{"name": "a", "image": "local/busybox:1"}]});
    t.apply(&document("v1", "Pod", "copy", json!({"metadata": {"labels": labels}, "spec": spec})));

    // Without its garbage collector the old StatefulSet lingers, which holds the recreation halfway.
    t.pause_controllers();
    t.apply(&all("OrderedReady"));
    for set in sets {
        t.until(set, "is being deleted", |set| !set["metadata"]["deletionTimestamp"].is_null());
    }
    t.condition("workload/db", "Accepted", "True");
    t.defer(|| _ = operator::start());
    operator::namespace().patch("deployment/portwarden", json!({"spec": {"replicas": 0}}));
    operator::namespace().kubectl(["delete", "pods", "--all"]).read();
    t.resume_controllers();
    for set in sets {
        t.until_gone(set);
    }
    // These two will have no StatefulSet to adopt their pods.
    t.delete("workload/deleted");
    t.until_gone("pod/deleted-0");
    t.apply(&web("changed", json!({"mode": "Deployment"})));
    // With no StatefulSet to compare it to, this is refused by the record, which then brings the set back.
    t.apply(&db(&t, &[("renamed", "1Mi")], "OrderedReady"));

    operator::start();
    refused(&t, "db", &["claim data of db"]);
    t.until("statefulset/db", "is back", |set| {
        set["spec"]["podManagementPolicy"] == "OrderedReady"
    });
    t.apply(&db(&t, &[("data", "1Mi")], "OrderedReady"));
    assert_eq!(ready(&t, "db", 2), pods);
    assert_eq!(t.list("persistentvolumeclaims", &of("db")), claims);
    t.until("pod/db-0", "has the StatefulSet as its only owner", |pod| {
        let owners = pod["metadata"]["ownerReferences"].as_array();
        owners.is_some_and(|owners| matches!(&owners[..], [only] if only["kind"] == "StatefulSet"))
    });
    t.until_gone("pod/changed-0");
    assert_eq!(t.get("pod/copy")["metadata"]["ownerReferences"], Value::Null);
    ready(&t, "changed", 1);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_host_port_stays_with_a_set_that_is_recreated_though_no_pod_holds_it() {
    let t = Test::start_alone();
    let listeners = [http_with(json!({"hostPort": t.port()}))];
    let holder = |policy| {
        web(
            "db",
            json!({"mode": "StatefulSet", "podManagementPolicy": policy, "listeners": listeners}),
        )
    };
    // It is the older one, so as a new claim it would win.
    t.apply(&web("a-rival", json!({"replicas": 0})));
    t.apply(&holder("Parallel"));
    ready(&t, "db", 1);
    t.apply(&web("a-rival", json!({"mode": "DaemonSet", "listeners": listeners})));
    refused(&t, "a-rival", &["db"]);

    // The state left by an operator that dies between an eviction and a recreation.
    t.defer(|| _ = operator::start());
    operator::namespace().patch("deployment/portwarden", json!({"spec": {"replicas": 0}}));
    operator::namespace().kubectl(["delete", "pods", "--all"]).read();
    t.apply(&holder("OrderedReady"));
    t.kubectl(["delete", "statefulset/db", "--cascade=foreground"]).read();

    operator::start();
    ready(&t, "db", 1);
    refused(&t, "a-rival", &["db"]);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_recreation_keeps_its_host_port_and_waits_out_a_pause() {
    let t = Test::start();
    let port = t.port();
    let holder = |policy| {
        let listeners = [http(&format!("0.0.0.0:{port}"))];
        web(
            "db",
            json!({"mode": "StatefulSet", "podManagementPolicy": policy, "listeners": listeners, "template": {"spec": {"hostNetwork": true}}}),
        )
    };
    t.apply(&holder("Parallel"));
    let pods = ready(&t, "db", 1);
    t.apply(&host_agent("loser", port));
    refused(&t, "loser", &["db"]);
    // A conflict that somebody else brings.
    let pod = json!({"hostNetwork": true, "schedulingGates": [{"name": "example.test/never"}],
        "containers": [{"name": "a", "image": "local/busybox:1", "ports": [{"containerPort": port}]}]});
    let labels = json!({"app": "foreign"});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    t.apply(&document("apps/v1", "DaemonSet", "foreign", json!({"spec": spec})));

    let rollout = |verb| portwarden(["rollout", verb, "db", "--namespace", t.name()]).read();
    rollout("pause");
    t.apply(&holder("OrderedReady"));
    refused(&t, "db", &["pause"]);
    rollout("resume");
    t.until("statefulset/db", "is back", |set| {
        set["spec"]["podManagementPolicy"] == "OrderedReady"
    });
    assert_eq!(ready(&t, "db", 1), pods);

    t.delete("daemonset/foreign");
    t.apply(&holder("Parallel"));
    t.until("statefulset/db", "is back", |set| set["spec"]["podManagementPolicy"] == "Parallel");
    assert_eq!(ready(&t, "db", 1), pods);
    assert!(t.get("daemonset/loser").is_null());
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn recreating_does_not_bypass_an_admission_policy() {
    let t = Test::start();
    let sets = json!({"apiGroups": ["apps"], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["statefulsets"]});
    let here = json!({"matchLabels": {"kubernetes.io/metadata.name": t.name()}});
    let policy = json!({"matchConstraints": {"resourceRules": [sets], "namespaceSelector": here},
        "validations": [{"expression": "object.spec.minReadySeconds != 7", "message": "not seven"}]});
    let binding = json!({"policyName": t.name(), "validationActions": ["Deny"]});
    let group = "admissionregistration.k8s.io/v1";
    let objects = document(group, "ValidatingAdmissionPolicy", t.name(), json!({"spec": policy}))
        + &document(group, "ValidatingAdmissionPolicyBinding", t.name(), json!({"spec": binding}));
    t.apply(&web("db", json!({"mode": "StatefulSet", "replicas": 0, "minReadySeconds": 1})));
    ready(&t, "db", 0);
    t.apply(&objects);
    let mut remove = t.kubectl(["delete", "--filename=-"]);
    t.defer(move || _ = remove.input(&objects).read());
    let seven = json!({"spec": {"minReadySeconds": 7}});
    eventually("the policy is in force", || {
        let patch = ["patch", "statefulset/db", "--dry-run=server", "--patch", &seven.to_string()];
        ensure!(t.kubectl(patch).try_read().is_err());
        Ok(())
    });

    let uid = t.get("statefulset/db")["metadata"]["uid"].clone();
    t.patch("workload/db", seven);
    refused(&t, "db", &["not seven"]);
    assert_eq!(t.get("statefulset/db")["metadata"]["uid"], uid);
}
