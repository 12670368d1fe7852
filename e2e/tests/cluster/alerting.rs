//! Rendered VMAlert, VMAlertmanager and VMAuth objects, with the real programs.

use anyhow::ensure;
use portwarden_e2e::{Run, Test, cluster, eventually, items, portwarden};
use serde_json::Value;

const STACK: &str = r#"
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMSingle
metadata: {name: store, namespace: NAMESPACE}
spec: {image: {tag: v1.79.5}, useDefaultResources: false}
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMAlertmanager
metadata: {name: main, namespace: NAMESPACE}
spec:
  image: {tag: v0.25.0}
  useDefaultResources: false
  replicaCount: 2
  extraArgs: {cluster.listen-address: ":9095"}
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMAlert
metadata: {name: main, namespace: NAMESPACE}
spec:
  image: {tag: v1.79.5}
  useDefaultResources: false
  evaluationInterval: 1s
  datasource: {url: "http://vmsingle-store:8429"}
  notifiers: [{selector: {}}]
  ruleSelector: {}
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMRule
metadata: {name: always, namespace: NAMESPACE}
spec:
  groups: [{name: always, rules: [{alert: Always, expr: vector(1)}]}]
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMAuth
metadata: {name: main, namespace: NAMESPACE}
spec:
  image: {tag: v1.79.5}
  useDefaultResources: false
  configReloaderExtraArgs: {http.listenAddr: ":8436"}
  userSelector: {}
"#;

const USER: &str = "---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMUser
metadata: {name: ada, namespace: NAMESPACE}
spec: {password: hunter2, targetRefs: [{crd: {kind: VMSingle, name: store}}]}
";

fn load_images() {
    cluster::image("victoriametrics/vmalert:v1.79.5", "/usr/bin/vmalert", &["/usr/bin/vmalert"]);
    cluster::image("victoriametrics/vmauth:v1.79.5", "/usr/bin/vmauth", &["/usr/bin/vmauth"]);
    // Debian's build reads the default templates from disk.
    let templates =
        ["default", "email"].map(|name| format!("/usr/share/prometheus/alertmanager/{name}.tmpl"));
    let [default, email] = templates.map(|path| format!("{path}:{path}"));
    let program = "/usr/bin/prometheus-alertmanager";
    cluster::image("prom/alertmanager:v0.25.0", program, &[program, &default, &email]);
}

fn render_and_apply(t: &Test, manifests: &str) {
    let manifests = manifests.replace("NAMESPACE", t.name());
    let rendered = portwarden(["render", "--show-credentials", "-"]).input(&manifests).read();
    t.apply(&rendered);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_rule_reaches_both_alertmanagers_and_a_new_user_gets_through() {
    let t = Test::start();
    load_images();
    render_and_apply(&t, STACK);

    for pod in t.ready_pods("app.kubernetes.io/name=vmalertmanager", 2) {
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

    let proxy = t.ready_pods("app.kubernetes.io/name=vmauth", 1);
    let ip = &proxy[0].ip;
    let query = || {
        cluster::http_get("node1", &format!("http://ada:hunter2@{ip}:8427/api/v1/query?query=1"))
    };
    assert!(query().is_err());
    render_and_apply(&t, &[STACK, USER].concat());
    assert!(eventually("the user to get through", query).contains("success"));
    cluster::http_get("node1", &format!("http://{ip}:8436/health")).unwrap();
}
