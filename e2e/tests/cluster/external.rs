//! Listeners that are reached from outside the cluster, which here is from the machine that runs the tests.
//!
//! Pinned node ports are from 30060 to 30079, which Kubernetes allocates last.

mod etcd;

use std::process::Command;

use anyhow::ensure;
use portwarden_e2e::{Namespace, Run, Test, eventually, find, items, text};
use serde_json::{Value, json};

use crate::fixtures::{
    changes_by_the_operator, config_map, document, http_with, of, ready, refused,
    wait_for_the_operator, web, web_container,
};

/// A StatefulSet whose pods serve `POD at HOST:PORT`, from their config file, on the listener `http`.
fn members(replicas: usize, external: &Value, further_listeners: &[Value]) -> String {
    let listeners =
        [&[http_with(json!({"external": external, "advertise": {}}))], further_listeners].concat();
    let script = "echo -n $HOSTNAME at $(cat /config/own) >/tmp/index.html; exec httpd -f -h /tmp -p $(LISTENER_HTTP_ADDRESS)";
    let spec = json!({
        "mode": "StatefulSet",
        "replicas": replicas,
        "rollout": {"maxUnavailable": 3},
        "listeners": listeners,
        "config": {"configMap": "web", "mountPath": "/config"},
        "template": {"spec": {"containers": [web_container(json!({"args": ["-c", script]}))]}},
    });
    config_map(
        "web",
        &json!({"own": "$(LISTENER_HTTP_ADVERTISED_HOST):$(LISTENER_HTTP_ADVERTISED_PORT)"}),
    ) + &web("web", spec)
}

/// The replicas' addresses in the status of a `Workload` that is Ready.
#[track_caller]
fn addresses(namespace: &Namespace, workload: &str, listener: &str, count: usize) -> Vec<String> {
    ready(namespace, workload, count);
    let status = &namespace.get(&format!("workload/{workload}"))["status"];
    let replicas = items(&find(&status["addresses"], "listener", listener)["replicas"]);
    assert_eq!(replicas.len(), count, "{status:#}");
    replicas.iter().map(|replica| text(&replica["address"]).to_owned()).collect()
}

/// Each address in the status leads to its own pod, which knows it as its own.
#[track_caller]
fn reach_each(t: &Test, count: usize) -> Vec<String> {
    let addresses = addresses(t, "web", "http", count);
    for (ordinal, address) in addresses.iter().enumerate() {
        eventually(&format!("web-{ordinal} answers at {address}"), || {
            let page = Command::new("curl")
                .args(["--silent", "--noproxy", "*", "--max-time", "5", address])
                .try_read()?;
            ensure!(page == format!("web-{ordinal} at {address}"), "{page}");
            Ok(())
        });
    }
    addresses
}

fn port_of(address: &str) -> u16 {
    address.rsplit(':').next().unwrap().parse().unwrap()
}

fn service_names(t: &Test) -> Vec<String> {
    t.list("services", &of("web"))
        .iter()
        .map(|service| text(&service["metadata"]["name"]).to_owned())
        .collect()
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn scaling_adds_and_removes_services_and_keeps_the_ports_of_the_others() {
    let t = Test::start();
    t.apply(&members(1, &json!({"type": "NodePort", "services": "PerReplica"}), &[]));
    let (first, pod) = (reach_each(&t, 1), t.pods(&of("web")));

    t.kubectl(["scale", "workload/web", "--replicas=2"]).read();
    assert_eq!(reach_each(&t, 2)[..1], first);

    t.kubectl(["scale", "workload/web", "--replicas=1"]).read();
    t.until_gone("service/web-external-1");
    assert_eq!((reach_each(&t, 1), t.pods(&of("web"))), (first, pod));

    let writes = changes_by_the_operator(&t);
    wait_for_the_operator(&t);
    assert_eq!(changes_by_the_operator(&t), writes);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_clashing_node_port_creates_nothing_and_says_so() {
    let (t, pinning) = (
        Test::start(),
        |ports| json!({"type": "NodePort", "services": "PerReplica", "nodePorts": ports}),
    );
    let elsewhere = t.second_namespace();
    let holder = json!({"spec": {"type": "NodePort", "ports": [{"port": 80, "nodePort": 30061}]}});
    elsewhere.apply(&document("v1", "Service", "holder", holder));
    let holder = "an object in another namespace";

    t.apply(&members(5, &pinning(json!([30060, 30061, 30060, 8080])), &[]));
    refused(
        &t,
        "web",
        &[
            "covers 4 of 5 replicas",
            holder,
            "both ask for node port 30060",
            "8080, which is outside",
        ],
    );
    t.apply(&members(2, &pinning(json!([30060, 30061])), &[]));
    assert_eq!(t.condition("workload/web", "Accepted", "False")["reason"], "NodePortConflict");
    refused(&t, "web", &["30061", holder]);
    assert_eq!(changes_by_the_operator(&t), [""; 0]);

    elsewhere.delete("service/holder");
    let ports = |addresses: Vec<String>| {
        addresses.iter().map(|address| port_of(address)).collect::<Vec<_>>()
    };
    assert_eq!(ports(reach_each(&t, 2)), [30060, 30061]);

    // Between its own Services a port may move.
    t.apply(&members(2, &pinning(json!([30061, 30060])), &[]));
    assert_eq!(ports(reach_each(&t, 2)), [30061, 30060]);

    // While a change is refused, a new pod still learns its address.
    t.kubectl(["scale", "workload/web", "--replicas=3"]).read();
    refused(&t, "web", &["covers 2 of 3 replicas"]);
    let old = t.pods(&of("web"));
    t.delete("pod/web-0");
    t.replaced_pods(&of("web"), 2, &old[..1]);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_pod_starts_once_its_load_balancer_has_an_address() {
    let t = Test::start();
    // Nothing serves load balancers here, so the test gives out their addresses. They are never dialled.
    let assign = |service: &str, ingress: Value| {
        let patch = json!({"status": {"loadBalancer": {"ingress": [ingress]}}}).to_string();
        t.kubectl([
            "patch",
            "service",
            service,
            "--subresource=status",
            "--type=merge",
            "--patch",
            &patch,
        ])
        .read();
    };
    let advertised = || {
        t.exec(
            "web-0",
            "web",
            "echo -n $LISTENER_HTTP_ADVERTISED_HOST $LISTENER_HTTP_ADVERTISED_PORT",
        )
        .unwrap()
    };
    let external = json!({"type": "LoadBalancer", "services": "Both", "port": 443, "externalTrafficPolicy": "Local", "sourceRanges": ["192.0.2.0/24"]});
    t.apply(&members(1, &external, &[]));
    let pod = t.until("pod/web-0", "waits in its first init container", |pod| {
        pod["status"]["initContainerStatuses"][0]["state"]["running"].is_object()
    });
    assert!(pod["status"]["containerStatuses"][0]["state"]["waiting"].is_object());
    t.until("workload/web", "says what it waits for", |workload| {
        let ready = find(&workload["status"]["conditions"], "type", "Ready");
        ready["message"] == "listener http: Service web-external-0 has no load balancer address yet"
    });

    assign("web-external", json!({"hostname": "all.example"}));
    assign("web-external-0", json!({"hostname": "first.example"}));
    assert_eq!(addresses(&t, "web", "http", 1), ["first.example:443"]);
    assert_eq!(
        t.get("workload/web")["status"]["addresses"][0]["bootstrap"],
        json!(["all.example:443"])
    );
    assert_eq!(advertised(), "first.example 443");

    let old = t.pods(&of("web"));
    assign("web-external-0", json!({"hostname": "second.example"}));
    t.replaced_pods(&of("web"), 1, &old);
    assert_eq!(advertised(), "second.example 443");

    t.apply(&members(1, &json!({"type": "NodePort", "services": "PerReplica"}), &[]));
    reach_each(&t, 1);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_service_or_a_whole_listener_can_be_switched_off() {
    let t = Test::start();
    let external =
        |created| json!({"type": "NodePort", "nodePort": 30062, "createServices": created});
    let admin = |enabled| {
        [
            json!({"name": "admin", "address": ":9000", "enabled": enabled, "advertise": {}, "external": {"type": "NodePort", "name": "admin"}}),
        ]
    };
    let admin_variables =
        || t.exec("web-0", "web", "env | grep -c ^LISTENER_ADMIN_ || true").unwrap();
    t.apply(&members(1, &external(true), &admin(true)));
    let (address, pod) = (reach_each(&t, 1), t.pods(&of("web")));
    assert_eq!(service_names(&t), ["admin", "web-external", "web-headless"]);
    assert_eq!(admin_variables(), "6\n");

    t.apply(&members(1, &external(false), &admin(true)));
    t.until_gone("service/web-external");
    let own = json!({"type": "NodePort", "selector": {"portwarden.dev/workload": "web"}, "ports": [{"port": 8080, "nodePort": 30062}]});
    eventually("the node port is free", || {
        t.kubectl(["apply", "--filename=-"])
            .input(&document("v1", "Service", "own", json!({"spec": own})))
            .try_read()
    });
    assert_eq!((reach_each(&t, 1), t.pods(&of("web"))), (address, pod.clone()));

    t.apply(&members(1, &external(false), &admin(false)));
    t.replaced_pods(&of("web"), 1, &pod);
    reach_each(&t, 1);
    assert_eq!(
        (service_names(&t), admin_variables()),
        (vec!["web-headless".to_owned()], "0\n".to_owned())
    );
    assert_eq!(items(&t.get("pod/web-0")["spec"]["containers"][0]["ports"]).len(), 1);
    assert_eq!(items(&t.get("workload/web")["status"]["addresses"]).len(), 1);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_node_port_stays_open_when_its_move_is_refused() {
    let t = Test::start();
    let exposed = |external: Value| {
        web("web", json!({"replicas": 0, "listeners": [http_with(json!({"external": external}))]}))
    };
    t.apply(&exposed(json!({"type": "NodePort", "name": "old"})));
    let old = t.until("service/old", "exists", |_| true);
    let port = &old["spec"]["ports"][0]["nodePort"];
    t.kubectl(["create", "service", "clusterip", "theirs", "--tcp=80"]).read();

    t.apply(&exposed(json!({"type": "NodePort", "name": "theirs", "nodePort": port})));
    refused(&t, "web", &["theirs", "already exists"]);
    assert_eq!(t.get("service/old")["metadata"]["uid"], old["metadata"]["uid"]);

    t.apply(&exposed(json!({"type": "NodePort", "name": "new", "nodePort": port})));
    t.until("service/new", "has the port", |new| new["spec"]["ports"][0]["nodePort"] == *port);
}
