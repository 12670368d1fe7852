//! VMAlertmanagerConfig, with the real vmalert and Alertmanager.

use anyhow::ensure;
use portwarden_e2e::{Test, eventually, text};
use serde_json::{Value, json};

use super::{alerting::load_images, app, reaches, resource};
use crate::fixtures::secret;

/// The container `hook` keeps what is posted to it on the pod's loopback.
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
  terminationGracePeriodSeconds: 1
  preStopSleepSeconds: 0
  configNamespaceSelector:
    matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [OWN_TEAM, OTHER_TEAM]}]
  containers:
  - name: hook
    image: local/busybox:1
    args:
    - -c
    - |
      mkdir -p /tmp/www/cgi-bin && cd /tmp/www
      printf '%s\n' '#!/bin/sh' 'head -c "$CONTENT_LENGTH" >>/tmp/posted' 'printf "Content-Type: text/plain\r\n\r\n"' >cgi-bin/hook
      chmod +x cgi-bin/hook && exec httpd -f -p 127.0.0.1:9999
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMAlert
metadata: {name: main}
spec:
  image: {tag: v1.112.0}
  useDefaultResources: false
  evaluationInterval: 1s
  datasource: {url: "http://vmsingle-store:8429"}
  notifiers: [{selector: {namespaceSelector: {matchNames: [OWN_TEAM]}}}]
  ruleSelector: {}
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMRule
metadata: {name: always}
spec:
  groups:
  - name: always
    rules:
    - {alert: Ours, expr: vector(1), labels: {namespace: OWN_TEAM}}
    - {alert: Theirs, expr: vector(1), labels: {namespace: OTHER_TEAM}}
"#;

fn config(name: &str, spec: &Value) -> String {
    resource("VMAlertmanagerConfig", name, spec)
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn an_alert_reaches_its_teams_receiver_beside_the_bad_configs_of_another() {
    let t = Test::start();
    let other = t.second_namespace();
    load_images();
    t.apply(&STACK.replace("OWN_TEAM", t.name()).replace("OTHER_TEAM", other.name()));
    reaches(&t, "vmalertmanager/main", "operational");
    let pod = &t.ready_pods(&app("vmalertmanager"), 1)[0];

    // Only Alertmanager checks the names of days.
    let days = json!([{"name": "off", "time_intervals": [{"weekdays": ["someday"]}]}]);
    other.apply(&config("rejected", &json!({"time_intervals": days})));
    other.apply(&config("refused", &json!({"route": {"receiver": "undefined"}})));
    t.apply(&secret("hook", &json!({"url": "http://127.0.0.1:9999/cgi-bin/hook"})));
    let webhook = json!({"url_secret": {"name": "hook", "key": "url"}});
    let spec = json!({
        "route": {"receiver": "hook", "group_wait": "1s", "group_interval": "1s"},
        "receivers": [{"name": "hook", "webhook_configs": [webhook]}],
    });
    t.apply(&config("team", &spec));

    for (name, why) in [("rejected", "rejected it"), ("refused", "spec.route.receiver")] {
        let status = reaches(&other, &format!("vmalertmanagerconfig/{name}"), "failed");
        assert!(text(&status["reason"]).contains(why), "{status}");
    }
    reaches(&t, "vmalertmanagerconfig/team", "operational");
    let posted = eventually("the alert is posted", || {
        let posted = t.exec(&pod.name, "hook", "cat /tmp/posted")?;
        ensure!(posted.contains(r#""alertname":"Ours""#), "{posted}");
        Ok(posted)
    });
    assert!(!posted.contains("Theirs"), "{posted}");
    assert_eq!(t.ready_pods(&app("vmalertmanager"), 1)[0].restarts, 0);
}
