//! Objects in the shape that upstream's operator gives them. That operator itself is not available to the tests.

use std::process::Command;

use anyhow::ensure;
use portwarden_e2e::{
    Run, Test,
    cluster::{self, WORKERS},
    eventually, items, portwarden, text,
};
use serde_json::{Value, json};

use super::{
    API_VERSION, CLUSTER_TAGS, app, load_cluster_images, provide_volumes, reaches, resource,
};
use crate::{
    fixtures::{merge, wait_for_the_operator},
    rollout::Watcher,
};

/// Writes objects for a resource called `old`, which is paused so that our operator leaves it alone.
struct Upstream<'a> {
    t: &'a Test,
    owner: Value,
    name: String,
    labels: Value,
}

impl<'a> Upstream<'a> {
    fn new(t: &'a Test, kind: &str, program: &str, mut spec: Value) -> Self {
        spec["paused"] = json!(true);
        t.apply(&resource(kind, "old", &spec));
        let object = format!("{}/old", kind.to_lowercase());
        reaches(t, &object, "paused");
        let uid = t.get(&object)["metadata"]["uid"].take();
        let owner = json!({"apiVersion": API_VERSION, "kind": kind, "name": "old", "uid": uid, "controller": true, "blockOwnerDeletion": true});
        let labels = json!({
            "app.kubernetes.io/name": program, "app.kubernetes.io/instance": "old",
            "app.kubernetes.io/component": "monitoring", "managed-by": "vm-operator",
        });
        Self { t, owner, name: format!("{program}-old"), labels }
    }

    fn create(&self, api_version: &str, kind: &str, spec: &Value) {
        let finalizers = ["apps.victoriametrics.com/finalizer"];
        let metadata = json!({"name": self.name, "labels": self.labels, "ownerReferences": [self.owner], "finalizers": finalizers});
        let object =
            json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec});
        self.t
            .kubectl(["create", "--field-manager=app", "--filename=-"])
            .input(&object.to_string())
            .read();
    }

    fn run(&self, kind: &str, mut spec: Value) {
        let template =
            json!({"metadata": {"labels": self.labels}, "spec": {"nodeSelector": one_node()}});
        merge(&mut spec, json!({"selector": {"matchLabels": self.labels}, "template": template}));
        self.create("apps/v1", kind, &spec);
    }
}

fn takeover(t: &Test, options: &[&str]) -> String {
    portwarden(["takeover", "--namespace", t.name()]).args(options).read()
}

/// Each node has its own volumes.
fn one_node() -> Value {
    json!({"kubernetes.io/hostname": WORKERS[0]})
}

fn claim() -> Value {
    json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}})
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_single_store_keeps_its_data_and_version_and_loses_the_old_reloader() {
    let t = Test::start();
    provide_volumes(&t, ["vmsingle-old".to_owned()]);
    let spec = json!({
        "storage": claim(), "nodeSelector": one_node(), "useDefaultResources": false,
        "ingestOnlyMode": false, "configReloaderExtraArgs": {"http.listenAddr": ":8436"},
    });
    let upstream = Upstream::new(&t, "VMSingle", "vmsingle", spec);
    upstream.create("v1", "PersistentVolumeClaim", &claim());
    upstream.create("v1", "Service", &json!({"selector": upstream.labels, "ports": [{"name": "http", "port": 8429, "targetPort": 8429}]}));
    let store = json!({
        "name": "vmsingle", "image": "victoriametrics/victoria-metrics:v1.112.0",
        "args": ["-httpListenAddr=:8429", "-storageDataPath=/victoria-metrics-data"],
        "ports": [{"name": "http", "containerPort": 8429}],
        "readinessProbe": {"httpGet": {"path": "/health", "port": 8429}, "periodSeconds": 1},
        "volumeMounts": [{"name": "data", "mountPath": "/victoria-metrics-data"}],
    });
    let reloader = json!({
        "name": "config-reloader", "image": "local/busybox:1", "args": ["-c", "trap exit TERM; sleep 99999 & wait"],
        "ports": [{"name": "reloader-http", "containerPort": 8435}],
    });
    let pod = json!({"containers": [store, reloader], "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "vmsingle-old"}}]});
    upstream
        .run("Deployment", json!({"strategy": {"type": "Recreate"}, "template": {"spec": pod}}));
    let old = t.ready_pods(&app("vmsingle"), 1);
    let url =
        format!("http://{}:8429/api/v1", text(&t.get("service/vmsingle-old")["spec"]["clusterIP"]));
    let import = "wget -q -O- --post-data 'kept 42' http://127.0.0.1:8429/api/v1/import/prometheus";
    t.exec(&old[0].name, "vmsingle", import).unwrap();
    let has_the_sample = || {
        let export = cluster::http_get(WORKERS[0], &format!("{url}/export?match[]=kept"))?;
        ensure!(export.contains("[42]"), "{export}");
        Ok(())
    };
    eventually("the sample is stored", has_the_sample);

    let preview = takeover(&t, &[]);
    for line in [
        "adopts PersistentVolumeClaim vmsingle-old, Service vmsingle-old, Deployment vmsingle-old",
        "creates ServiceAccount vmsingle-old",
        "Deployment vmsingle-old: restarts 1 pod",
    ] {
        assert!(preview.contains(line), "{preview}");
    }
    let address = t.get("service/vmsingle-old")["spec"]["clusterIP"].take();
    t.patch("vmsingle/old", json!({"spec": {"paused": false}}));
    reaches(&t, "vmsingle/old", "operational");
    t.replaced_pods(&app("vmsingle"), 1, &old);
    eventually("the sample is still there", has_the_sample);
    assert_eq!(t.get("service/vmsingle-old")["spec"]["clusterIP"], address);
    let deployment = t.get("deployment/vmsingle-old");
    let containers = &deployment["spec"]["template"]["spec"]["containers"];
    let ports: Vec<_> = items(containers)
        .iter()
        .flat_map(|container| items(&container["ports"]))
        .map(|port| &port["containerPort"])
        .collect();
    assert_eq!(json!(ports), json!([8429, 8436]));
    assert_eq!(containers[0]["image"], store["image"]);

    t.delete("vmsingle/old");
    t.until_gone("deployment/vmsingle-old");
    let claim = t.get("persistentvolumeclaim/vmsingle-old")["metadata"].take();
    assert!(
        claim["uid"].is_string()
            && claim["ownerReferences"].is_null()
            && claim["deletionTimestamp"].is_null(),
        "{claim:#}"
    );
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn storage_nodes_keep_their_disks_and_version_and_can_be_left_to_kubernetes() {
    let t = Test::start();
    load_cluster_images();
    provide_volumes(&t, (0..2).map(|ordinal| format!("vmstorage-db-vmstorage-old-{ordinal}")));
    let storage = json!({
        "replicaCount": 2, "storageDataPath": "/vm-data", "storage": {"volumeClaimTemplate": {"spec": claim()}},
        "nodeSelector": one_node(), "useDefaultResources": false, "minReadySeconds": 0, "preStopSleepSeconds": 0,
    });
    let upstream = Upstream::new(&t, "VMCluster", "vmstorage", json!({"vmstorage": storage}));
    let image = format!("victoriametrics/vmstorage:{}", CLUSTER_TAGS[1]);
    let container = json!({
        "name": "vmstorage", "image": image, "args": ["-httpListenAddr=:8482", "-storageDataPath=/vm-data"],
        "volumeMounts": [{"name": "vmstorage-db", "mountPath": "/vm-data"}],
    });
    // The policy is not ours and cannot change, so the StatefulSet is recreated around its pods.
    upstream.run("StatefulSet", json!({
        "replicas": 2, "serviceName": "vmstorage-old", "podManagementPolicy": "OrderedReady", "updateStrategy": {"type": "OnDelete"},
        "volumeClaimTemplates": [{"metadata": {"name": "vmstorage-db"}, "spec": claim()}],
        "template": {"spec": {"containers": [container]}},
    }));
    let selector = app("vmstorage");
    let mut pods = t.ready_pods(&selector, 2);
    t.exec("vmstorage-old-1", "vmstorage", "echo -n kept >/vm-data/file").unwrap();

    let by_kubernetes =
        json!({"vmstorage": {"rollingUpdateStrategy": "RollingUpdate", "logLevel": "WARN"}});
    for (change, strategy) in
        [(json!({"paused": false}), "OnDelete"), (by_kubernetes, "RollingUpdate")]
    {
        let watcher = Watcher::of(&t, &selector);
        t.patch("vmcluster/old", json!({"spec": change}));
        reaches(&t, "vmcluster/old", "operational");
        pods = t.replaced_pods(&selector, 2, &pods);
        assert_eq!((watcher.created().len(), watcher.most_down()), (2, 1));
        let set = t.get("statefulset/vmstorage-old")["spec"].take();
        assert_eq!(set["updateStrategy"]["type"], strategy);
        assert_eq!(set["template"]["spec"]["containers"][0]["image"], image);
        assert_eq!(t.exec("vmstorage-old-1", "vmstorage", "cat /vm-data/file").unwrap(), "kept");
    }
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn the_preview_refuses_what_the_operator_would() {
    let t = Test::start();
    let upstream = Upstream::new(&t, "VMSingle", "vmsingle", json!({"useDefaultResources": false}));
    let store = json!({"name": "vmsingle", "image": "local/busybox:1", "volumeMounts": [{"name": "data", "mountPath": "/data"}]});
    let pod = json!({"containers": [store], "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "by-hand"}}]});
    upstream.run("Deployment", json!({"replicas": 0, "template": {"spec": pod}}));
    t.kubectl(["create", "serviceaccount", "vmsingle-old"]).read();

    let output = portwarden(["takeover", "--namespace", t.name()]).output().unwrap();
    let [report, findings] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert_eq!(output.status.code(), Some(1), "{findings}");
    assert!(report.contains("(1 resource refused)"), "{report}");
    for cause in ["claim by-hand of vmsingle-old would no longer be used", "ServiceAccount"] {
        assert!(findings.contains(cause), "{findings}");
    }
    t.patch("vmsingle/old", json!({"spec": {"paused": false}}));
    assert_eq!(t.condition("vmsingle/old", "Accepted", "False")["reason"], "ClaimChanged");
    t.patch("deployment/vmsingle-old", json!({"metadata": {"finalizers": null}}));
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn the_way_back_pins_the_version_and_leaves_the_pods_to_their_own_operator() {
    let t = Test::start();
    load_cluster_images();
    let storage = json!({"useDefaultResources": false, "preStopSleepSeconds": 0});
    t.apply(&resource("VMCluster", "old", &json!({"vmstorage": storage})));
    reaches(&t, "vmcluster/old", "operational");
    let pods = t.ready_pods(&app("vmstorage"), 1);
    // Other tests need the part, so this stands in for an operator without it.
    t.patch("vmcluster/old", json!({"spec": {"paused": true}}));
    reaches(&t, "vmcluster/old", "paused");

    Command::new("sh").args(["-ec", &takeover(&t, &["--back"])]).read();
    assert_eq!(t.get("vmcluster/old")["spec"]["vmstorage"]["image"]["tag"], CLUSTER_TAGS[0]);
    let mut set = t.get("statefulset/vmstorage-old");
    assert!(set["metadata"]["labels"]["portwarden.dev/rollout"].is_null());
    assert!(takeover(&t, &["--back"]).lines().all(|line| line.starts_with('#')));

    // Upstream replaces the template as a whole, and then the pods.
    let container = json!({"name": "vmstorage", "image": format!("victoriametrics/vmstorage:{}", CLUSTER_TAGS[0]), "args": ["-httpListenAddr=:8482"]});
    set["spec"]["template"]["spec"] = json!({"containers": [container]});
    set["metadata"]["resourceVersion"] = Value::Null;
    t.kubectl(["replace", "--field-manager=app", "--filename=-"]).input(&set.to_string()).read();
    t.until("statefulset/vmstorage-old", "has a new revision", |seen| {
        seen["status"]["updateRevision"] != seen["status"]["currentRevision"]
    });
    wait_for_the_operator(&t);
    assert_eq!(t.ready_pods(&app("vmstorage"), 1), pods);
    t.delete("pod/vmstorage-old-0");
    t.replaced_pods(&app("vmstorage"), 1, &pods);
}
