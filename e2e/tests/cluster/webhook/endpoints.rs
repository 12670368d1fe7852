//! The operator's two ports, as clients see them.

use std::fs;

use portwarden_e2e::{Test, operator};
use serde_json::json;

use super::{bearer, expect_metric, https, metrics_reader};
use crate::fixtures::web;

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn metrics_need_a_token_and_permission() {
    let t = Test::start();
    let address = format!("{}:9435/metrics", operator::pod().ip);
    assert_eq!(https(&address, &[]).0, "401");
    assert_eq!(https(&address, &["--header", "Authorization: Bearer made-up"]).0, "401");
    assert_eq!(https(&address, &["--header", &bearer(&t, "default")]).0, "403");

    t.apply(&web("web", json!({"replicas": 0})));
    let reader = metrics_reader(&t);
    expect_metric(&reader, r#"portwarden_reconciles_total{controller="workload",result="ok"}"#);
    assert_eq!(https(&address, &["--header", &reader]).0, "200");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn bad_admission_requests_are_refused_and_the_next_is_answered() {
    let _t = Test::start();
    let address = format!("{}:9434/validate", operator::pod().ip);
    let oversized = tempfile::NamedTempFile::new().unwrap();
    fs::write(&oversized, vec![b' '; 8 << 20]).unwrap();
    assert_eq!(
        https(&address, &["--data-binary", &format!("@{}", oversized.path().display())]).0,
        "413"
    );
    assert_eq!(https(&address, &["--data", r#"{"request": ["#]).0, "400");

    let odd = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {}, "spec": {"template": 5}});
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "1", "namespace": "default", "name": "odd", "operation": "CREATE", "userInfo": {}, "object": odd,
        "kind": {"group": "apps", "version": "v1", "kind": "Deployment"},
        "resource": {"group": "apps", "version": "v1", "resource": "deployments"},
    }});
    let (code, body) = https(&address, &["--data", &review.to_string()]);
    assert!(code == "200" && body.contains(r#""allowed":true"#), "{code} {body}");
}
