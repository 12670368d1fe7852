//! VMCluster, and the versions that programs get.

use serde_json::{Value, json};

use crate::{assert_args, judge, refusals, rendered, resource};

const TEN_NODES: &str = include_str!("../../../../examples/victoriametrics/ten-storage-nodes.yaml");
const VERSION: &str = "VM_VMCLUSTERDEFAULT_VMSTORAGEDEFAULT_VERSION";

#[test]
fn storage_rolls_before_select_in_one_group() {
    let outcome = rendered(TEN_NODES);
    let [storage, select] =
        ["vmstorage-large", "vmselect-large"].map(|name| outcome.object("StatefulSet", name));
    for set in [&storage, &select] {
        assert_eq!(set["metadata"]["labels"]["portwarden.dev/rollout"], "vmcluster-large");
        assert_eq!(set["spec"]["updateStrategy"]["type"], "OnDelete");
    }
    let order =
        |set: &Value| set["metadata"]["annotations"]["portwarden.dev/rollout-order"].clone();
    assert_eq!([order(&storage), order(&select)], [Value::Null, json!("1")]);
    assert_eq!(storage["spec"]["volumeClaimTemplates"][0]["metadata"]["name"], "vmstorage-db");
}

#[test]
fn rolling_update_hands_over_to_kubernetes() {
    let outcome =
        rendered(&resource("VMCluster", "vmstorage: {rollingUpdateStrategy: RollingUpdate}"));
    let set = outcome.object("StatefulSet", "vmstorage-a");
    assert_eq!(set["spec"]["updateStrategy"]["type"], "RollingUpdate");
    assert!(set["metadata"]["labels"]["portwarden.dev/rollout"].is_null());
}

#[test]
fn the_node_lists_follow_a_moved_port_and_skip_nodes_in_maintenance() {
    let storage = "vmstorage: {replicaCount: 2, maintenanceInsertNodeIDs: [0], extraArgs: {vmselectAddr: ':9401'}}";
    let outcome =
        rendered(&resource("VMCluster", &format!("{storage}, vmselect: {{}}, vminsert: {{}}")));
    let selected =
        "-storageNode=vmstorage-a-0.vmstorage-a.ns:9401,vmstorage-a-1.vmstorage-a.ns:9401";
    assert_args(&outcome.container("StatefulSet", "vmselect-a", 0), &[selected]);
    assert_args(
        &outcome.container("Deployment", "vminsert-a", 0),
        &["-storageNode=vmstorage-a-1.vmstorage-a.ns:8400"],
    );
}

#[test]
fn a_budget_that_replication_cannot_cover_is_a_warning() {
    for (budget, warns) in [("2", false), ("3", true), ("29%", false), ("100%", true)] {
        let storage = format!(
            "replicaCount: 10, rollingUpdateStrategyBehavior: {{maxUnavailable: {budget}}}"
        );
        let outcome = rendered(&resource(
            "VMCluster",
            &format!("replicationFactor: 3, vmstorage: {{{storage}}}"),
        ));
        assert_eq!(
            outcome.expansion.notes.iter().any(|(_, note)| note.starts_with("warning")),
            warns,
            "{budget}"
        );
    }
}

#[test]
fn running_pods_keep_their_version_until_the_variables_ask_for_another() {
    let storage = |running: &Value, variables: &[(&str, &str)]| {
        let outcome = judge(&format!("{TEN_NODES}---\n{running}"), crate::OURS, variables);
        outcome
            .expansion
            .rendered
            .into_iter()
            .find(|object| object["kind"] == "StatefulSet")
            .unwrap()
    };
    let image = |set: &Value| set["spec"]["template"]["spec"]["containers"][0]["image"].clone();
    let shared = storage(
        &Value::Null,
        &[("VM_METRICS_VERSION", "v1.1"), ("VM_CONTAINERREGISTRY", "r.example")],
    );
    assert_eq!(image(&shared), "r.example/victoriametrics/vmstorage:v1.1-cluster");

    let mut upstreams = storage(&Value::Null, &[(VERSION, "old")]);
    upstreams["metadata"]["annotations"] = Value::Null;
    let kept = storage(&upstreams, &[(VERSION, "one")]);
    assert_eq!(image(&kept), "victoriametrics/vmstorage:old");
    assert_eq!(storage(&kept, &[(VERSION, "one")]), kept);
    assert_eq!(image(&storage(&kept, &[(VERSION, "two")])), "victoriametrics/vmstorage:two");
}

#[test]
fn a_huge_replica_count_takes_no_memory() {
    let most = i32::MAX;
    let outcome = rendered(&resource("VMCluster", &format!("vmselect: {{replicaCount: {most}}}")));
    assert_eq!(outcome.object("StatefulSet", "vmselect-a")["spec"]["replicas"], most);
    for (kind, spec) in [
        ("VMCluster", format!("vmstorage: {{replicaCount: {most}}}")),
        ("VMAlertmanager", format!("replicaCount: {most}")),
    ] {
        let refusals = refusals(&resource(kind, &spec));
        assert!(refusals[0].contains("replicaCount"), "{refusals:?}");
    }
}

#[test]
fn a_program_behind_a_service_goes_on_serving_while_its_pod_is_dropped() {
    let hook = |outcome: &crate::Outcome, kind, name| {
        outcome.container(kind, name, 0)["lifecycle"]["preStop"].clone()
    };
    let sleep = |seconds: u32| json!({"sleep": {"seconds": seconds}});
    let cluster = rendered(TEN_NODES);
    assert_eq!(hook(&cluster, "Deployment", "vminsert-large"), sleep(15));
    assert_eq!(hook(&cluster, "StatefulSet", "vmstorage-large"), sleep(5));
    for (kind, name) in [("StatefulSet", "vmstorage-large"), ("Deployment", "vminsert-large")] {
        assert_eq!(cluster.object(kind, name)["spec"]["minReadySeconds"], 10);
    }
    // The delay must not take the time that a store needs to save its data.
    let hurried =
        rendered(&resource("VMCluster", "vmstorage: {terminationGracePeriodSeconds: 30}"));
    assert_eq!(hook(&hurried, "StatefulSet", "vmstorage-a"), Value::Null);

    let single = |spec| hook(&rendered(&resource("VMSingle", spec)), "Deployment", "vmsingle-a");
    assert_eq!(single("preStopSleepSeconds: 3"), sleep(3));
    assert_eq!(single("preStopSleepSeconds: 0"), Value::Null);
    assert_eq!(single("terminationGracePeriodSeconds: 15"), Value::Null);
    assert_eq!(
        single("containers: [{name: vmsingle, lifecycle: {preStop: {exec: {command: [drain]}}}}]"),
        json!({"exec": {"command": ["drain"]}})
    );
    let off = [("VM_ENABLE_DEFAULT_PRESTOP_HOOK", "false")];
    let off = judge(&resource("VMSingle", ""), crate::OURS, &off);
    assert_eq!(hook(&off, "Deployment", "vmsingle-a"), Value::Null);
    assert_eq!(refusals(&resource("VMSingle", "preStopSleepSeconds: 30")).len(), 1);
}

#[test]
fn selects_know_each_other_unless_an_autoscaler_counts_them() {
    let select = |more: &str| {
        rendered(&resource(
            "VMCluster",
            &format!("vmselect: {{replicaCount: 2, port: 9000, {more}}}"),
        ))
    };
    let fixed = select("");
    let peers = "-selectNode=vmselect-a-0.vmselect-a.ns:9000,vmselect-a-1.vmselect-a.ns:9000";
    assert_args(&fixed.container("StatefulSet", "vmselect-a", 0), &[peers]);
    // Clients find it through DNS, which must drop a pod that is stopping.
    assert!(fixed.object("Service", "vmselect-a")["spec"]["publishNotReadyAddresses"].is_null());

    let scaled = select("hpa: {maxReplicas: 4, behaviour: {scaleDown: {selectPolicy: Disabled}}}");
    let set = scaled.object("StatefulSet", "vmselect-a");
    assert!(set["spec"]["replicas"].is_null() && !set.to_string().contains("selectNode"));
    assert_eq!(
        scaled.object("HorizontalPodAutoscaler", "vmselect-a")["spec"],
        json!({
            "maxReplicas": 4,
            "behavior": {"scaleDown": {"selectPolicy": "Disabled"}},
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "vmselect-a"},
        })
    );
}

#[test]
fn a_load_balancer_takes_the_names_that_clients_dial_and_the_jobs_stay() {
    let spec = "requestsLoadBalancer: {enabled: true, disableSelectBalancing: true, spec: {port: 9000}}, vmselect: {}, vminsert: {port: 80, extraArgs: {httpListenAddr: ':9480'}}";
    let outcome = rendered(&resource("VMCluster", spec));
    let leads_to = |name| {
        let spec = outcome.object("Service", name)["spec"].take();
        json!([
            spec["selector"]["app.kubernetes.io/name"],
            spec["ports"][0]["port"],
            spec["clusterIP"]
        ])
    };
    assert_eq!(leads_to("vminsert-a"), json!(["vmclusterlb-vmauth-balancer", 80, null]));
    assert_eq!(leads_to("vminsertinternal-a"), json!(["vminsert", 9480, "None"]));
    assert_eq!(leads_to("vmselect-a"), json!(["vmselect", 8481, "None"]));
    let label = outcome.object("VMServiceScrape", "vminsert-a")["spec"]["jobLabel"].take();
    let internal = outcome.object("Service", "vminsertinternal-a");
    assert_eq!(internal["metadata"]["labels"][label.as_str().unwrap()], "vminsert-a");
    assert!(outcome.object("Deployment", "vmclusterlb-a").is_object());
}

#[test]
fn a_license_picks_the_enterprise_build_and_each_node_backs_up_to_its_own_place() {
    let backup =
        "vmBackup: {destination: 's3://b/', port: 9300, restore: {onStart: {enabled: true}}}";
    let spec = format!(
        "clusterVersion: v1.140.0-cluster, license: {{keyRef: {{name: l, key: k}}}}, vmstorage: {{port: 9000, {backup}}}"
    );
    let outcome = rendered(&resource("VMCluster", &spec));
    let [store, manager] =
        [0, 1].map(|index| outcome.container("StatefulSet", "vmstorage-a", index));
    assert_eq!(store["image"], "victoriametrics/vmstorage:v1.140.0-enterprise-cluster");
    let license = "-licenseFile=/etc/vm/credentials/secret/l/k";
    assert_args(&store, &[license]);
    assert_args(
        &manager,
        &[
            license,
            "-dst=s3://b/$(POD_NAME)/",
            "-snapshot.createURL=http://localhost:9000/snapshot/create",
        ],
    );
    assert_eq!(
        (&manager["ports"][0]["containerPort"], &manager["volumeMounts"]),
        (&json!(9300), &store["volumeMounts"])
    );
    let pod = outcome.object("StatefulSet", "vmstorage-a")["spec"]["template"]["spec"].take();
    assert_eq!(pod["initContainers"][0]["args"][0], "restore");
    assert_eq!(refusals(&resource("VMSingle", backup)).len(), 1);
}

#[test]
fn legacy_names_put_the_resources_own_first() {
    let outcome =
        rendered(&resource("VMCluster", "useLegacyNaming: true, vmstorage: {}, vminsert: {}"));
    assert_args(
        &outcome.container("Deployment", "a-vminsert", 0),
        &["-storageNode=a-vmstorage-0.a-vmstorage.ns:8400"],
    );
    let single =
        rendered(&resource("VMSingle", "useLegacyNaming: true, storage: {storageClassName: a}"));
    for kind in ["Deployment", "Service", "ServiceAccount", "PersistentVolumeClaim"] {
        assert!(single.object(kind, "a").is_object(), "{kind}");
    }
}
