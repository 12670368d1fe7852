//! Objects that pass our checks and that only the real program refuses.

use anyhow::ensure;
use portwarden_e2e::{Pod, Test, cluster, eventually, items, text};
use serde_json::{Value, json};

use crate::fixtures::{changes_by_the_operator, merge, wait_for_the_operator};
use crate::victoriametrics::{TAG, app, reaches, resource};

fn program(kind: &str, mut spec: Value) -> String {
    merge(&mut spec, json!({"image": {"tag": TAG}, "useDefaultResources": false}));
    resource(kind, "main", &spec)
}

/// A rule whose one alert has its name, and always fires.
fn good_rule(name: &str) -> String {
    let group = json!({"name": name, "rules": [{"alert": name, "expr": "vector(1)"}]});
    resource("VMRule", name, &json!({"groups": [group]}))
}

fn bad_rule(name: &str) -> String {
    let rules = json!([{"alert": name, "expr": "error | no_such_pipe ("}]);
    resource("VMRule", name, &json!({"groups": [{"name": name, "type": "vlogs", "rules": rules}]}))
}

#[track_caller]
fn fire(pod: &Pod, expected: &[&str]) {
    eventually(&format!("exactly {expected:?} fire"), || {
        let page = cluster::http_get("node1", &format!("http://{}:8080/api/v1/alerts", pod.ip))?;
        let page: Value = serde_json::from_str(&page)?;
        let alerts = items(&page["data"]["alerts"]).iter();
        let mut names: Vec<_> = alerts.map(|alert| text(&alert["name"])).collect();
        names.sort_unstable();
        ensure!(names == expected, "{names:?}");
        Ok(())
    });
}

#[track_caller]
fn is_rejected(t: &Test, object: &str) -> String {
    let reason = text(&reaches(t, object, "failed")["reason"]).to_owned();
    assert!(reason.contains("rejected it"), "{reason}");
    reason
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn good_rules_fire_beside_those_that_vmalert_rejects() {
    let t = Test::start();
    // The rules come first, so that the first pod cannot start.
    t.apply(&[bad_rule("bad"), good_rule("first"), good_rule("second")].concat());
    reaches(&t, "vmrule/second", "ignored");
    let alert = json!({
        "evaluationInterval": "1s",
        "datasource": {"url": "http://vmsingle-main:8429"},
        "extraArgs": {"notifier.blackhole": "true"},
        "ruleSelector": {},
    });
    t.apply(&[program("VMSingle", json!({})), program("VMAlert", alert)].concat());
    is_rejected(&t, "vmrule/bad");
    let old = t.ready_pods(&app("vmalert"), 1);
    fire(&old[0], &["first", "second"]);
    assert!(reaches(&t, "vmalert/main", "operational").to_string().contains("/bad is left out"));

    t.delete(&format!("pod/{}", old[0].name));
    let pod = t.replaced_pods(&app("vmalert"), 1, &old).remove(0);
    assert_eq!(pod.restarts, 0);

    t.apply(&[bad_rule("first"), good_rule("later")].concat());
    assert!(is_rejected(&t, "vmrule/first").contains("last accepted version stays"));
    reaches(&t, "vmrule/later", "operational");
    fire(&pod, &["first", "later", "second"]);

    t.apply(&good_rule("bad"));
    reaches(&t, "vmrule/bad", "operational");
    fire(&pod, &["bad", "first", "later", "second"]);

    reaches(&t, "vmalert/main", "operational");
    let before = changes_by_the_operator(&t);
    t.patch("vmalert/main", json!({"metadata": {"annotations": {"wake": "up"}}}));
    wait_for_the_operator(&t);
    assert_eq!(changes_by_the_operator(&t), before);
    assert_eq!(t.pods(&app("vmalert")), [pod]);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_user_that_vmauth_rejects_loses_its_old_password_and_blocks_nobody() {
    let t = Test::start();
    let user = |name: &str, password: &str, path: &str| {
        let target = json!({"static": {"url": format!("http://127.0.0.1:8427/health{path}")}});
        resource("VMUser", name, &json!({"password": password, "targetRefs": [target]}))
    };
    t.apply(&[user("ada", "old", ""), program("VMAuth", json!({"userSelector": {}}))].concat());
    reaches(&t, "vmuser/ada", "operational");
    let pod = t.ready_pods(&app("vmauth"), 1).remove(0);
    let get = |login: &str| cluster::http_get("node1", &format!("http://{login}@{}:8427/", pod.ip));
    get("ada:old").unwrap();

    t.apply(&[user("ada", "new", "?%{NO_SUCH_VARIABLE}"), user("bob", "his", "")].concat());
    assert!(!is_rejected(&t, "vmuser/ada").contains("stays"));
    reaches(&t, "vmuser/bob", "operational");
    get("bob:his").unwrap();
    assert!(format!("{:#}", get("ada:old").unwrap_err()).contains(" 401"));
}
