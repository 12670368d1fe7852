//! External and advertised listeners, and the addresses that follow from them in a cluster.

use portwarden_workload::{Addresses, Exposure, Input, Rendered, Replica, Site};
use serde_json::{Value, json};

use crate::{cluster_with, container, offline, rendered, template, try_render, workload};

/// A StatefulSet of two whose listener `db`, on port 9000, has these further fields.
fn db(fields: &str) -> Rendered {
    rendered(&format!(
        "{{mode: StatefulSet, replicas: 2, listeners: [{{name: db, address: ':9000', {fields}}}]}}"
    ))
}

fn services(rendered: &Rendered) -> Vec<&Value> {
    let all = rendered.objects.iter().map(|object| &object.json);
    all.filter(|json| json["kind"] == "Service" && json["spec"]["type"] != "ClusterIP").collect()
}

fn pod(node: &str, annotations: &Value) -> Replica {
    let mut pod = json!({"metadata": {"annotations": annotations}, "spec": {"nodeName": node, "containers": []}});
    pod["metadata"]["annotations"]["portwarden.dev/address-revision"] = json!("0");
    Replica::of(&serde_json::from_value(pod).unwrap())
}

/// A cluster that has run `rendered`: the n-th Service has node port 3100n unless it pins one, and the address `lb-n`.
fn site(rendered: &Rendered) -> Site {
    let service = |(index, json): (usize, &Value)| {
        let mut json = json.clone();
        let port = &mut json["spec"]["ports"][0]["nodePort"];
        *port = json!(port.as_u64().unwrap_or(31000 + index as u64));
        json["status"] =
            json!({"loadBalancer": {"ingress": [{"hostname": format!("lb-{index}")}]}});
        (
            json["metadata"]["name"].as_str().unwrap().to_owned(),
            serde_json::from_value(json).unwrap(),
        )
    };
    let nodes = json!({
        "a": [
            {"type": "InternalIP", "address": "192.0.2.10"},
            {"type": "InternalIP", "address": "2001:db8::a"},
            {"type": "Hostname", "address": "a.lan"},
        ],
        "b": [{"type": "InternalIP", "address": "192.0.2.11"}, {"type": "ExternalIP", "address": "198.51.100.11"}],
    });
    Site {
        namespace: "shop".into(),
        services: services(rendered).into_iter().enumerate().map(service).collect(),
        pods: [("web-0".into(), pod("a", &json!({}))), ("web-1".into(), pod("b", &json!({})))]
            .into(),
        nodes: serde_json::from_value(nodes).unwrap(),
    }
}

fn addresses(rendered: &Rendered, site: &Site) -> Addresses {
    let annotations = rendered.objects.last().unwrap().json["metadata"]["annotations"].clone();
    Exposure::of(&serde_json::from_value(annotations).unwrap()).unwrap().addresses(site)
}

#[test]
fn each_way_of_exposing_gives_its_addresses() {
    for (fields, expected) in [
        ("external: {type: NodePort}", " / 192.0.2.10:31000 198.51.100.11:31000"),
        ("external: {type: LoadBalancer, port: 443}", " / lb-0:443"),
        (
            "external: {type: LoadBalancer, services: Both, bootstrapHost: db.example}",
            "lb-1:9000 lb-2:9000 / db.example:9000",
        ),
        (
            "external: {type: NodePort, services: PerReplica, nodePorts: [30001, 30002, 30003]}, advertise: {}",
            "192.0.2.10:30001 198.51.100.11:30002",
        ),
        (
            "external: {type: NodePort, services: PerReplica}, advertise: {domain: example}",
            "web-0.example:31000 web-1.example:31001",
        ),
        (
            "external: {type: NodePort, services: PerReplica, createServices: false, nodePorts: [1, 2]}, advertise: {hosts: [x, '::1']}",
            "x:1 [::1]:2",
        ),
        (
            "external: {type: NodePort, nodePort: 30001}, advertise: {hostTemplate: 'r{ordinal}.{node}.{namespace}', ports: [1, 2]}",
            "r0.a.shop:1 r1.b.shop:2",
        ),
        (
            "hostPort: 80, advertise: {nodeAddress: {types: [Hostname, InternalIP]}}",
            "a.lan:80 192.0.2.11:80",
        ),
        ("advertise: {}", "web-0.web-headless.shop.svc:9000 web-1.web-headless.shop.svc:9000"),
    ] {
        let rendered = db(fields);
        let found = addresses(&rendered, &site(&rendered));
        let own: Vec<_> =
            found.status[0].replicas.iter().map(|replica| replica.address.clone()).collect();
        let mut text = own.join(" ");
        if found.status[0].bootstrap != own {
            text.extend([" / ", &found.status[0].bootstrap.join(" ")]);
        }
        assert_eq!((text.as_str(), found.missing), (expected, None), "{fields}");
        assert_eq!(
            found.pending_annotations.len(),
            if fields.contains("advertise") { 2 } else { 0 },
            "{fields}"
        );
    }
}

#[test]
fn a_pod_is_not_annotated_until_its_address_is_known() {
    let rendered = db(
        "external: {type: NodePort, services: PerReplica}, advertise: {nodeAddress: {family: IPv6}}",
    );
    let mut site = site(&rendered);
    let found = addresses(&rendered, &site);
    let told = json!({"advertised.portwarden.dev/db.host": "[2001:db8::a]", "advertised.portwarden.dev/db.port": "31000"});
    assert_eq!(json!(found.pending_annotations), json!({"web-0": told}));
    assert_eq!(
        found.missing.unwrap(),
        "listener db: node b has no ExternalIP or InternalIP in IPv6"
    );

    site.services.clear();
    let found = addresses(&rendered, &site);
    assert!(found.pending_annotations.is_empty());
    assert_eq!(found.missing.unwrap(), "listener db: Service web-external-0 has no node port yet");
}

#[test]
fn only_a_changed_address_rolls_the_pods() {
    let listing = |ports| {
        db(&format!(
            "external: {{type: NodePort, services: PerReplica, nodePorts: {ports}}}, advertise: {{}}"
        ))
    };
    let (first, longer, moved) =
        (listing("[30001, 30002]"), listing("[30001, 30002, 30003]"), listing("[30001, 30009]"));
    assert_eq!(template(&first), template(&longer));

    let told = addresses(&first, &site(&first)).pending_annotations;
    let running = |rendered: &Rendered| {
        let pods = [("web-0", "a"), ("web-1", "b")]
            .map(|(name, node)| (name.into(), pod(node, &json!(told[name]))));
        let found = addresses(rendered, &Site { pods: pods.into(), ..site(rendered) });
        assert!(found.pending_annotations.is_empty());
        (found.revision, found.outdated)
    };
    assert_eq!(running(&longer), (0, None));
    assert_eq!(
        running(&moved),
        (1, Some("pod web-1 must be replaced to advertise db at 198.51.100.11:30009".into()))
    );

    let mut later =
        workload("{mode: StatefulSet, listeners: [{name: db, address: ':1', advertise: {}}]}");
    later["status"] = json!({"addressRevision": 1});
    let later = try_render(&later, &offline()).unwrap();
    assert_eq!(template(&later)["metadata"]["annotations"]["portwarden.dev/address-revision"], "1");
}

#[test]
fn load_balancers_carry_their_settings_and_host_names() {
    let rendered = db(
        "external: {type: LoadBalancer, services: Both, externalTrafficPolicy: Local, sourceRanges: [192.0.2.0/24],
                    annotations: {a: b}, externalDns: true, bootstrapHost: db.example},
         advertise: {hostTemplate: 'db{ordinal}', domain: example}",
    );
    let [shared, _, second] = services(&rendered)[..] else { panic!("not three Services") };
    let dns = |host| json!({"a": "b", "external-dns.alpha.kubernetes.io/hostname": host});
    assert_eq!(shared["metadata"]["annotations"], dns("db.example"));
    assert_eq!(second["metadata"]["annotations"], dns("db1.example"));
    let expected = json!({
        "type": "LoadBalancer",
        "externalTrafficPolicy": "Local",
        "loadBalancerSourceRanges": ["192.0.2.0/24"],
        "publishNotReadyAddresses": true,
        "selector": {"portwarden.dev/workload": "web", "statefulset.kubernetes.io/pod-name": "web-1"},
        "ports": [{"name": "db", "port": 9000, "targetPort": "db", "protocol": "TCP"}],
    });
    assert_eq!(second["spec"], expected);
}

#[test]
fn a_disabled_listener_leaves_no_trace() {
    let with = |listener, args, env| {
        rendered(&format!(
            "{{mode: StatefulSet, listeners: [{{name: a, address: ':1'}}, {listener}],
              template: {{spec: {{containers: [{{name: app, args: [{args} '--a=$(LISTENER_A_PORT)'], env: [{env}]}}]}}}}}}"
        ))
    };
    let disabled = with(
        "{name: b, address: ':1', enabled: false, probes: {readiness: {}}, service: {}, metrics: {}, external: {type: NodePort}, advertise: {}}",
        "'--b=http://$(LISTENER_B_ADVERTISED_HOST):$(LISTENER_B_PORT)',",
        "{name: B, value: '$(LISTENER_B_ADDRESS)'}",
    );
    let json = |rendered: &Rendered| {
        rendered.objects.iter().map(|object| object.json.clone()).collect::<Vec<_>>()
    };
    assert_eq!(json(&disabled), json(&with("", "", "")));
    assert_eq!(disabled.notes.len(), 2, "{:?}", disabled.notes);
    assert_eq!(container(&disabled, 0)["args"], json!(["--a=$(LISTENER_A_PORT)"]));
}

#[test]
fn a_config_file_cannot_use_a_disabled_listener() {
    let workload =
        workload("{listeners: [{name: a, enabled: false}], config: {secret: s, mountPath: /c}}");
    let render = |text| {
        try_render(&workload, &cluster_with(Input::secret("s"), Some(&[("app.conf", text)])))
    };
    assert!(render("$$(LISTENER_A_PORT)").is_ok());
    assert_eq!(
        render("hunter2 $(LISTENER_A_PORT)").unwrap_err()[0].message,
        "key app.conf of Secret s uses LISTENER_A_PORT, but listener a is disabled"
    );
}

#[test]
fn the_advertised_family_is_one_in_which_the_node_port_is_open() {
    let external = "external: {type: NodePort, ipFamilies: [IPv6]}";
    let set = db(&format!("{external}, advertise: {{}}")).objects.pop().unwrap().json;
    assert!(set["metadata"]["annotations"].to_string().contains("IPv6"), "{set:#}");

    let listener = format!(
        "name: db, address: ':9000', {external}, advertise: {{nodeAddress: {{family: IPv4}}}}"
    );
    let faults =
        try_render(&workload(&format!("{{listeners: [{{{listener}}}]}}")), &offline()).unwrap_err();
    assert!(format!("{faults:?}").contains("not open in IPv4"), "{faults:?}");
}
