//! What the node agents' reports add.

use portwarden_check::{Index, Settings};
use portwarden_model::{Finding, ObjectRef};

use crate::support::{brief, containers, expect, facts, node, object, workload};

const HELD: &str = "{protocol: TCP, address: 0.0.0.0, port: 7000}";
const DECLARES: &str = "ports: [{containerPort: 7000}]";
const ON_A: &str = "nodeSelector: {kubernetes.io/hostname: a},";
const ON_B: &str = "nodeSelector: {kubernetes.io/hostname: b},";

/// Of node `b`.
fn report(sockets: &str) -> String {
    let interfaces = "[{name: lo, addresses: [127.0.0.1]}, {name: eth0, addresses: [192.0.2.2]}]";
    let fields = format!(
        "spec: {{agentPorts: [7100]}}, status: {{sockets: [{sockets}], interfaces: {interfaces}}}"
    );
    object("portwarden.dev/v1alpha1", "NodeReport", "b", &fields)
}

fn cluster(sockets: &str) -> String {
    node("a", "", "") + &node("b", "", "") + &report(sockets)
}

fn on_host(kind: &str, pod: &str, container: &str) -> String {
    workload(kind, "web", "", &format!("hostNetwork: true, {pod} {}", containers(&[container])))
}

fn index(objects: &[&str]) -> Index {
    let mut index = Index::default();
    index.insert(&facts(&objects.concat()));
    index
}

fn brought(index: &Index, change: &str) -> Vec<Finding> {
    index.brought_by(&facts(change), &[], &Settings::default())
}

#[test]
fn a_new_claim_is_refused_with_node_and_socket_until_the_socket_goes() {
    let (mut index, daemon) = (index(&[&cluster(HELD)]), on_host("DaemonSet", "", DECLARES));
    let findings = brought(&index, &daemon);
    assert_eq!(brief(&findings), "error host-port-in-use 7000");
    assert_eq!(findings[0].locations[1].label, "0.0.0.0:7000/TCP is bound on b");
    assert!(!index.insert(&facts(&report(HELD))), "a heartbeat changes no verdict");
    assert!(index.insert(&facts(&report(""))));
    assert_eq!(brought(&index, &daemon), []);
}

#[test]
fn it_is_an_error_only_where_a_pod_is_sure_to_meet_the_socket() {
    let (error, warning) = ("error host-port-in-use 7000", "warning host-port-in-use 7000");
    let mapped = containers(&["ports: [{containerPort: 80, hostPort: 7000}]"]);
    for (change, expected) in [
        (on_host("StatefulSet", ON_B, DECLARES), error),
        (workload("DaemonSet", "web", "", &mapped), error),
        (on_host("StatefulSet", "", DECLARES), warning),
        (on_host("DaemonSet", ON_A, DECLARES), ""),
        (on_host("DaemonSet", "", "ports: [{containerPort: 7000, protocol: UDP}]"), ""),
        (on_host("DaemonSet", "", "args: ['--listen-address=192.0.2.2:7000']"), warning),
        (
            on_host(
                "DaemonSet",
                "",
                "command: [node_exporter, '--web.listen-address=192.0.2.2:7000']",
            ),
            error,
        ),
        (workload("DaemonSet", "web", "", &containers(&[DECLARES])), ""),
    ] {
        assert_eq!(brief(&brought(&index(&[&cluster(HELD)]), &change)), expected, "{change}");
    }
}

#[test]
fn a_socket_on_another_address_the_agents_own_and_the_kubelets_are_not_reported_as_unknown() {
    let sockets = "{protocol: TCP, address: 192.0.2.2, port: 7000}, \
        {protocol: TCP, address: '::', port: 7100}, {protocol: TCP, address: '::', port: 10250}";
    let index = index(&[&cluster(sockets)]);
    let verdict = |container| brief(&brought(&index, &on_host("DaemonSet", "", container)));
    assert_eq!(verdict("args: ['--listen-address=127.0.0.1:7000']"), "");
    assert_eq!(verdict("ports: [{containerPort: 7100}]"), "");
    assert_eq!(verdict("ports: [{containerPort: 10250}]"), "error reserved-host-port 10250");
}

#[test]
fn what_runs_there_is_never_blocked_but_what_spreads_there_is() {
    let daemon = on_host("DaemonSet", "", DECLARES);
    let after =
        |running: &str, change: &str| brief(&brought(&index(&[&cluster(HELD), running]), change));
    assert_eq!(after(&daemon, &daemon.replace("shop:1", "shop:2")), "");
    assert_eq!(after(&on_host("DaemonSet", "", ""), &daemon), "warning host-port-in-use 7000");
    assert_eq!(
        after(&on_host("DaemonSet", ON_A, DECLARES), &daemon),
        "error host-port-in-use 7000"
    );
    assert_eq!(after(&daemon, &daemon.replace("web", "rival")), "error host-port-conflict 7000");
    expect(&[&cluster(HELD), &daemon], "");
}

#[test]
fn a_workload_that_is_deleted_and_made_again_does_not_meet_its_own_socket() {
    let daemon = on_host("DaemonSet", "", DECLARES);
    let mut index = index(&[&cluster(HELD), &daemon]);
    assert!(index.remove(&ObjectRef::new("DaemonSet", None, "web")));
    assert_eq!(brought(&index, &daemon), []);
    index.insert(&facts(&report(HELD)));
    let verdict = |index: &Index, change: &str| brief(&brought(index, change));
    assert_eq!(
        verdict(&index, &daemon),
        "warning host-port-in-use 7000",
        "its pods may be orphans"
    );
    assert_eq!(verdict(&index, &daemon.replace("web", "rival")), "error host-port-in-use 7000");
    index.insert(&facts(&report("")));
    index.insert(&facts(&report(HELD)));
    assert_eq!(verdict(&index, &daemon), "error host-port-in-use 7000");
}

#[test]
fn a_pod_that_outstays_a_taint_or_a_label_is_not_blocked_by_its_own_socket() {
    let taint = "spec: {taints: [{key: dedicated, effect: NoSchedule}]}";
    let tainted = node("a", "", "") + &object("v1", "Node", "b", taint) + &report(HELD);
    let tolerant = on_host("DaemonSet", "tolerations: [{operator: Exists}],", DECLARES);
    let daemon = index(&[&tainted, &on_host("DaemonSet", "", DECLARES)]);
    assert_eq!(brief(&brought(&daemon, &tolerant)), "warning host-port-in-use 7000");

    let pinned =
        index(&[&cluster(HELD), &on_host("StatefulSet", "nodeSelector: {old: name},", DECLARES)]);
    assert_eq!(
        brief(&brought(&pinned, &on_host("StatefulSet", ON_B, DECLARES))),
        "warning host-port-in-use 7000"
    );
}

#[test]
fn replicas_that_need_every_node_need_the_held_one() {
    let both = workload(
        "StatefulSet",
        "web",
        "replicas: 2,",
        &format!("hostNetwork: true, {}", containers(&[DECLARES])),
    );
    assert_eq!(brief(&brought(&index(&[&cluster(HELD)]), &both)), "error host-port-in-use 7000");
}

#[test]
fn only_sockets_that_match_no_pod_of_that_node_are_held() {
    let held =
        |pod| facts(&(cluster(HELD) + &on_host("DaemonSet", pod, DECLARES))).held_sockets().len();
    assert_eq!([held(ON_A), held(ON_B)], [1, 0]);
}

#[test]
fn a_listener_on_an_address_that_a_node_lacks_is_reported() {
    let listening =
        |pod, host| on_host("DaemonSet", pod, &format!("args: ['--listen-address={host}:7000']"));
    for (pod, host, expected) in [
        ("", "192.0.2.1", "warning invalid-listen-address 7000"),
        ("", "[::1]", "warning invalid-listen-address 7000"),
        (ON_A, "192.0.2.1", ""),
        ("", "192.0.2.2", ""),
        ("", "127.0.0.53", ""),
    ] {
        expect(&[&cluster(""), &listening(pod, host)], expected);
    }
}
