//! ConfigMaps and Secrets that a pod reads only at start.

use portwarden_e2e::Test;
use serde_json::{Value, json};

use crate::fixtures::{
    changes_by_the_operator, config_map, of, page, ready, refused, secret, wait_for_the_operator,
    web, web_container,
};

fn greeting_from(source: &Value) -> String {
    let container = web_container(json!({"env": [{"name": "GREETING", "valueFrom": source}]}));
    web("web", json!({"template": {"spec": {"containers": [container]}}}))
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_variable_from_a_config_map_rolls_the_pods_when_its_key_changes() {
    let t = Test::start();
    t.apply(&config_map("texts", &json!({"greeting": "one"})));
    t.apply(&greeting_from(&json!({"configMapKeyRef": {"name": "texts", "key": "greeting"}})));
    let old = ready(&t, "web", 1);
    assert_eq!(page(&old[0]), "one");

    let changes = changes_by_the_operator(&t);
    t.patch("configmap/texts", json!({"data": {"unread": "key"}}));
    wait_for_the_operator(&t);
    assert_eq!(changes_by_the_operator(&t), changes);

    t.patch("configmap/texts", json!({"data": {"greeting": "two"}}));
    assert_eq!(page(&t.replaced_pods(&of("web"), 1, &old)[0]), "two");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_variable_from_a_secret_is_waited_for_and_never_shown() {
    let t = Test::start();
    t.apply(&greeting_from(&json!({"secretKeyRef": {"name": "password", "key": "value"}})));
    refused(&t, "web", &["Secret password"]);

    t.apply(&secret("password", &json!({"value": "hunter1"})));
    let old = ready(&t, "web", 1);
    t.apply(&secret("password", &json!({"value": "hunter2"})));
    assert_eq!(page(&t.replaced_pods(&of("web"), 1, &old)[0]), "hunter2");

    for kind in ["workloads", "deployments", "pods", "events"] {
        assert!(!Value::from(t.list(kind, "")).to_string().contains("hunter"), "{kind}");
    }
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_config_without_reload_is_expanded_and_rolls_the_pods() {
    let t = Test::start();
    let set = |text: &str| t.apply(&config_map("site", &json!({"index.html": text})));
    let container = web_container(
        json!({"args": ["-c", "exec httpd -f -h /site -p $(LISTENER_HTTP_ADDRESS)"]}),
    );
    let config = json!({"configMap": "site", "mountPath": "/site"});
    set("on $(LISTENER_HTTP_PORT), not $(HOME)");
    t.apply(&web(
        "web",
        json!({"config": config, "template": {"spec": {"containers": [container]}}}),
    ));
    let old = ready(&t, "web", 1);
    assert_eq!(page(&old[0]), "on 8080, not $(HOME)");

    set("new");
    assert_eq!(page(&t.replaced_pods(&of("web"), 1, &old)[0]), "new");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_mounted_secret_rolls_the_pods_unless_the_volume_is_live() {
    let t = Test::start();
    let container =
        web_container(json!({"volumeMounts": [{"name": "keys", "mountPath": "/keys"}]}));
    let pod = json!({"containers": [container], "volumes": [{"name": "keys", "secret": {"secretName": "keys"}}]});
    t.apply(&secret("keys", &json!({"key": "one"})));
    t.apply(&web("at-start", json!({"template": {"spec": pod}})));
    t.apply(&web("live", json!({"template": {"spec": pod}, "liveVolumes": ["keys"]})));
    let (at_start, live) = (ready(&t, "at-start", 1), ready(&t, "live", 1));

    t.apply(&secret("keys", &json!({"key": "two"})));
    t.replaced_pods(&of("at-start"), 1, &at_start);
    assert_eq!(t.pods(&of("live")), live);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn pods_are_not_rolled_into_a_variable_that_breaks_a_listener() {
    let t = Test::start();
    let set =
        |address: &str| t.apply(&config_map("env", &json!({"METRICS_BIND_ADDRESS": address})));
    let container = web_container(json!({"envFrom": [{"configMapRef": {"name": "env"}}]}));
    set(":9090");
    t.apply(&web("web", json!({"template": {"spec": {"containers": [container]}}})));
    let pods = ready(&t, "web", 1);

    set("[::1]:77777");
    refused(&t, "web", &["METRICS_BIND_ADDRESS", "not between 1 and 65535"]);
    wait_for_the_operator(&t);
    assert_eq!(t.get("deployment/web")["metadata"]["generation"], 1);
    set(":9090");
    assert_eq!(ready(&t, "web", 1), pods);
}
