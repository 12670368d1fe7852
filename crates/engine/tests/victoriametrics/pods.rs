//! The fields that every program's pod has.

use serde_json::{Value, json};

use crate::{AGENT, rendered, resource};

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
        json!(Vec::from_iter(
            containers
                .map(|container| container["volumeMounts"].to_string().contains("serviceaccount"))
        ))
    };
    assert_eq!(with_token("VMAgent", AGENT), json!([true, true]));
    assert_eq!(with_token("VMAuth", ""), json!([false, true]));
    assert_eq!(with_token("VMSingle", ""), json!([false]));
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
