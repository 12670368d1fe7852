//! Where the operator and the webhook differ, and what lifts a refusal.

use portwarden_engine::Cluster;
use portwarden_model::ObjectRef;

use crate::support::{
    brief, brought, container, daemon, holding, named, node, object, put, rendered, service,
    values, with_selector, workload,
};

fn web(fields: &str) -> String {
    workload("Deployment", "web", "", &container(fields))
}

/// What the webhook would deny, and what it would only warn of.
fn admitting(cluster: &Cluster, yaml: &str, old: Option<&str>) -> [String; 2] {
    let old = old.map(|old| values(old).remove(0));
    let verdict = cluster.judge(&cluster.change_to(&values(yaml)[0], old));
    [brief(verdict.blocking()), brief(verdict.warnings())]
}

#[test]
fn a_request_is_blocked_only_for_what_no_later_request_could_fix() {
    let offer = service("web", "ports: [{port: 80, targetPort: http}]");
    let cluster = holding(&[&offer, &daemon("a", 80)]);
    let (unnamed, mismatch) =
        (web("ports: [{containerPort: 80}]"), "error service-target-mismatch 80");
    assert_eq!(admitting(&cluster, &unnamed, None), ["", mismatch]);
    assert_eq!(brief(cluster.judge(&rendered("web", &unnamed, &[])).blocking()), mismatch);
    assert_eq!(admitting(&cluster, &daemon("b", 80), None), ["error host-port-conflict 80", ""]);
    let outside = service("low", "type: NodePort, ports: [{port: 80, nodePort: 443}]");
    assert_eq!(admitting(&cluster, &outside, None), ["", "error node-port-range 443"]);
}

#[test]
fn an_update_is_blamed_only_for_what_goes_beyond_the_stored_object() {
    let both =
        |name| daemon(name, 80).replace("ports: [", "ports: [{containerPort: 1, hostPort: 443}, ");
    let (cluster, stored) = (holding(&[&both("a"), &daemon("c", 81)]), both("b"));
    assert_eq!(admitting(&cluster, &daemon("b", 80), Some(&stored)), ["", ""]);
    assert_eq!(
        admitting(&cluster, &daemon("b", 81), Some(&stored))[0],
        "error host-port-conflict 81"
    );
}

#[test]
fn a_bad_config_is_refused_when_pods_are_about_to_read_it() {
    let config = object("v1", "ConfigMap", "config", "data: {at: ':99999'}");
    let reader = |hash: &str| {
        let variable = "env: [{name: AT, valueFrom: {configMapKeyRef: {name: config, key: at}}}]";
        web(&format!("command: [node_exporter, '--web.listen-address=$(AT)'], {variable}")).replace(
            "labels:",
            &format!("annotations: {{portwarden.dev/inputs-hash: {hash}}}, labels:"),
        )
    };
    let cluster = holding(&[&reader("old"), &config]);
    let blocking =
        |hash| brief(cluster.judge(&rendered("web", &(reader(hash) + &config), &[])).blocking());
    assert_eq!([blocking("old"), blocking("new")], ["", "error invalid-listen-address 99999"]);
}

#[test]
fn node_ports_can_be_judged_alone() {
    let node_port = |name| service(name, "type: NodePort, ports: [{port: 80, nodePort: 30080}]");
    let cluster = holding(&[&daemon("a", 80), &node_port("a")]);
    let change = rendered("b", &(daemon("b", 80) + &node_port("b")), &[]).node_ports_only();
    assert_eq!(brief(cluster.judge(&change).blocking()), "error node-port-conflict 30080");
}

#[test]
fn a_refused_claim_is_woken_by_what_lifts_it_and_not_by_the_rest() {
    let holder = with_selector(&daemon("a", 80), "pool: a");
    let ignoring = holder.replacen(
        "metadata: {",
        "metadata: {annotations: {ignore.portwarden.dev/host-port-conflict: known}, ",
        1,
    );
    let change = rendered("b", &with_selector(&daemon("b", 80), "zone: z"), &[]);
    for (update, lifts) in [
        (holder.replace("hostPort: 80", "hostPort: 81"), true),
        (node("one", "zone: z"), true),
        (ignoring, true),
        (holder.replace("shop:1", "shop:2"), false),
        (daemon("c", 81), false),
        (service("other", "ports: [{port: 80}]"), false),
    ] {
        let nodes = node("one", "pool: a, zone: z") + &node("m", "pool: a");
        let mut cluster = holding(&[&nodes, &holder]);
        let refusal = cluster.judge(&change);
        let wakes = put(&mut cluster, &update).may_lift(refusal.dependencies());
        let passes = cluster.judge(&change).blocking().next().is_none();
        assert_eq!((wakes, passes), (lifts, lifts), "{update}");
    }
}

#[test]
fn a_refused_mismatch_is_woken_by_its_service() {
    let mut cluster = holding(&[&service("web", "ports: [{port: 80, targetPort: http}]")]);
    let refusal = cluster.judge(&rendered("web", &web("ports: [{containerPort: 80}]"), &[]));
    let elsewhere =
        service("web", "ports: [{port: 80}]").replace("namespace: ns", "namespace: other");
    assert!(!put(&mut cluster, &elsewhere).may_lift(refusal.dependencies()));
    assert!(
        put(&mut cluster, &service("web", "ports: [{port: 80}]")).may_lift(refusal.dependencies())
    );
}

#[test]
fn a_service_holds_back_a_repair_whenever_it_arrives() {
    let mut cluster = Cluster::default();
    cluster.set_repairing("ns", true);
    let fields = "command: [node_exporter, '--web.listen-address=:9200'], ports: [{name: metrics, containerPort: 9100}]";
    put(
        &mut cluster,
        &workload("DaemonSet", "web", "", &format!("hostNetwork: true, {}", container(fields))),
    );
    let conflicts = |cluster: &Cluster| !brought(cluster, &daemon("rival", 9100)).is_empty();
    assert!(!conflicts(&cluster));
    put(&mut cluster, &service("web", "ports: [{port: 80, targetPort: 9100}]"));
    assert!(conflicts(&cluster));
    cluster.remove(&named("Service", "web"));
    assert!(!conflicts(&cluster));
}

#[test]
fn a_node_touches_only_the_holders_that_it_leaves_or_joins() {
    let on = |pool| with_selector(&daemon(pool, 80), &format!("pool: {pool}"));
    let mut cluster = holding(&[&node("one", "pool: a"), &on("a"), &on("b"), &on("c")]);
    let names = |touched: portwarden_engine::Touched| -> Vec<_> {
        touched.objects().map(|object| object.name.clone()).collect()
    };
    assert!(put(&mut cluster, &node("one", "pool: a")).is_empty());
    assert_eq!(names(put(&mut cluster, &node("one", "pool: b"))), ["a", "b", "one"]);
    assert_eq!(names(cluster.remove(&ObjectRef::new("Node", None, "one"))), ["b", "one"]);
}
