//! Deployments, StatefulSets and DaemonSets, as kubectl and Kubernetes' controllers see them.

use portwarden_e2e::cluster::WORKERS;
use portwarden_e2e::{Run, Test, find, text};
use serde_json::json;

use crate::fixtures::{
    document, greeting, http, merge, of, page, ready, wait_for_the_operator, web, web_container,
};

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn every_mode_runs_and_rolls_a_change() {
    let t = Test::start();
    let specs = [
        ("deployment", json!({"mode": "Deployment", "replicas": 2})),
        (
            "statefulset",
            json!({"mode": "StatefulSet", "replicas": 2, "rollout": {"canarySeconds": 0}}),
        ),
        ("daemonset", json!({"mode": "DaemonSet"})),
    ];
    for (kind, spec) in &specs {
        t.apply(&web(kind, spec.clone()));
    }
    for (kind, _) in &specs {
        ready(&t, kind, 2);
        t.patch(&format!("workload/{kind}"), json!({"spec": greeting("new")}));
    }
    for (kind, _) in &specs {
        // Ready at the new generation must mean that the change has arrived.
        assert_eq!(
            ready(&t, kind, 2).iter().map(page).collect::<Vec<_>>(),
            ["new", "new"],
            "{kind}"
        );
        assert_eq!(t.list(kind, &of(kind)).len(), 1, "{kind}");
        let status = &t.get(&format!("workload/{kind}"))["status"];
        assert_eq!(
            (&status["updatedReplicas"], &status["availableReplicas"]),
            (&json!(2), &json!(2)),
            "{kind}"
        );
    }
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_new_mode_takes_over_the_host_port_of_the_old() {
    let t = Test::start();
    let listeners = [http(&format!("0.0.0.0:{}", t.port()))];
    t.apply(&web(
        "web",
        json!({"listeners": listeners, "template": {"spec": {"hostNetwork": true}}}),
    ));
    let old = ready(&t, "web", 1);

    t.patch("workload/web", json!({"spec": {"mode": "DaemonSet"}}));
    t.replaced_pods(&of("web"), WORKERS.len(), &old);
    t.until_gone("deployment/web");
    t.condition("workload/web", "Ready", "True");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn kubectl_scales_waits_and_lists() {
    let t = Test::start();
    let wait =
        || t.kubectl(["wait", "workload/web", "--for=condition=Ready", "--timeout=150s"]).read();
    t.apply(&web("web", json!({})));
    wait();
    let first = t.pods(&of("web")).remove(0);
    assert!(first.ready);

    t.kubectl(["scale", "workload/web", "--replicas=3"]).read();
    wait();
    let pods = t.pods(&of("web"));
    assert!(
        pods.len() == 3 && pods.iter().all(|pod| pod.ready) && pods.contains(&first),
        "{pods:#?}"
    );

    let scale = t
        .kubectl([
            "get",
            "workload/web",
            "--subresource=scale",
            "--output=jsonpath={.status.selector}",
        ])
        .read();
    assert_eq!(t.pods(&scale), pods);
    let row = t.kubectl(["get", "workloads", "--no-headers"]).read();
    assert_eq!(
        row.split_whitespace().take(5).collect::<Vec<_>>(),
        ["web", "Deployment", "True", "3", "3"]
    );

    t.kubectl(["scale", "workload/web", "--replicas=0"]).read();
    ready(&t, "web", 0);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn the_schema_explains_itself_and_catches_typos() {
    let t = Test::start();
    let explained = t.kubectl(["explain", "workload.spec.listeners.addressFrom"]).read();
    assert!(
        explained.contains("configMapKeyRef") && explained.contains("Address source"),
        "{explained}"
    );

    for (spec, word) in [
        (json!({"mode": "Job"}), "spec.mode"),
        (json!({"listeners": [{"name": "http", "adress": ":80"}]}), "adress"),
        (json!({"template": {"spec": {"hostNetwork": "yes"}}}), "hostNetwork"),
    ] {
        let error =
            t.kubectl(["apply", "--filename=-"]).input(&web("web", spec)).try_read().unwrap_err();
        assert!(error.to_string().contains(word), "{error}");
    }
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn status_says_what_a_pod_waits_for() {
    let t = Test::start();
    let greedy = web_container(json!({"resources": {"requests": {"cpu": "9000"}}}));
    t.apply(&web("web", json!({"template": {"spec": {"containers": [greedy]}}})));
    t.until("workload/web", "passes on the scheduler's reason", |seen| {
        let ready = find(&seen["status"]["conditions"], "type", "Ready");
        ready["status"] == "False" && text(&ready["message"]).contains("Insufficient cpu")
    });

    t.apply(&web("web", json!({})));
    ready(&t, "web", 1);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_disruption_budget_stops_an_eviction() {
    let t = Test::start();
    t.apply(&web("web", json!({"replicas": 2, "disruptionBudget": {"minAvailable": 2}})));
    let pod = ready(&t, "web", 2).remove(0).name;
    let evict = || {
        let eviction =
            json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
        let path = format!("/api/v1/namespaces/{}/pods/{pod}/eviction", t.name());
        t.kubectl(["create", "--raw", &path, "--filename=-"])
            .input(&eviction.to_string())
            .try_read()
    };
    t.until("poddisruptionbudget/web", "counts both pods", |seen| {
        seen["status"]["currentHealthy"] == 2
    });
    let error = evict().unwrap_err();
    assert!(error.to_string().contains("disruption budget"), "{error}");

    t.patch("workload/web", json!({"spec": {"disruptionBudget": {"minAvailable": null}}}));
    t.until("poddisruptionbudget/web", "allows one", |seen| {
        seen["status"]["disruptionsAllowed"] == 1
    });
    evict().unwrap();
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn claims_and_their_data_outlive_the_workload() {
    let t = Test::start();
    let (class, storage) = (t.name(), json!({"storage": "1Mi"}));
    let volume = json!({"spec": {
        "storageClassName": class, "capacity": storage, "accessModes": ["ReadWriteOnce"],
        "hostPath": {"path": format!("/mnt/{class}"), "type": "DirectoryOrCreate"},
    }});
    t.apply(&document("v1", "PersistentVolume", class, volume));
    let mut remove_volume = t.kubectl(["delete", "persistentvolume", class, "--wait=false"]);
    t.defer(move || _ = remove_volume.read());

    let mut spec = json!({"mode": "StatefulSet", "volumeClaimTemplates": [{
        "metadata": {"name": "data"},
        "spec": {"storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": {"requests": storage}},
    }]});
    let container =
        web_container(json!({"volumeMounts": [{"name": "data", "mountPath": "/data"}]}));
    let pod =
        json!({"nodeSelector": {"kubernetes.io/hostname": WORKERS[0]}, "containers": [container]});
    merge(&mut spec, json!({"template": {"spec": pod}}));
    let workload = web("db", spec);
    t.apply(&workload);
    ready(&t, "db", 1);
    t.exec("db-0", "web", "echo -n kept >/data/file").unwrap();
    let claim = t.get("persistentvolumeclaim/data-db-0");

    t.delete("workload/db");
    t.until_gone("pod/db-0");
    wait_for_the_operator(&t);
    assert_eq!(t.get("persistentvolumeclaim/data-db-0"), claim);

    t.apply(&workload);
    ready(&t, "db", 1);
    assert_eq!(t.exec("db-0", "web", "cat /data/file").unwrap(), "kept");
}
