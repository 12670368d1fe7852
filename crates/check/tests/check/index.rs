//! What a change brings.

use portwarden_check::{Index, Settings};
use portwarden_model::ObjectRef;

use crate::support::{brief, containers, deployment, facts, node, object, service, workload};

fn daemon(name: &str, port: u16) -> String {
    workload(
        "DaemonSet",
        name,
        "",
        &containers(&[&format!("ports: [{{containerPort: 80, hostPort: {port}}}]")]),
    )
}

fn index(objects: &[&str]) -> Index {
    let mut index = Index::default();
    for object in objects {
        assert!(index.insert(&facts(object)));
    }
    index
}

fn brought(index: &Index, change: &str) -> String {
    brief(&index.brought_by(&facts(change), &[], &Settings::default()))
}

#[test]
fn a_new_conflict_is_brought_and_an_old_one_is_not() {
    let index = index(&[&daemon("a", 80), &daemon("b", 80), &daemon("c", 81)]);
    assert_eq!(brought(&index, &daemon("a", 80).replace("shop:1", "shop:2")), "");
    assert_eq!(brought(&index, &daemon("a", 82)), "");
    assert_eq!(brought(&index, &daemon("a", 81)), "error host-port-conflict 81");
    assert_eq!(
        brought(&index, &daemon("d", 80)),
        "error host-port-conflict 80\nerror host-port-conflict 80"
    );
    assert_eq!(
        brought(&index, &(daemon("d", 90) + &daemon("e", 90))),
        "error host-port-conflict 90"
    );
}

#[test]
fn what_the_change_removes_is_no_rival() {
    let (mut index, old) = (index(&[&daemon("a", 80)]), ObjectRef::new("DaemonSet", None, "a"));
    assert_eq!(
        index.brought_by(
            &facts(&daemon("b", 80)),
            std::slice::from_ref(&old),
            &Settings::default()
        ),
        []
    );
    assert!(index.remove(&old));
    assert!(!index.remove(&old));
    assert_eq!(brought(&index, &daemon("b", 80)), "");
}

#[test]
fn inserting_the_same_facts_changes_nothing() {
    let mut index = index(&[&daemon("a", 80)]);
    assert!(!index.insert(&facts(&daemon("a", 80).replace("shop:1", "shop:2"))));
    assert!(index.insert(&facts(&daemon("a", 81))));
    assert_eq!(index.objects().count(), 1);
    assert!(facts(&daemon("a", 80)).claims_shared_ports());
    assert!(!facts(&deployment(&["ports: [{containerPort: 80}]"])).claims_shared_ports());
}

#[test]
fn those_who_refer_to_the_change_are_judged() {
    let pod = deployment(&["ports: [{name: http, containerPort: 80}]"]);
    let offered =
        service("web", "type: NodePort, ports: [{port: 80, targetPort: http, nodePort: 30080}]");
    let ingress = object(
        "networking.k8s.io/v1",
        "Ingress",
        "i",
        "spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}",
    );
    let index = index(&[&pod, &offered, &ingress]);
    assert_eq!(brought(&index, &offered), "");
    assert_eq!(
        brought(&index, &pod.replace("name: http", "name: web")),
        "error service-target-mismatch 80"
    );
    assert_eq!(
        brought(&index, &offered.replace("port: 80", "port: 81")),
        "error backend-port-mismatch 80"
    );
    assert_eq!(
        brought(&index, &offered.replace("name: web", "name: other")),
        "error node-port-conflict 30080"
    );
}

#[test]
fn nodes_are_followed() {
    let on = |name: &str, label: &str| {
        daemon(name, 80).replace("containers:", &format!("nodeSelector: {{{label}}}, containers:"))
    };
    let mut index =
        index(&[&on("a", "pool: a"), &node("n1", "pool: a", ""), &node("n2", "zone: z", "")]);
    assert_eq!(brought(&index, &on("b", "zone: z")), "");
    assert!(index.insert(&facts(&node("n2", "zone: z, pool: a", ""))));
    assert_eq!(brought(&index, &on("b", "zone: z")), "error host-port-conflict 80");
}

#[test]
fn a_service_that_moves_strands_its_clients() {
    let cart = |port: u16| service("cart", &format!("ports: [{{port: {port}}}]"));
    let client = workload("Deployment", "shop", "", &containers(&["args: ['--cart=cart:80']"]));
    let index = index(&[&client, &cart(80)]);
    assert_eq!(brought(&index, &cart(81)), "warning client-port-mismatch 80");
}
