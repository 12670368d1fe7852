//! The controller, its update strategy and the reloader.

use portwarden_workload::{Input, Lowering, Observed, Workload, render};
use serde_json::json;

use crate::{container, object, offline, rendered, template, try_render, workload};

const RELOADING: &str = "listeners: [{name: http, address: ':80'}]\nconfig: {secret: s, mountPath: /c, reload: {listener: http}}";

/// A change to the pod template in this snapshot restarts every user's pods when they upgrade Portwarden.
#[test]
fn one_of_everything() {
    let rendered = rendered(
        "mode: StatefulSet
replicas: 3
listeners:
- {name: http, address: ':8080', probes: {readiness: {path: /ok}}, service: {port: 80}, metrics: {interval: 15s}}
- {name: peer, address: ':7000', probes: {liveness: {grpc: {}}}, service: {type: Headless}}
config:
  secret: web
  mountPath: /etc/web
  reload: {listener: http, confirm: {metric: reload_ok}, watchVolumes: [rules]}
disruptionBudget: {}
rollout: {maxUnavailable: 50%, gate: {listener: http, path: /recovered}}
volumeClaimTemplates: [{metadata: {name: data}, spec: {resources: {requests: {storage: 1Gi}}}}]
template: {spec: {volumes: [{name: rules, configMap: {name: rules}}]}}",
    );
    let documents: Vec<_> = rendered
        .objects
        .iter()
        .map(|object| serde_saphyr::to_string(&object.json).unwrap())
        .collect();
    insta::assert_snapshot!(documents.join("---\n"));
}

#[test]
fn a_pod_that_holds_a_host_port_gets_no_surge_by_default() {
    let limits = |extra: &str| {
        let rendered = rendered(&format!("listeners: [{{name: http, address: ':80'{extra}"));
        let limits = &object(&rendered, "Deployment")["spec"]["strategy"]["rollingUpdate"];
        json!([limits["maxSurge"], limits["maxUnavailable"]])
    };
    assert_eq!(limits("}]"), json!(["25%", "25%"]));
    assert_eq!(limits(", hostPort: 80}]"), json!([0, 1]));
    assert_eq!(limits("}]\ntemplate: {spec: {hostNetwork: true}}"), json!([0, 1]));
    assert_eq!(limits(", hostPort: 80}]\nrollout: {maxSurge: 1}"), json!([1, 0]));
}

#[test]
fn a_new_sidecar_image_waits_for_the_next_change_to_the_pod() {
    let pin = rendered(RELOADING).sidecar;
    let image_after_upgrade = |change: &str| {
        let mut workload = workload(&format!("{RELOADING}\n{change}"));
        workload["status"] = json!({"sidecar": pin});
        let rendered =
            try_render(&workload, &Observed { sidecar_image: "portwarden:2".into(), ..offline() })
                .unwrap();
        container(&rendered, 1)["image"].clone()
    };
    assert_eq!(image_after_upgrade(""), "portwarden:1");
    assert_eq!(image_after_upgrade("replicas: 5"), "portwarden:1");
    assert_eq!(image_after_upgrade("template: {metadata: {labels: {new: label}}}"), "portwarden:2");
}

#[test]
fn a_signal_is_sent_as_the_programs_user() {
    let rendered = rendered(
        "config: {configMap: c, mountPath: /c, reload: {signal: SIGHUP, process: nginx}}
template: {spec: {containers: [{name: app, securityContext: {runAsUser: 101}}]}}",
    );
    assert_eq!(template(&rendered)["spec"]["shareProcessNamespace"], true);
    assert_eq!(container(&rendered, 1)["securityContext"]["runAsUser"], 101);
}

#[test]
fn the_kubelet_expands_nothing_in_the_users_text() {
    let rendered =
        rendered(&RELOADING.replace("listener: http", "listener: http, path: '/r?uid=$(POD_UID)'"));
    let arguments = container(&rendered, 1)["args"].as_array().unwrap();
    assert!(
        arguments.contains(&json!("--reload-url=$(LISTENER_HTTP_URL)/r?uid=$$(POD_UID)")),
        "{arguments:?}"
    );
}

#[test]
fn a_lowered_workload_keeps_another_operators_selector_and_may_span_secrets() {
    let mut workload =
        Workload::from_json(&workload(&format!("mode: StatefulSet\n{RELOADING}"))).unwrap();
    workload.spec.lowering = Lowering {
        selector: [("app".into(), "theirs".into())].into(),
        brings_headless_service: true,
        further_secrets: vec!["s-1".into()],
        ..Lowering::default()
    };
    assert!(workload.inputs().contains(&Input::secret("s-1")));
    let rendered = render(&workload, &offline()).unwrap();
    let selector = &object(&rendered, "StatefulSet")["spec"]["selector"];
    assert_eq!(*selector, json!({"matchLabels": {"app": "theirs"}}));
    assert_eq!(template(&rendered)["metadata"]["labels"]["app"], "theirs");
    assert!(rendered.objects.iter().all(|object| object.json["kind"] != "Service"));
    let sources = &template(&rendered)["spec"]["volumes"][0]["projected"]["sources"];
    assert_eq!(*sources, json!([{"secret": {"name": "s"}}, {"secret": {"name": "s-1"}}]));
    assert!(!container(&rendered, 1)["args"].to_string().contains("--secret"));
}
