//! Each rule's example is a few fields. Here they are put into whole objects, which must raise that rule.

use portwarden_check::{Facts, Index, Settings};
use portwarden_engine::Config;
use portwarden_manifest::Source;
use portwarden_manual::Page;
use portwarden_model::{Rule, SourceId};
use serde_json::{Value, json};

use super::yaml;
use crate::support::Project;

fn object(api_version: &str, kind: &str, name: &str, spec: &Value) -> Value {
    let metadata = json!({"name": name, "labels": {"app": name}});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

/// `fields`, with those of `defaults` that it lacks.
fn or(fields: &Value, mut defaults: Value) -> Value {
    defaults.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap_or_default());
    defaults
}

fn pods(name: &str, fields: &Value) -> Value {
    let mut spec = or(fields, json!({"containers": [{}]}));
    for container in spec["containers"].as_array_mut().unwrap() {
        *container = or(container, json!({"name": name, "image": name}));
    }
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": spec});
    object(
        "apps/v1",
        "DaemonSet",
        name,
        &json!({"selector": {"matchLabels": labels}, "template": template}),
    )
}

fn container(name: &str, fields: &Value) -> Value {
    pods(name, &json!({"containers": [fields]}))
}

fn service(name: &str, fields: &Value) -> Value {
    object("v1", "Service", name, &or(fields, json!({"selector": {"app": name}})))
}

fn node(spec: &Value) -> Value {
    object("v1", "Node", "node", spec)
}

/// The objects around an example's parts, which its comments separate.
fn objects(rule: &str, first: &Value, second: &Value) -> Vec<Value> {
    let server = |name, port| {
        container(name, &json!({"ports": [{"name": "metrics", "containerPort": port}]}))
    };
    let web = json!({"matchLabels": {"app": "web"}});
    match rule {
        "host-port-conflict" => vec![pods("one", first), pods("two", first)],

        "fragile-host-path" => {
            let mounts =
                json!([{"volumeMounts": [{"name": "pressure", "mountPath": "/pressure"}]}]);
            vec![pods("web", &or(first, json!({"containers": mounts})))]
        }
        "listen-port-mismatch"
        | "probe-port-mismatch"
        | "loopback-unreachable"
        | "invalid-port" => {
            vec![container("web", first)]
        }
        "invalid-listen-address" => {
            let address =
                json!({"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}});
            let ipv6 = json!({"ipFamilies": ["IPv6"], "ports": [{"port": 9094}]});
            vec![container("web", &or(first, json!({"env": [address]}))), service("web", &ipv6)]
        }
        "node-port-conflict" | "node-port-range" => vec![service("web", first)],
        "service-target-mismatch" => vec![container("web", first), service("web", second)],
        "scrape-target-mismatch" => {
            let monitor = or(second, json!({"selector": web}));
            let monitor = object("monitoring.coreos.com/v1", "ServiceMonitor", "web", &monitor);
            vec![server("web", 9121), service("web", first), monitor]
        }
        "backend-port-mismatch" => {
            let routes = json!({"rules": [{"http": {"paths": [second]}}]});
            vec![service("web", first), object("networking.k8s.io/v1", "Ingress", "web", &routes)]
        }
        "load-balancer-port-conflict" => vec![service("one", first), service("two", first)],
        "gateway-listener-mismatch" => {
            let api = "gateway.networking.k8s.io/v1";
            vec![object(api, "Gateway", "edge", first), object(api, "HTTPRoute", "web", second)]
        }
        "client-port-mismatch" => vec![service("cart", first), container("web", second)],
        "network-policy-port-mismatch" => {
            let policy = or(second, json!({"podSelector": web}));
            let policy = object("networking.k8s.io/v1", "NetworkPolicy", "web", &policy);
            vec![server("web", 8080), service("web", first), policy]
        }
        "invalid-workload" => {
            let template = &pods("web", &Value::Null)["spec"]["template"];
            let spec = or(first, json!({"template": template}));
            vec![object("portwarden.dev/v1alpha1", "Workload", "web", &spec)]
        }
        "service-link-collision" => {
            vec![container("shop", first), service("shop", &json!({"ports": [{"port": 8000}]}))]
        }
        "no-eligible-node" => vec![node(first), pods("web", second)],
        "rollout-deadlock" => {
            let mut set = pods("web", &first["template"]["spec"]);
            set["spec"]["updateStrategy"] = first["updateStrategy"].clone();
            vec![set]
        }
        "unused-ignore" => {
            let mut set = pods("web", &Value::Null);
            set["metadata"] = or(first, set["metadata"].take());
            vec![set]
        }
        "chart-default-listener"
        | "advertised-port-mismatch"
        | "plaintext-listener"
        | "ignored-chart-value"
        | "invalid-chart-value" => {
            let spec = json!({"clusterSpec": or(first, json!({}))});
            vec![object("cluster.redpanda.com/v1alpha2", "Redpanda", "redpanda", &spec)]
        }
        "invalid-node-network" | "node-network-conflict" => {
            vec![object("plumber.k8s.pf9.io/v1", "HostNetworkTemplate", "network", first)]
        }
        // The example is part of a pod's spec.
        _ => vec![pods("web", first)],
    }
}

fn manifests(rule: &str, example: &str) -> String {
    if rule == "unreadable-manifest" {
        return format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: web}}\nspec:\n  {example}");
    }
    if rule == "unchecked-input" {
        return example.replace("{}", "resources: [web.yaml]");
    }
    let example = example.replace("\n#", "\n---\n#");
    let mut parts = example.split("\n---\n").map(yaml);
    let [first, second] = [(); 2].map(|()| parts.next().unwrap_or_default());
    objects(rule, &first, &second)
        .iter()
        .map(|object| ["---\n", &object.to_string(), "\n"].concat())
        .collect()
}

fn facts(manifests: &str) -> Facts {
    let source = Source::decode(SourceId(0), "", manifests.as_bytes()).unwrap();
    Facts::gather(&source.read().objects, &Settings::default())
}

fn is_raised(rule: &str, manifests: &str) -> bool {
    if rule == "unchecked-input" {
        let project = Project::new(&[
            ("app/kustomization.yaml", manifests),
            ("app/web.yaml", &crate::support::service("web", 30080)),
        ]);
        let findings = project.findings("check");
        return findings.iter().any(|finding| finding.starts_with(rule));
    }
    if rule != "host-port-in-use" {
        let findings = Project::new(&[]).pipe(manifests, "check - --format=json").findings();
        return findings.iter().any(|finding| finding.starts_with(rule));
    }
    // This one judges only a change to a live cluster.
    let mut report = object("portwarden.dev/v1alpha1", "NodeReport", "node", &json!({}));
    report["status"] = json!({"sockets": [{"protocol": "TCP", "address": "::", "port": 9100}]});
    let cluster = Index::from(facts(&format!("---\n{}\n---\n{report}", node(&json!({})))));
    let [_, findings] = cluster.findings_around(&facts(manifests), &[], &Settings::default());
    findings.iter().any(|finding| finding.rule.name() == rule)
}

#[test]
fn each_example_raises_its_rule_and_the_objects_around_it_do_not() {
    for block in Page::named("docs/rules.md").blocks {
        let rule = block.section.parse::<Rule>().unwrap().name();
        if block.language == "toml" {
            Config::parse(&block.text).unwrap();
        } else {
            let whole = manifests(rule, &block.text);
            assert!(
                is_raised(rule, &whole),
                "{}: nothing raises {rule} in\n{whole}",
                block.place()
            );
            assert!(!is_raised(rule, &manifests(rule, "{}")), "{rule} needs no example");
        }
    }
}
