//! Ports that running pods and admitted resources hold.

use portwarden_engine::{Claims, Cluster, Config};

use crate::support::{
    brief, brought, daemon, holding, host_port, named, node, object, put, rendered, service,
    values, with_selector, workload,
};

const CONFLICT: &str = "error host-port-conflict 80";

fn set(name: &str, port: u16) -> String {
    workload("StatefulSet", name, "", &host_port(port))
}

/// The first pod of a StatefulSet, with more `metadata`.
fn pod(set: &str, port: u16, metadata: &str) -> String {
    let labels =
        format!("controller-revision-hash: a, statefulset.kubernetes.io/pod-name: {set}-0");
    object("v1", "Pod", &format!("{set}-0"), &format!("spec: {{nodeName: a, {}}}", host_port(port)))
        .replace("metadata: {", &format!("metadata: {{labels: {{{labels}}}, {metadata}"))
}

fn owned_by(kind: &str, name: &str) -> String {
    format!("ownerReferences: [{{kind: {kind}, name: {name}, controller: true}}], ")
}

fn hold(cluster: &mut Cluster, resource: &str, yaml: &str) -> bool {
    !cluster.hold(&named("Workload", resource), rendered(resource, yaml, &[]).claims()).is_empty()
}

fn parties(cluster: &Cluster, resource: &str, yaml: &str) -> Vec<String> {
    let verdict = cluster.judge(&rendered(resource, yaml, &[]));
    let locations = verdict.blocking().flat_map(|finding| &finding.locations);
    locations.map(|location| location.object.to_string()).collect()
}

#[test]
fn an_old_pod_holds_its_port_until_it_terminates() {
    let owner = owned_by("StatefulSet", "db");
    let mut cluster = holding(&[&node("a", ""), &set("db", 81), &pod("db", 80, &owner)]);
    assert_eq!(parties(&cluster, "new", &daemon("new", 80)), ["Workload/ns/new", "Pod/ns/db-0"]);
    assert_eq!(brought(&cluster, &set("db", 80)), []);

    let refusal = cluster.judge(&rendered("new", &daemon("new", 80), &[]));
    let terminating = pod("db", 80, &format!("{owner}deletionTimestamp: now, "));
    assert!(put(&mut cluster, &terminating).may_lift(refusal.dependencies()));
    assert_eq!(brought(&cluster, &daemon("new", 80)), []);
}

#[test]
fn a_pod_ends_with_its_controller_unless_it_is_orphaned() {
    let owned = pod("db", 80, &owned_by("StatefulSet", "db"));
    let mut cluster = holding(&[&node("a", ""), &set("db", 81), &owned]);
    let refusal = cluster.judge(&rendered("new", &daemon("new", 80), &[]));
    assert!(cluster.remove(&named("StatefulSet", "db")).may_lift(refusal.dependencies()));
    assert_eq!(brought(&cluster, &daemon("new", 80)), []);
    put(&mut cluster, &pod("db", 80, ""));
    assert_eq!(brief(&brought(&cluster, &daemon("new", 80))), CONFLICT);
}

#[test]
fn a_replica_set_that_outlives_its_deployment_keeps_its_ports() {
    let labels = "metadata: {labels: {pod-template-hash: a}, ";
    let pod = object("v1", "Pod", "web-a-x", &format!("spec: {{nodeName: a, {}}}", host_port(80)))
        .replace("metadata: {", &format!("{labels}{}", owned_by("ReplicaSet", "web-a")));
    let deployment = workload("Deployment", "web", "strategy: {type: Recreate},", &host_port(80));
    let mut cluster = holding(&[&node("a", ""), &deployment, &pod]);
    cluster.remove(&named("Deployment", "web"));
    let rival = daemon("new", 80);
    assert_eq!(parties(&cluster, "new", &rival), ["Workload/ns/new", "Pod/ns/web-a-x"]);
    assert_eq!(brought(&cluster, &deployment), []);

    // Where the ReplicaSet is known, it stands for its pods.
    put(&mut cluster, &workload("ReplicaSet", "web-a", "", &host_port(80)));
    assert_eq!(parties(&cluster, "new", &rival), ["Workload/ns/new", "ReplicaSet/ns/web-a"]);
    assert!(cluster.conflicts_of(&named("ReplicaSet", "web-a")).is_empty());
}

#[test]
fn many_old_pods_of_one_workload_are_one_conflict() {
    let first = pod("db", 80, &owned_by("StatefulSet", "db"));
    let second = first.replace("db-0", "db-1").replace("nodeName: a", "nodeName: b");
    let cluster = holding(&[&node("a", ""), &node("b", ""), &set("db", 81), &first, &second]);
    assert_eq!(brief(&brought(&cluster, &daemon("new", 80))), CONFLICT);
}

#[test]
fn a_controller_that_is_created_around_its_own_pods_brings_none_of_their_conflicts() {
    let (rival, orphan) = (node("a", "") + &daemon("rival", 80), pod("db", 80, ""));
    for orphan in [&orphan, &orphan.replace("nodeName: a,", "")] {
        assert_eq!(parties(&holding(&[&rival, orphan]), "db", &set("db", 80)), [""; 0]);
    }
    assert_eq!(parties(&holding(&[&rival]), "db", &set("db", 80)).len(), 2);
    assert_eq!(parties(&holding(&[&rival, &pod("db", 81, "")]), "db", &set("db", 80)).len(), 2);

    let of_daemon = orphan.replace("statefulset.kubernetes.io/pod-name", "other");
    let of_daemon = of_daemon.replace("metadata: {", "metadata: {generateName: agent-, ");
    let cluster = holding(&[&node("a", ""), &of_daemon]);
    assert_eq!(brought(&cluster, &daemon("agent", 80)), []);
    assert_eq!(brief(&brought(&cluster, &daemon("other", 80))), CONFLICT);
}

#[test]
fn an_admitted_resource_holds_ports_that_no_object_has_yet() {
    let node_port = |name| service(name, "type: NodePort, ports: [{port: 80, nodePort: 30080}]");
    let (mut cluster, objects) = (holding(&[&set("db", 81)]), set("db", 80) + &node_port("db"));
    assert!(hold(&mut cluster, "db", &objects));
    let recorded = Claims::of(&values(&objects), &Config::default());
    assert!(cluster.hold(&named("Workload", "db"), recorded).is_empty());
    for rival in [daemon("new", 80), node_port("new")] {
        assert_eq!(parties(&cluster, "new", &rival), ["Workload/ns/new", "Workload/ns/db"]);
        assert_eq!(parties(&cluster, "db", &rival), [""; 0]);
    }

    let refusal = cluster.judge(&rendered("new", &daemon("new", 80), &[]));
    assert!(cluster.release_all().may_lift(refusal.dependencies()));
    assert_eq!(brought(&cluster, &daemon("new", 80)), []);
}

#[test]
fn an_update_of_a_resource_that_holds_ports_is_judged() {
    let mut cluster = holding(&[&daemon("other", 81)]);
    hold(&mut cluster, "db", &daemon("db", 80));
    let on_port = |port| {
        let pod = "{hostNetwork: true, containers: [{name: db, image: db}]}";
        let spec = format!(
            "spec: {{mode: DaemonSet, listeners: [{{name: db, address: ':{port}'}}], template: {{spec: {pod}}}}}"
        );
        let resource = values(&object("portwarden.dev/v1alpha1", "Workload", "db", &spec));
        brief(cluster.judge(&cluster.change_to(&resource[0], None)).blocking())
    };
    assert_eq!([on_port(80), on_port(81)], ["", "error host-port-conflict 81"]);
}

#[test]
fn a_claim_repeats_nothing_that_its_controller_says() {
    let live = with_selector(&set("db", 80), "zone: z");
    let admitted = set("db", 80).replace("spec: { ", "spec: {replicas: 2, ");
    let mut cluster = holding(&[&node("a", "zone: z"), &node("b", ""), &node("c", ""), &live]);
    hold(&mut cluster, "db", &admitted);
    assert_eq!(brief(&brought(&cluster, &daemon("new", 80))), CONFLICT);
    assert_eq!(brought(&cluster, &set("third", 80)), [], "three pods fit on three nodes");
    assert!(cluster.conflicts_of(&named("StatefulSet", "db")).is_empty());
}

#[test]
fn a_resource_may_hand_a_port_from_one_of_its_objects_to_another() {
    let old_pod = pod("db", 80, &owned_by("StatefulSet", "db"));
    let cluster = holding(&[&node("a", ""), &set("db", 81), &old_pod]);
    assert_eq!(parties(&cluster, "all", &(set("db", 81) + &daemon("proxy", 80))), [""; 0]);
    assert!(!parties(&cluster, "all", &(set("db", 80) + &daemon("proxy", 80))).is_empty());
}
