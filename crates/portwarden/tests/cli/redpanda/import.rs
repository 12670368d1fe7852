//! `import redpanda`.

use serde_json::{Value, json};

use super::{VALUES, helm_release};
use crate::support::{Project, Run, items};

fn import(values: &str, options: &str) -> Run {
    Project::new(&[]).pipe(values, format!("import redpanda - {options}").trim())
}

fn rendered(import: &Run) -> Vec<Value> {
    assert_eq!(import.status, 0, "{}", import.stderr);
    Project::new(&[]).pipe(&import.stdout, "render -").objects()
}

fn file(import: &Run, name: &str) -> Value {
    let objects = import.objects();
    let text = objects.iter().find_map(|object| object["data"][name].as_str());
    serde_saphyr::from_str(text.unwrap()).unwrap()
}

fn node_ports(objects: &[Value]) -> Vec<i64> {
    let ports = objects.iter().filter_map(|object| object["spec"]["ports"].as_array()).flatten();
    ports.filter_map(|port| port["nodePort"].as_i64()).collect()
}

#[test]
fn the_import_opens_the_users_ports_and_advertises_the_same_hosts() {
    let import = import(VALUES, "");
    let (_, workload) = import.stdout.rsplit_once("\n---\n").unwrap();
    insta::assert_snapshot!(format!("{}{workload}", import.stderr));
    assert_eq!(Project::new(&[]).pipe(&import.stdout, "check --fail-on=warning -").status, 0);
    let rendered = rendered(&import);
    assert_eq!(node_ports(&rendered), [30092, 30082, 30081]);

    let told = file(&import, "redpanda.yaml")["redpanda"]["advertised_kafka_api"].take();
    assert_eq!(
        told[1],
        json!({"name": "kafka-api", "address": "rp$(POD_ORDINAL)-$(HOST_IP_HASH).example.com", "port": 30092})
    );
}

#[test]
fn defaults_come_only_on_request() {
    assert_eq!(node_ports(&rendered(&import("{}", ""))), [0; 0]);
    assert_eq!(
        node_ports(&rendered(&import("{}", "--with-defaults"))),
        [31644, 31092, 30082, 30081]
    );
    let clashing = import(VALUES, "--with-defaults");
    assert_eq!((clashing.status, clashing.stdout.as_str()), (1, ""));
    assert_eq!(clashing.stderr.matches("error[node-port-conflict]").count(), 2);
}

#[test]
fn each_advertised_port_and_load_balancer_is_opened() {
    let listed = import(
        "listeners: {kafka: {external: {default: {advertisedPorts: [31092, 31093, 31094]}}}}",
        "",
    );
    assert_eq!(node_ports(&rendered(&listed)), [31092, 31093, 31094]);

    let values = "external: {type: LoadBalancer, domain: example, addresses: [a, b, c], externalDns: {enabled: true}}
listeners: {kafka: {external: {default: {enabled: true}}}}";
    let balanced = rendered(&import(&helm_release(values), ""));
    let last = balanced.iter().find(|object| object["metadata"]["name"] == "lb-rp-2").unwrap();
    assert_eq!(
        last["metadata"]["annotations"]["external-dns.alpha.kubernetes.io/hostname"],
        "c.example"
    );
    assert_eq!(last["spec"]["ports"][0]["port"], 31092);
}

#[test]
fn tls_and_authentication_are_carried_over() {
    let values = "auth: {sasl: {enabled: true, users: [{name: root, password: p}]}}
config: {cluster: {admin_api_require_auth: true, cloud_storage_secret_key: s}}
tls: {certs: {own: {caEnabled: false, secretRef: {name: bought}}}}
listeners: {kafka: {external: {
  bare: {port: 30001},
  strict: {port: 30002, authenticationMethod: mtls_identity,
           tls: {cert: own, requireClientAuth: true, trustStore: {configMapKeyRef: {name: clients, key: ca}}}}}}}";
    let column = |import: &Run, list: &str, key: &str| -> Value {
        let config = file(import, "redpanda.yaml");
        items(&config["redpanda"][list]).map(|item| item[key].clone()).collect()
    };
    let run = import(values, "");
    assert_eq!(
        column(&run, "kafka_api", "authentication_method"),
        json!(["sasl", "sasl", "mtls_identity"])
    );
    assert_eq!(column(&run, "kafka_api_tls", "require_client_auth"), json!([false, false, true]));
    let bootstrap = file(&run, "bootstrap.yaml");
    for switch in ["admin_api_require_auth", "enable_sasl", "kafka_enable_authorization"] {
        assert_eq!(bootstrap[switch], true, "{switch}");
    }
    assert_eq!(bootstrap["superusers"], json!(["kubernetes-controller", "root"]));
    assert!(run.stdout.contains("secretName: bought") && run.stdout.contains("name: clients"));
    for secret in ["redpanda-users", "redpanda-properties"] {
        assert!(run.stderr.contains(&format!("left out: the Secret {secret},")), "{}", run.stderr);
    }
    assert_eq!(
        column(&import(values, "--chart-version 26.2"), "kafka_api_tls", "name"),
        json!(["internal", "strict"])
    );
}

#[test]
fn all_that_cannot_be_carried_over_is_refused_together() {
    let values = "external: {addresses: [$PREFIX_TEMPLATE], prefixTemplate: $(hostname), domain: '{{ .Values.zone }}'}
config: {cluster: {sasl_kerberos_keytab: /k}, node: {kafka_api_tls: [{name: a}]}}
listeners: {kafka: {tls: {requireClientAuth: true}, external: {
  from-outside-a: {port: 30001, tls: {cert: none}, authenticationMethod: magic},
  from-outside-b: {port: 30002, type: tlsroute, advertisedPorts: [1, 2]}}}}";
    let run = import(values, "");
    assert_eq!((run.status, run.stdout.as_str()), (1, ""));
    let errors: Vec<_> = run.stderr.lines().filter(|line| line.starts_with("error")).collect();
    insta::assert_snapshot!(errors.join("\n"));
}

#[test]
fn nothing_is_dropped_or_shown_unannounced() {
    let values = "external: {type: LoadBalancer, domain: example, externalDns: {enabled: true}}
listeners: {schemaRegistry: {external: {own: {port: 30001}}}}";
    assert!(import(values, "").stdout.contains("externalDns: true"));
    assert!(
        import("statefulset: {replica: 5}", "").stderr.contains("left out: statefulset.replica")
    );

    let by_address = "external: {addresses: [$HOST_IP_ADDRESS]}\nlisteners: {kafka: {external: {own: {port: 30001}}}}";
    assert!(import(by_address, "").stdout.contains("address: $(HOST_IP)"));

    let run = import("config: {cluster: {some_oauth_token: hunter2}}", "");
    assert!(run.stderr.contains("left out: the Secret redpanda-properties"), "{}", run.stderr);
    assert!(!(run.stdout + &run.stderr).contains("hunter2"));
}
