//! What keeps working while a `Workload` is refused, and which changes to claims are refused.

use portwarden_e2e::{Run, Test, find};
use serde_json::{Value, json};

use crate::fixtures::{config_map, greeting, http_with, merge, ready, refused, web, web_container};

/// Its pods fit no node.
fn unscheduled(mut spec: Value) -> String {
    merge(
        &mut spec,
        json!({"template": {"spec": {"nodeSelector": {"example.test/pool": "empty"}}}}),
    );
    web("web", spec)
}

#[track_caller]
fn scales_and_gets_its_objects_back(t: &Test, replicas: u8) {
    let template = t.get("deployment/web")["spec"]["template"].take();
    t.kubectl(["scale", "workload/web", &format!("--replicas={replicas}")]).read();
    t.until("workload/web", "counts its pods", |seen| seen["status"]["replicas"] == replicas);
    for object in ["service/web", "deployment/web"] {
        let uid = t.get(object)["metadata"]["uid"].take();
        t.delete(object);
        t.until(object, "is made again", |seen| seen["metadata"]["uid"] != uid);
    }
    let spec = t.get("deployment/web")["spec"].take();
    assert_eq!((&spec["template"], &spec["replicas"]), (&template, &json!(replicas)));
    t.condition("workload/web", "Accepted", "False");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_refused_workload_scales_and_gets_its_objects_back() {
    let t = Test::start();
    let from = json!({"configMapKeyRef": {"name": "input", "key": "address"}});
    let listener = http_with(json!({"address": null, "addressFrom": from, "service": {}}));
    let mut spec = greeting("accepted");
    merge(&mut spec, json!({"replicas": 0, "listeners": [listener]}));
    t.apply(&(config_map("input", &json!({"address": ":8080"})) + &unscheduled(spec)));
    ready(&t, "web", 0);

    t.patch("workload/web", json!({"spec": {"template": {"spec": {"dnsPolicy": "Often"}}}}));
    refused(&t, "web", &["dnsPolicy"]);
    scales_and_gets_its_objects_back(&t, 2);

    // Now the accepted spec does not render either.
    t.delete("configmap/input");
    refused(&t, "web", &["input"]);
    scales_and_gets_its_objects_back(&t, 3);

    // As for a resource that was refused before the operator kept records.
    t.patch(
        "secret/workload-web.accepted",
        json!({"stringData": {"accepted.json": r#"{"spec": {}, "objects": []}"#}}),
    );
    t.kubectl(["scale", "workload/web", "--replicas=1"]).read();
    t.until("deployment/web", "is scaled", |seen| seen["spec"]["replicas"] == 1);
    t.until("workload/web", "does not trust the edited record", |seen| {
        find(&seen["status"]["conditions"], "type", "Recorded").is_null()
    });
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_change_that_leaves_a_claim_behind_waits_for_an_annotation_that_names_it() {
    let t = Test::start();
    let with_claim = |name: &str, class: &str| {
        let requests = json!({"requests": {"storage": "1Mi"}});
        let claim = json!({"storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": requests});
        let container =
            web_container(json!({"volumeMounts": [{"name": name, "mountPath": "/data"}]}));
        json!({
            "mode": "StatefulSet",
            "replicas": 0,
            "volumeClaimTemplates": [{"metadata": {"name": name}, "spec": claim}],
            "template": {"spec": {"containers": [container]}},
        })
    };
    t.apply(&web("db", with_claim("data", "fast")));
    ready(&t, "db", 0);
    let uid = t.get("statefulset/db")["metadata"]["uid"].take();

    for spec in [
        with_claim("data", "slow"),
        json!({"mode": "StatefulSet", "replicas": 0}),
        json!({"mode": "Deployment", "replicas": 0}),
        with_claim("disk", "fast"),
    ] {
        t.apply(&web("db", spec));
        assert_eq!(t.condition("workload/db", "Accepted", "False")["reason"], "ClaimChanged");
        assert_eq!(t.get("statefulset/db")["metadata"]["uid"], uid);
    }
    let has_claim = |name: &str| {
        t.until("statefulset/db", &format!("has the claim {name}"), |set| {
            set["spec"]["volumeClaimTemplates"][0]["metadata"]["name"] == name
        });
    };
    t.delete("statefulset/db");
    has_claim("data");

    t.kubectl(["annotate", "workload/db", "portwarden.dev/allow-claim-change=data"]).read();
    has_claim("disk");
    t.kubectl(["annotate", "workload/db", "portwarden.dev/allow-claim-change-"]).read();
    ready(&t, "db", 0);
}
