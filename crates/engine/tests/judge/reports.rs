//! What the node agents' reports add.

use portwarden_check::Settings;
use portwarden_engine::Cluster;

use crate::support::{
    brief, brought, container, facts, holding, named, node, object, put, rendered, workload,
};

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

fn nodes(sockets: &str) -> String {
    node("a", "") + &node("b", "") + &report(sockets)
}

fn on_host(kind: &str, pod: &str, fields: &str) -> String {
    workload(kind, "web", "", &format!("hostNetwork: true, {pod} {}", container(fields)))
}

#[track_caller]
fn expect(documents: &[&str], expected: &str) {
    assert_eq!(brief(&facts(&documents.concat()).findings(&Settings::default())), expected);
}

#[test]
fn a_new_claim_is_refused_with_node_and_socket_until_the_socket_goes() {
    let (mut cluster, daemon) = (holding(&[&nodes(HELD)]), on_host("DaemonSet", "", DECLARES));
    let findings = brought(&cluster, &daemon);
    assert_eq!(brief(&findings), "error host-port-in-use 7000");
    assert_eq!(findings[0].locations[1].label, "0.0.0.0:7000/TCP is bound on b");
    assert!(put(&mut cluster, &report(HELD)).is_empty(), "a heartbeat changes no verdict");
    let refusal = cluster.judge(&rendered("web", &daemon, &[]));
    assert!(put(&mut cluster, &report("")).may_lift(refusal.dependencies()));
    assert_eq!(brought(&cluster, &daemon), []);
}

#[test]
fn it_is_an_error_only_where_a_pod_is_sure_to_meet_the_socket() {
    let (error, warning) = ("error host-port-in-use 7000", "warning host-port-in-use 7000");
    let mapped = container("ports: [{containerPort: 80, hostPort: 7000}]");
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
        (workload("DaemonSet", "web", "", &container(DECLARES)), ""),
    ] {
        assert_eq!(brief(&brought(&holding(&[&nodes(HELD)]), &change)), expected, "{change}");
    }
}

#[test]
fn a_socket_on_another_address_the_agents_own_and_the_kubelets_are_not_reported_as_unknown() {
    let sockets = "{protocol: TCP, address: 192.0.2.2, port: 7000}, \
        {protocol: TCP, address: '::', port: 7100}, {protocol: TCP, address: '::', port: 10250}";
    let cluster = holding(&[&nodes(sockets)]);
    let verdict = |fields| brief(&brought(&cluster, &on_host("DaemonSet", "", fields)));
    assert_eq!(verdict("args: ['--listen-address=127.0.0.1:7000']"), "");
    assert_eq!(verdict("ports: [{containerPort: 7100}]"), "");
    assert_eq!(verdict("ports: [{containerPort: 10250}]"), "error reserved-host-port 10250");
}

#[test]
fn what_runs_there_is_never_blocked_but_what_spreads_there_is() {
    let daemon = on_host("DaemonSet", "", DECLARES);
    let after =
        |running: &str, change: &str| brief(&brought(&holding(&[&nodes(HELD), running]), change));
    assert_eq!(after(&daemon, &daemon.replace("shop:1", "shop:2")), "");
    assert_eq!(after(&on_host("DaemonSet", "", ""), &daemon), "warning host-port-in-use 7000");
    assert_eq!(
        after(&on_host("DaemonSet", ON_A, DECLARES), &daemon),
        "error host-port-in-use 7000"
    );
    assert_eq!(after(&daemon, &daemon.replace("web", "rival")), "error host-port-conflict 7000");
    expect(&[&nodes(HELD), &daemon], "");
}

#[test]
fn a_workload_that_is_deleted_and_made_again_does_not_meet_its_own_socket() {
    let daemon = on_host("DaemonSet", "", DECLARES);
    let mut cluster = holding(&[&nodes(HELD), &daemon]);
    cluster.remove(&named("DaemonSet", "web"));
    assert_eq!(brought(&cluster, &daemon), []);
    put(&mut cluster, &report(HELD));
    let verdict = |cluster: &Cluster, change: &str| brief(&brought(cluster, change));
    assert_eq!(
        verdict(&cluster, &daemon),
        "warning host-port-in-use 7000",
        "its pods may be orphans"
    );
    assert_eq!(verdict(&cluster, &daemon.replace("web", "rival")), "error host-port-in-use 7000");
    put(&mut cluster, &report(""));
    put(&mut cluster, &report(HELD));
    assert_eq!(verdict(&cluster, &daemon), "error host-port-in-use 7000");
}

#[test]
fn a_pod_that_outstays_a_taint_or_a_label_is_not_blocked_by_its_own_socket() {
    let taint = "spec: {taints: [{key: dedicated, effect: NoSchedule}]}";
    let tainted = node("a", "") + &object("v1", "Node", "b", taint) + &report(HELD);
    let tolerant = on_host("DaemonSet", "tolerations: [{operator: Exists}],", DECLARES);
    let daemon = holding(&[&tainted, &on_host("DaemonSet", "", DECLARES)]);
    assert_eq!(brief(&brought(&daemon, &tolerant)), "warning host-port-in-use 7000");

    let pinned =
        holding(&[&nodes(HELD), &on_host("StatefulSet", "nodeSelector: {old: name},", DECLARES)]);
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
        &format!("hostNetwork: true, {}", container(DECLARES)),
    );
    assert_eq!(brief(&brought(&holding(&[&nodes(HELD)]), &both)), "error host-port-in-use 7000");
}

#[test]
fn only_sockets_that_match_no_pod_of_that_node_are_held() {
    let held =
        |pod| facts(&(nodes(HELD) + &on_host("DaemonSet", pod, DECLARES))).held_sockets().len();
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
        expect(&[&nodes(""), &listening(pod, host)], expected);
    }
}
