//! Programs that ask for credentials and send them, in a namespace with a quota.

use anyhow::ensure;
use base64::prelude::{BASE64_STANDARD, Engine};
use portwarden_e2e::{Run, Test, cluster, eventually, items};
use serde_json::{Value, json};

use super::{app, reaches, resource};

/// Every credential has `hunter` in it.
const STACK: &str = r#"
apiVersion: v1
kind: ResourceQuota
metadata: {name: all}
spec: {hard: {requests.cpu: "9", requests.memory: 9Gi, limits.cpu: "9", limits.memory: 9Gi}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: usual}
spec: {limits: [{type: Container, min: {cpu: 20m}, maxLimitRequestRatio: {cpu: "8"}}]}
---
apiVersion: v1
kind: Secret
metadata: {name: keys}
stringData: {password: hunter-variable, reload: "hunter-file\n"}
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMSingle
metadata: {name: store}
spec:
  image: {tag: v1.112.0}
  resources: {requests: {cpu: 130m}, limits: {cpu: "1"}}
  extraArgs: {httpAuth.username: me, httpAuth.password: hunter-one, search.latencyOffset: 1s}
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMAgent
metadata: {name: main}
spec:
  image: {tag: v1.112.0}
  scrapeInterval: 1s
  serviceScrapeSelector: {}
  remoteWrite: [{url: "http://me:hunter-one@vmsingle-store:8429/api/v1/write", headers: ["X-Secret: hunter-header"]}]
  secrets: [keys]
  extraArgs: {reloadAuthKey: "file:///etc/vm/secrets/keys/reload", metricsAuthKey: "hunter&$$(A)%"}
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMAlert
metadata: {name: main}
spec:
  image: {tag: v1.112.0}
  ruleSelector: {}
  evaluationInterval: 1s
  datasource: {url: "http://vmauth-main:8427", headers: ["Authorization: Bearer hunter-token"]}
  remoteWrite: {url: "http://me:hunter-one@vmsingle-store:8429", flushInterval: 1s}
  extraArgs: {httpAuth.username: me}
  extraEnvs: [{name: httpAuth_password, valueFrom: {secretKeyRef: {name: keys, key: password}}}]
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMAuth
metadata: {name: main}
spec:
  image: {tag: v1.79.5}
  serviceAccountName: default
  userSelector: {}
  configReloadAuthKeySecret: {name: keys, key: password}
"#;

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn programs_with_logins_reload_and_are_scraped_and_show_no_credential() {
    let t = Test::start();
    cluster::image("victoriametrics/vmauth:v1.79.5", "/usr/bin/vmauth", &["/usr/bin/vmauth"]);
    t.apply(STACK);
    for parent in ["vmsingle/store", "vmagent/main", "vmalert/main", "vmauth/main"] {
        reaches(&t, parent, "operational");
    }
    let account = format!("--as=system:serviceaccount:{}:default", t.name());
    let may_read =
        t.kubectl(["auth", "can-i", "get", "secret/vmauth-config-main", &account]).output();
    assert_eq!(may_read.unwrap().stdout, b"no\n");

    // Each of these takes a reload: by a key in a file, through the volume by a key in a variable, and by a password.
    let store = "http://vmsingle-store:8429";
    let login = format!("Authorization: Basic {}", BASE64_STANDARD.encode("me:hunter-one"));
    let route = json!({"static": {"url": store}, "headers": [login]});
    let rule = json!({"name": "a", "rules": [{"record": "recorded", "expr": "vector(1)"}]});
    let scrape =
        json!({"selector": {"matchLabels": {"no": "such"}}, "endpoints": [{"port": "http"}]});
    // The user before the rule, as this vmauth answers an unknown token by quoting it, and vmalert logs the answer.
    for (kind, spec) in [
        ("VMServiceScrape", scrape),
        ("VMUser", json!({"bearerToken": "hunter-token", "targetRefs": [route]})),
        ("VMRule", json!({"groups": [rule]})),
    ] {
        t.apply(&resource(kind, "new", &spec));
        reaches(&t, &format!("{}/new", kind.to_lowercase()), "operational");
    }
    for job in ["vmsingle-store", "vmagent-main", "vmalert-main"] {
        stores(&t, "hunter-one", &format!("up%7Bjob=%22{job}%22%7D"));
    }
    stores(&t, "hunter-one", "recorded");
    assert_shows_nothing(&t);

    let old = t.ready_pods(&app("vmsingle"), 1);
    t.patch("vmsingle/store", json!({"spec": {"extraArgs": {"httpAuth.password": "hunter-two"}}}));
    t.replaced_pods(&app("vmsingle"), 1, &old);
    stores(&t, "hunter-two", "vector(1)");
    eventually("the old password's Secret is gone", || {
        let secrets = t.list("secrets", &app("vmsingle"));
        let is_credentials =
            |secret: &&Value| secret["metadata"]["name"].to_string().contains("-credentials-");
        ensure!(secrets.iter().filter(is_credentials).count() == 1);
        Ok(())
    });
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_paused_resource_does_not_leave_the_default_account_its_secret() {
    let t = Test::start();
    t.apply(&resource(
        "VMAuth",
        "main",
        &json!({"serviceAccountName": "default", "replicaCount": 0}),
    ));
    let role = "role/vmauth-main-reloader";
    let rules = t.until(role, "exists", |_| true)["rules"].take();
    t.patch("vmauth/main", json!({"spec": {"paused": true}}));
    reaches(&t, "vmauth/main", "paused");

    // The rule that a Role had when any account got it.
    let on_secret = json!({"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["vmauth-config-main"], "verbs": ["get"]});
    t.patch(role, json!({"rules": [on_secret, rules[0]]}));
    t.until(role, "has only its own rules", |role| role["rules"] == rules);
}

/// Waits until the store answers 1 to `query`.
#[track_caller]
fn stores(t: &Test, password: &str, query: &str) {
    let ip = &t.ready_pods(&app("vmsingle"), 1)[0].ip;
    let url = format!("http://me:{password}@{ip}:8429/api/v1/query?nocache=1&query={query}");
    eventually(&format!("{query} is 1"), || {
        let answer: Value = serde_json::from_str(&cluster::http_get("node1", &url)?)?;
        let series = items(&answer["data"]["result"]);
        ensure!(series.iter().any(|series| series["value"][1] == "1"), "{answer}");
        Ok(())
    });
}

fn assert_shows_nothing(t: &Test) {
    let kinds = ["pods", "deployments", "events", "vmservicescrapes"];
    let objects = kinds.into_iter().flat_map(|kind| t.list(kind, ""));
    let parents = ["vmsingles", "vmagents", "vmalerts", "vmauths"].into_iter();
    let statuses =
        parents.flat_map(|kind| t.list(kind, "")).map(|mut parent| parent["status"].take());
    for object in objects.chain(statuses) {
        assert!(!object.to_string().contains("hunter"), "{object:#}");
    }
    for program in ["vmsingle", "vmagent", "vmalert", "vmauth"] {
        let pod = &t.ready_pods(&app(program), 1)[0];
        let log = t.kubectl(["logs", &pod.name, "--all-containers"]).read();
        assert!(!log.contains("hunter"), "{log}");
    }
    let agent = &t.ready_pods(&app("vmagent"), 1)[0];
    let url = format!("http://{}:8429/debug/pprof/cmdline", agent.ip);
    assert!(!cluster::http_get("node1", &url).unwrap().contains("hunter"));
}
