//! The fields that every program's pod has.

use serde_json::{Value, json};

use crate::{AGENT, refusals, rendered, resource};

fn pod(kind: &str, spec: &str) -> Value {
    let objects = rendered(&resource(kind, spec)).expansion.rendered;
    let mut pods = objects.into_iter().map(|mut object| object["spec"]["template"]["spec"].take());
    pods.find(Value::is_object).unwrap()
}

#[test]
fn strict_security_gives_way_to_a_written_context() {
    let strict = pod("VMSingle", "useStrictSecurity: true");
    assert_eq!(strict["securityContext"]["fsGroup"], 65534);
    assert_eq!(
        strict["containers"][0]["securityContext"]["capabilities"],
        json!({"drop": ["ALL"]})
    );
    let written = pod("VMSingle", "useStrictSecurity: true, securityContext: {runAsUser: 7}");
    assert_eq!(written["securityContext"], json!({"runAsUser": 7}));
}

#[test]
fn alertmanager_can_write_to_a_new_disk() {
    let with_disk = pod("VMAlertmanager", "storage: {volumeClaimTemplate: {}}");
    assert_eq!(with_disk["securityContext"]["fsGroup"], 65534);
    assert!(pod("VMAlertmanager", "")["securityContext"].is_null());
}

#[test]
fn without_automounting_only_those_that_call_the_api_get_a_token() {
    let with_token = |kind, spec: &str| {
        let pod = pod(kind, &format!("disableAutomountServiceAccountToken: true, {spec}"));
        assert_eq!(pod["automountServiceAccountToken"], false);
        let containers = pod["containers"].as_array().unwrap().iter();
        containers
            .map(|container| {
                container["volumeMounts"].to_string().matches("serviceaccount").count()
            })
            .collect::<Value>()
    };
    assert_eq!(with_token("VMAgent", AGENT), json!([1, 1]));
    assert_eq!(with_token("VMAuth", ""), json!([0, 1]));
    assert_eq!(with_token("VMSingle", ""), json!([0]));
    let own = "[{name: own, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}]";
    let by_hand = format!(
        "{AGENT}, volumes: [{{name: own, emptyDir: {{}}}}], volumeMounts: {own}, containers: [{{name: config-reloader, volumeMounts: {own}}}]"
    );
    assert_eq!(with_token("VMAgent", &by_hand), json!([1, 1]));
}

#[test]
fn the_keys_of_a_backup_leave_the_pod_template() {
    let variables = "{name: AZURE_STORAGE_ACCOUNT_KEY, value: hunter2}, {name: AZURE_STORAGE_ACCOUNT_CONNECTION_STRING, value: 'AccountKey=hunter2'}";
    let pod = pod(
        "VMSingle",
        &format!(
            "license: {{key: hunter2}}, vmBackup: {{destination: 'azblob://a', extraEnvs: [{variables}]}}"
        ),
    );
    assert!(!pod.to_string().contains("hunter2"), "{pod:#}");
}

#[test]
fn an_aggregation_that_would_stop_the_program_is_refused() {
    for (rule, field) in [
        ("outputs: [totl]", "outputs[0]"),
        ("outputs: [min, max], keep_metric_names: true", "keep_metric_names"),
        ("outputs: [min], dedup_interval: 45s", "dedup_interval"),
        ("outputs: ['quantiles(0.5)'], dedup_interval: 30s, by: [a], without: [b]", "without"),
    ] {
        let refusals = refusals(&resource(
            "VMSingle",
            &format!("streamAggrConfig: {{rules: [{{interval: 1m, {rule}}}]}}"),
        ));
        assert!(
            matches!(&refusals[..], [only] if only.starts_with(&format!("spec.streamAggrConfig.rules[0].{field}:"))),
            "{refusals:?}"
        );
    }
}

#[test]
fn a_spread_constraint_without_a_selector_counts_the_programs_own_pods() {
    let pod = pod(
        "VMAuth",
        "topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]",
    );
    assert_eq!(
        pod["topologySpreadConstraints"][0]["labelSelector"]["matchLabels"]["app.kubernetes.io/name"],
        "vmauth"
    );
}

#[test]
fn a_list_may_be_named_in_the_singular_and_a_tag_may_be_a_digest() {
    let store =
        pod("VMSingle", "extraEnv: [{name: A, value: b}], image: {tag: 'sha256:12'}")["containers"]
            [0]
        .take();
    assert!(store["env"].as_array().unwrap().contains(&json!({"name": "A", "value": "b"})));
    assert_eq!(store["image"], "victoriametrics/victoria-metrics@sha256:12");
}

#[test]
fn an_insert_port_is_open_for_both_protocols_and_a_renamed_port_keeps_its_service_name() {
    let ports =
        pod("VMSingle", "insertPorts: {graphitePort: '2003'}")["containers"][0]["ports"].take();
    assert_eq!((&ports[1]["containerPort"], &ports[2]["protocol"]), (&json!(2003), &json!("UDP")));
    let renamed = rendered(&resource("VMAlertmanager", "portName: http-web"));
    let port = renamed.object("Service", "vmalertmanager-a")["spec"]["ports"][0].take();
    assert_eq!((&port["name"], &port["targetPort"]), (&json!("http"), &json!("http-web")));
}

#[test]
fn a_claim_template_may_say_what_it_is() {
    let with = |kind| {
        refusals(&resource(
            "VMAlertmanager",
            &format!("storage: {{volumeClaimTemplate: {{apiVersion: v1, kind: {kind}}}}}"),
        ))
    };
    assert_eq!([with("PersistentVolumeClaim").len(), with("Pod").len()], [0, 1]);
}
