//! VMAlert, VMAlertmanager and VMAuth, with the real programs.

mod isolation;

use anyhow::ensure;
use portwarden_e2e::{Pod, Run, Test, cluster, eventually, items, text};
use serde_json::{Value, json};

use super::{app, reaches, resource};
use crate::fixtures::{secret, wait_for_the_operator};

const STACK: &str = r#"
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMSingle
metadata: {name: store}
spec: {image: {tag: v1.112.0}, useDefaultResources: false}
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMAlertmanager
metadata: {name: main}
spec:
  image: {tag: v0.25.0}
  useDefaultResources: false
  replicaCount: 2
  extraArgs: {cluster.listen-address: ":9095"}
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMAlert
metadata: {name: main}
spec:
  image: {tag: v1.112.0}
  useDefaultResources: false
  evaluationInterval: 1s
  datasource: {url: "http://vmsingle-store:8429"}
  notifiers: [{selector: {namespaceSelector: {matchNames: [NAMESPACE]}}}]
  ruleSelector: {}
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMRule
metadata: {name: always}
spec:
  groups: [{name: always, rules: [{alert: Always, expr: vector(1)}]}]
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMAuth
metadata: {name: main}
spec:
  image: {tag: v1.112.0}
  useDefaultResources: false
  configReloaderExtraArgs: {http.listenAddr: ":8436"}
  userSelector: {}
  replicaCount: 2
  initContainers: [{name: gate, image: "local/busybox:1", args: [-c, "until test -e /tmp/open; do sleep 1; done"]}]
"#;

pub(super) fn load_images() {
    // Debian's build reads the default templates from disk.
    let templates =
        ["default", "email"].map(|name| format!("/usr/share/prometheus/alertmanager/{name}.tmpl"));
    let [default, email] = templates.map(|path| format!("{path}:{path}"));
    let program = "/usr/bin/prometheus-alertmanager";
    cluster::image("prom/alertmanager:v0.25.0", program, &[program, &default, &email]);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_rule_reaches_both_alertmanagers_and_a_new_user_gets_through() {
    let t = Test::start();
    load_images();
    t.apply(&STACK.replace("NAMESPACE", t.name()));
    reaches(&t, "vmrule/always", "operational");

    for pod in t.ready_pods(&app("vmalertmanager"), 2) {
        let ip = &pod.ip;
        let get = |path: &str| -> anyhow::Result<Value> {
            Ok(serde_json::from_str(&cluster::http_get(
                "node1",
                &format!("http://{ip}:9093/api/v2/{path}"),
            )?)?)
        };
        eventually("the alert and the peer", || {
            let (alerts, status) = (get("alerts")?, get("status")?);
            ensure!(alerts[0]["labels"]["alertname"] == "Always", "{alerts}");
            ensure!(items(&status["cluster"]["peers"]).len() == 2, "{}", status["cluster"]);
            Ok(())
        });
    }

    a_user_is_applied_once_both_proxies_have_it(&t);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn an_alertmanager_that_is_replaced_starts_on_the_last_good_config() {
    let t = Test::start();
    load_images();
    let manager = |receiver: &str| {
        let config = json!({"route": {"receiver": receiver}, "receivers": [{"name": "known"}]});
        let spec = json!({
            "image": {"tag": "v0.25.0"},
            "useDefaultResources": false,
            "configRawYaml": config.to_string(),
        });
        resource("VMAlertmanager", "main", &spec)
    };
    t.apply(&manager("known"));
    reaches(&t, "vmalertmanager/main", "operational");
    let old = t.ready_pods(&app("vmalertmanager"), 1);
    t.apply(&manager("unknown"));
    let status = reaches(&t, "vmalertmanager/main", "failed");
    assert!(status.to_string().contains("ConfigRejected"), "{status}");

    t.delete(&format!("pod/{}", old[0].name));
    let new = &t.replaced_pods(&app("vmalertmanager"), 1, &old)[0];
    assert_eq!(new.restarts, 0);
    let page = cluster::http_get("node1", &format!("http://{}:9093/api/v2/status", new.ip));
    assert!(page.unwrap().contains("receiver: known"));
}

fn a_user_is_applied_once_both_proxies_have_it(t: &Test) {
    let proxies = eventually("both proxies have an address", || {
        let pods = t.pods(&app("vmauth"));
        ensure!(pods.len() == 2 && pods.iter().all(|pod| !pod.ip.is_empty()), "{pods:?}");
        Ok(pods)
    });
    let start = |pod: &Pod| {
        // The command fails until the gate runs, and once it has ended.
        eventually("the proxy starts", || {
            _ = t.exec(&pod.name, "gate", "touch /tmp/open");
            cluster::http_get("node1", &format!("http://{}:8436/health", pod.ip))
        });
    };
    start(&proxies[0]);

    // Somebody else's Secret has the name that this user's would get.
    t.apply(&secret("vmuser-eve", &json!({"note": "not the operator's"})));
    let spec = json!({"generatePassword": true, "targetRefs": [{"crd": {"kind": "VMSingle", "name": "store", "namespace": t.name()}}]});
    t.apply(&["eve", "ada"].map(|name| resource("VMUser", name, &spec)).concat());
    t.until("secret/vmuser-ada", "exists", |_| true);
    let password = t
        .kubectl(["get", "secret/vmuser-ada", "--template={{base64decode .data.password}}"])
        .read();
    let query = |pod: &Pod, password: &str| {
        cluster::http_get(
            "node1",
            &format!("http://ada:{password}@{}:8427/api/v1/query?query=1", pod.ip),
        )
    };
    eventually("the user gets through the first proxy", || query(&proxies[0], &password));
    t.until("vmauth/main", "has one current pod", |auth| {
        auth["status"].to_string().contains("1 of 2 pods run the current config")
    });
    wait_for_the_operator(t);
    reaches(t, "vmuser/ada", "expanding");

    start(&proxies[1]);
    let status = reaches(t, "vmuser/ada", "operational");
    assert_eq!(
        status["conditions"][0]["type"],
        format!("main.{}.vmauth.victoriametrics.com/Applied", t.name())
    );
    for proxy in &proxies {
        assert!(query(proxy, &password).unwrap().contains("success"));
        query(proxy, "wrong").unwrap_err();
    }
    assert!(text(&reaches(t, "vmuser/eve", "failed")["reason"]).contains("already exists"));
    let public = json!(["vmauths", "vmusers", "pods", "events"].map(|kind| t.list(kind, "")));
    assert!(!public.to_string().contains(&password));

    // A fault in the proxy's own spec must not keep an old login valid.
    t.patch("vmauth/main", json!({"spec": {"port": "77777"}}));
    reaches(t, "vmauth/main", "failed");
    query(&proxies[0], &password).unwrap();
    t.delete("vmuser/ada");
    for proxy in &proxies {
        eventually("the deleted user is shut out", || {
            let answer = query(proxy, &password);
            ensure!(
                answer.as_ref().is_err_and(|error| format!("{error:#}").contains(" 40")),
                "{answer:?}"
            );
            Ok(())
        });
    }
    t.patch("vmauth/main", json!({"spec": {"port": null}}));
    reaches(t, "vmauth/main", "operational");
}
