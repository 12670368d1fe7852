//! A `Redpanda` resource as Portwarden runs it: `render`, and `check --with redpanda`.

use serde_json::{Value, json};

use super::{VALUES, of_rule, resource};
use crate::support::{Project, Run, items};

fn render(values: &str) -> Run {
    Project::new(&[]).pipe(&resource(values), "render -")
}

#[track_caller]
fn objects(values: &str) -> Vec<Value> {
    let run = render(values);
    assert_eq!(run.status, 0, "{}", run.stderr);
    run.objects()
}

#[track_caller]
fn one<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let is_it = |object: &&Value| object["kind"] == kind && object["metadata"]["name"] == name;
    objects.iter().find(is_it).unwrap_or_else(|| panic!("there is no {kind} {name}"))
}

fn pod(objects: &[Value]) -> &Value {
    &one(objects, "StatefulSet", "rp")["spec"]["template"]["spec"]
}

fn config(objects: &[Value]) -> Value {
    let text = &one(objects, "ConfigMap", "rp-config")["data"]["redpanda.yaml"];
    serde_saphyr::from_str(text.as_str().unwrap()).unwrap()
}

fn node_ports(objects: &[Value]) -> Vec<i64> {
    let ports = objects.iter().filter_map(|object| object["spec"]["ports"].as_array()).flatten();
    ports.filter_map(|port| port["nodePort"].as_i64()).collect()
}

fn names(list: &Value) -> Value {
    items(list).map(|item| item["name"].clone()).collect()
}

#[test]
fn a_default_listener_opens_only_where_none_is_written() {
    assert_eq!(node_ports(&objects(VALUES)), [30092, 30082, 30081]);
    assert_eq!(node_ports(&objects("{}")), [31644, 31092, 30082, 30081]);
    let own = "listeners: {kafka: {external: {own: {port: 9095, advertisedPorts: [30001]}}}}";
    assert_eq!(node_ports(&objects(own)), [31644, 30001, 30082, 30081]);
}

#[test]
fn a_disabled_listener_is_neither_bound_advertised_nor_exposed() {
    let objects = objects(
        "listeners: {kafka: {external: {default: {enabled: false}}}, http: {enabled: false}}",
    );
    assert_eq!(node_ports(&objects), [31644, 30081]);
    let config = config(&objects);
    for list in ["kafka_api", "kafka_api_tls", "advertised_kafka_api"] {
        assert_eq!(names(&config["redpanda"][list]), json!(["internal"]));
    }
    assert!(config["pandaproxy"].is_null(), "{config:#}");
}

#[test]
fn check_judges_as_whoever_runs_it() {
    let project = Project::new(&[("a.yaml", &resource(VALUES))]);
    assert_eq!(of_rule(&project, "a.yaml", "node-port-conflict").len(), 2);
    let ours = project.run("check --with redpanda a.yaml");
    assert_eq!(ours.status, 0, "{}", ours.stdout);
}

#[test]
fn a_clash_is_refused_with_both_places() {
    for (second, port) in [
        ("{port: 9096, advertisedPorts: [30001]}", "30001"),
        ("{port: 9095, advertisedPorts: [30002]}", "9095"),
    ] {
        let values = format!(
            "listeners:\n  kafka: {{external: {{one: {{port: 9095, advertisedPorts: [30001]}}}}}}\n  http: {{external: {{two: {second}}}}}"
        );
        let run = render(&values);
        assert_eq!((run.status, &*run.stdout), (1, ""));
        for word in ["listeners.kafka.external.one", "listeners.http.external.two", port] {
            assert!(run.stderr.contains(word), "{word}: {}", run.stderr);
        }
    }
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    for (values, path) in [
        ("statefulset: {replica: 3}", "statefulset.replica"),
        ("connectors: {enabled: true}", "connectors"),
        ("logging: {logLevel: verbose}", "logging.logLevel"),
        ("resources: {requests: {memory: 2}}", "resources.requests.memory"),
        ("console: {autoscaling: {enabled: true}}", "console.autoscaling"),
        ("console: {config: {kafka: {sasl: {password: p}}}}", "console.config.kafka.sasl.password"),
        (
            "statefulset: {sideCars: {brokerDecommissioner: {enabled: true}}}",
            "statefulset.sideCars.brokerDecommissioner",
        ),
        (
            "statefulset: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}",
            "whenDeleted",
        ),
        ("resources: {cpu: {cores: many}}", "resources.cpu.cores"),
    ] {
        let run = render(values);
        assert_eq!((run.status, &*run.stdout), (1, ""), "{values}");
        assert!(run.stderr.contains(&format!("{path} cannot be used")), "{}", run.stderr);
    }
}

#[test]
fn console_is_made_unless_that_would_undo_the_brokers_login() {
    let has_console = |values| objects(values).iter().any(|object| object["kind"] == "Deployment");
    assert!(has_console("{}"));
    assert!(!has_console("console: {enabled: false, anything: 2}"));
    for protected in
        ["auth: {sasl: {enabled: true}}", "listeners: {kafka: {tls: {requireClientAuth: true}}}"]
    {
        assert!(!has_console(protected));
        assert!(render(protected).stderr.contains("Console is not made"));
    }
}

#[test]
fn console_follows_the_listeners_and_gets_no_brokers_key() {
    let objects = objects(
        "auth: {sasl: {enabled: true}}
statefulset: {replicas: 1}
listeners: {kafka: {port: 9000}, schemaRegistry: {enabled: false}}
console:
  config: {server: {listenPort: 8000}}
  ingress: {enabled: true, hosts: [{host: console.example, paths: [{path: /}]}]}",
    );
    let config = &one(&objects, "ConfigMap", "rp-console")["data"]["config.yaml"];
    let config: Value = serde_saphyr::from_str(config.as_str().unwrap()).unwrap();
    assert_eq!(config["kafka"]["brokers"], json!(["rp-0.rp.default.svc.cluster.local.:9000"]));
    assert_eq!(
        config["redpanda"]["adminApi"]["urls"],
        json!(["https://rp-0.rp.default.svc.cluster.local.:9644"])
    );
    assert!(config["schemaRegistry"].is_null());
    let pod = &one(&objects, "Deployment", "rp-console")["spec"]["template"]["spec"];
    let container = &pod["containers"][0];
    assert_eq!(container["ports"][0]["containerPort"], 8000);
    let password =
        items(&container["env"]).find(|variable| variable["name"] == "KAFKA_SASL_PASSWORD");
    assert_eq!(password.unwrap()["valueFrom"]["secretKeyRef"]["name"], "rp-bootstrap-user");
    assert!(!pod["volumes"].to_string().contains("tls.key"));
    assert_eq!(
        one(&objects, "Ingress", "rp-console")["spec"]["rules"][0]["host"],
        "console.example"
    );
}

#[test]
fn tiered_storage_is_read_from_its_older_place_too() {
    for values in ["storage: {tiered: {config: SETTINGS}}", "storage: {tieredConfig: SETTINGS}"] {
        let objects = objects(
            &values.replace("SETTINGS", "{cloud_storage_enabled: true, cloud_storage_bucket: b}"),
        );
        let bootstrap =
            one(&objects, "ConfigMap", "rp-joining")["data"]["bootstrap.yaml"].as_str().unwrap();
        assert!(
            bootstrap.contains("cloud_storage_enabled: true")
                && bootstrap.contains("cloud_storage_bucket"),
            "{bootstrap}"
        );
    }
}

#[test]
fn resources_become_the_brokers_flags() {
    for (values, memory, reserve, cores) in [
        ("{}", 2048, 205, 1),
        ("resources: {cpu: {cores: 2200m}}", 2048, 205, 3),
        ("resources: {requests: {cpu: 1800m, memory: 1000Mi}}", 900, 0, 1),
        ("resources: {cpu: {cores: 4}, memory: {container: {max: 10Gi}}}", 8192, 220, 4),
        ("resources: {requests: {cpu: 2, memory: 1000Mi}, limits: {memory: 2Gi}}", 900, 0, 2),
    ] {
        let config = config(&objects(values));
        let flags: Vec<_> = items(&config["rpk"]["additional_start_flags"]).collect();
        for flag in [
            format!("--memory={memory}M"),
            format!("--reserve-memory={reserve}M"),
            format!("--smp={cores}"),
        ] {
            assert!(flags.contains(&&json!(flag)), "{flag}: {flags:?}");
        }
    }
}

#[test]
fn placement_storage_the_budget_and_the_monitor_carry_over() {
    let objects = objects(
        "statefulset: {nodeSelector: {disk: nvme}, tolerations: [{key: kafka, operator: Exists}]}
storage: {persistentVolume: {size: 1Ti, storageClass: fast}}
monitoring: {enabled: true, scrapeInterval: 10s}",
    );
    assert_eq!(pod(&objects)["nodeSelector"], json!({"disk": "nvme"}));
    assert_eq!(pod(&objects)["tolerations"][0]["key"], "kafka");
    let claim = &one(&objects, "StatefulSet", "rp")["spec"]["volumeClaimTemplates"][0]["spec"];
    assert_eq!(
        [&claim["storageClassName"], &claim["resources"]["requests"]["storage"]],
        ["fast", "1Ti"]
    );
    assert_eq!(one(&objects, "PodDisruptionBudget", "rp")["spec"]["maxUnavailable"], 1);
    let monitor = &one(&objects, "ServiceMonitor", "rp")["spec"];
    assert_eq!(monitor["endpoints"][0]["interval"], "10s");
    let labels = &one(&objects, "Service", "rp")["metadata"]["labels"];
    for (key, value) in monitor["selector"]["matchLabels"].as_object().unwrap() {
        assert_eq!(labels[key], *value);
    }
}

#[test]
fn certificates_come_from_an_issuer_or_from_the_users_secret() {
    let objects = objects(
        "tls: {certs: {default: {issuerRef: {name: company, kind: ClusterIssuer}, applyInternalDNSNames: true}, external: {secretRef: {name: bought}}}}",
    );
    let certificates: Vec<_> =
        objects.iter().filter(|object| object["kind"] == "Certificate").collect();
    let [certificate] = certificates[..] else { panic!("{certificates:#?}") };
    assert_eq!(certificate["spec"]["issuerRef"]["name"], "company");
    let secrets = items(&pod(&objects)["volumes"])
        .filter_map(|volume| volume["secret"]["secretName"].as_str());
    assert_eq!(secrets.collect::<Vec<_>>(), ["rp-default-cert", "bought"]);
}

#[test]
fn only_a_change_to_what_a_broker_reads_at_its_start_rolls_the_pods() {
    let template = |values| one(&objects(values), "StatefulSet", "rp")["spec"]["template"].clone();
    let base = template("{}");
    for same in
        ["statefulset: {replicas: 5}", "config: {cluster: {auto_create_topics_enabled: true}}"]
    {
        assert_eq!(template(same), base, "{same}");
    }
    assert_ne!(template("config: {node: {crash_loop_limit: 9}}"), base);
}

#[test]
fn no_credential_is_printed() {
    let run = render(
        "auth: {sasl: {enabled: true, bootstrapUser: {password: hunter2}, users: [{name: root, password: hunter2}]}}
enterprise: {license: hunter2}
config: {cluster: {cloud_storage_secret_key: hunter2}}",
    );
    assert_eq!(run.status, 0, "{}", run.stderr);
    let printed = run.stdout + &run.stderr;
    assert!(!printed.contains("hunter2") && !printed.contains("aHVudGVyMg"), "{printed}");
}

#[test]
fn an_adopted_cluster_keeps_a_default_listener_until_the_values_close_it() {
    let live = "---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: rp, uid: a}, spec: {serviceName: rp, replicas: 3}}
---
{apiVersion: v1, kind: Service, metadata: {name: rp-external, uid: b}, spec: {ports: [{name: kafka-default, port: 9094}]}}";
    let adopt = |default: &str| {
        let values = format!(
            "listeners: {{kafka: {{external: {{own: {{port: 9095, advertisedPorts: [30001]}}, {default}}}}}}}"
        );
        Project::new(&[]).pipe(&(resource(&values) + live), "render -")
    };
    let kept = adopt("");
    assert!(node_ports(&kept.objects()).contains(&31092), "{}", kept.stderr);
    assert!(kept.stderr.contains("listeners.kafka.external.default.enabled"), "{}", kept.stderr);
    assert!(!node_ports(&adopt("default: {enabled: false}").objects()).contains(&31092));
}
