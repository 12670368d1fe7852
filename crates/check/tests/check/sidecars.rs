//! The ports of native sidecars, which Kubernetes overlooks in several places.

use crate::support::{expect, report, service, web, workload};

const ON_ONE_PORT: &str = include_str!("../sidecars/sidecars-on-one-port.yaml");

fn pod(sidecar_ports: &str, main_ports: &str) -> String {
    format!(
        "initContainers: [{{name: s, image: s, restartPolicy: Always, args: ['--listen=:81'], ports: [{sidecar_ports}]}}], \
        containers: [{{name: c, image: c, ports: [{main_ports}]}}]"
    )
}

#[test]
fn a_sidecars_host_port_never_opens() {
    let port = "{name: http, containerPort: 81, hostPort: 18081}";
    expect(&[&web(&pod(port, ""))], "error sidecar-port-ignored 18081");
    expect(&[&web(&pod("", port))], "");
    let kubelets = pod("{containerPort: 81, hostPort: 10250}", "");
    expect(&[&web(&kubelets)], "error sidecar-port-ignored 10250");
}

#[test]
fn older_versions_find_no_name_in_a_sidecar() {
    let port = "{name: proxy, containerPort: 81}";
    let in_sidecar = web(&pod(port, ""));
    let by_name = service("web", "ports: [{port: 80, targetPort: proxy}]");
    expect(&[&in_sidecar, &by_name], "warning sidecar-port-ignored 81");
    expect(&[&in_sidecar, &service("web", "ports: [{port: 80, targetPort: 81}]")], "");
    expect(&[&web(&pod("", port)), &by_name], "");
}

#[test]
fn older_schedulers_do_not_keep_sidecars_apart() {
    expect(&[ON_ONE_PORT], "warning host-port-conflict 18090");
    let told = report(ON_ONE_PORT);
    assert!(
        told.contains("keeps them apart") && told.contains("before Kubernetes 1.33.6"),
        "{told}"
    );
    let spread = ON_ONE_PORT
        .replace("command: [sleep,", "ports: [{containerPort: 18091}], command: [sleep,");
    expect(&[&spread], "");

    let daemons = ON_ONE_PORT.replace("Deployment", "DaemonSet");
    expect(&[&daemons], "error host-port-conflict 18090");
    assert!(report(&daemons).contains("address already in use"));

    let replicas = |pod: &str| {
        workload("Deployment", "web", "replicas: 2,", &format!("hostNetwork: true, {pod}"))
    };
    expect(&[&replicas(&pod("{containerPort: 81}", ""))], "warning sidecar-port-ignored 81");
    expect(&[&replicas(&pod("", "{containerPort: 81}"))], "");
}
