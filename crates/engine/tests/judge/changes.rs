//! Which findings are new.

use portwarden_engine::Cluster;

use crate::support::{
    self, brief, container, daemon, holding, host_port, named, node, object, put, rendered,
    service, with_selector, workload,
};

fn brought(cluster: &Cluster, change: &str) -> String {
    brief(&support::brought(cluster, change))
}

#[test]
fn a_new_conflict_is_brought_and_an_old_one_is_not() {
    let cluster = holding(&[&daemon("a", 80), &daemon("b", 80), &daemon("c", 81)]);
    assert_eq!(brought(&cluster, &daemon("a", 80).replace("shop:1", "shop:2")), "");
    assert_eq!(brought(&cluster, &daemon("a", 82)), "");
    assert_eq!(brought(&cluster, &daemon("a", 81)), "error host-port-conflict 81");
    assert_eq!(
        brought(&cluster, &daemon("d", 80)),
        "error host-port-conflict 80\nerror host-port-conflict 80"
    );
    assert_eq!(
        brought(&cluster, &(daemon("d", 90) + &daemon("e", 90))),
        "error host-port-conflict 90"
    );
}

#[test]
fn a_crowded_node_does_not_block_the_same_port_elsewhere() {
    let on = |name, node| {
        let set = workload("StatefulSet", name, "", &host_port(80));
        with_selector(&set, &format!("kubernetes.io/hostname: {node}"))
    };
    let cluster = holding(&[&on("a", "one"), &on("b", "one")]);
    assert_eq!(brought(&cluster, &on("c", "two")), "");
    assert_eq!(brought(&cluster, &on("c", "one")), "error host-port-conflict 80");
}

#[test]
fn what_the_change_removes_is_no_rival() {
    let (mut cluster, old) = (holding(&[&daemon("a", 80)]), [named("DaemonSet", "a")]);
    assert_eq!(cluster.judge(&rendered("b", &daemon("b", 80), &old)).findings, []);
    assert!(!cluster.remove(&old[0]).is_empty());
    assert!(cluster.remove(&old[0]).is_empty());
    assert_eq!(brought(&cluster, &daemon("b", 80)), "");
}

#[test]
fn putting_the_same_facts_touches_nothing() {
    let mut cluster = holding(&[&daemon("a", 80)]);
    assert!(put(&mut cluster, &daemon("a", 80).replace("shop:1", "shop:2")).is_empty());
    assert!(!put(&mut cluster, &daemon("a", 81)).is_empty());
    assert_eq!(cluster.port_holders().count(), 1);
    assert!(!rendered("a", &daemon("a", 80), &[]).claims().is_empty());
    assert!(rendered("a", &daemon("a", 80).replace(", hostPort: 80", ""), &[]).claims().is_empty());
}

#[test]
fn objects_that_refer_to_the_change_are_judged() {
    let pod =
        workload("Deployment", "web", "", &container("ports: [{name: http, containerPort: 80}]"));
    let offered =
        service("web", "type: NodePort, ports: [{port: 80, targetPort: http, nodePort: 30080}]");
    let ingress = object(
        "networking.k8s.io/v1",
        "Ingress",
        "i",
        "spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}",
    );
    let cluster = holding(&[&pod, &offered, &ingress]);
    assert_eq!(brought(&cluster, &offered), "");
    assert_eq!(
        brought(&cluster, &pod.replace("name: http", "name: web")),
        "error service-target-mismatch 80"
    );
    assert_eq!(
        brought(&cluster, &offered.replace("port: 80", "port: 81")),
        "error backend-port-mismatch 80"
    );
    assert_eq!(
        brought(&cluster, &offered.replace("name: web", "name: other")),
        "error node-port-conflict 30080"
    );
}

#[test]
fn nodes_are_followed() {
    let on = |name, label| with_selector(&daemon(name, 80), label);
    let mut cluster =
        holding(&[&on("a", "pool: a"), &node("n1", "pool: a"), &node("n2", "zone: z")]);
    assert_eq!(brought(&cluster, &on("b", "zone: z")), "");
    put(&mut cluster, &node("n2", "zone: z, pool: a"));
    assert_eq!(brought(&cluster, &on("b", "zone: z")), "error host-port-conflict 80");
}

#[test]
fn a_service_that_moves_strands_its_clients() {
    let cart = |port: u16| service("cart", &format!("ports: [{{port: {port}}}]"));
    let client = workload("Deployment", "shop", "", &container("args: ['--cart=cart:80']"));
    assert_eq!(
        brought(&holding(&[&client, &cart(80)]), &cart(81)),
        "warning client-port-mismatch 80"
    );
}
