//! `scrape-target-mismatch`, as a real scraper sees it.

use anyhow::ensure;
use portwarden_e2e::{Test, cluster, eventually, find, text};
use serde_json::{Value, json};

use super::claims::{apply_clean, apply_predicted};
use super::manifests::{declaring, pod, template};
use super::outcomes::running;
use crate::fixtures::{config_map, document};

const SCRAPER_ACCESS: &str = r"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: scraper}
rules: [{apiGroups: [''], resources: [pods], verbs: [list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: scraper}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: scraper}
subjects: [{kind: ServiceAccount, name: default}]
";

const SCRAPE_ANNOTATED_PODS: &str = r"
scrape_configs:
- job_name: pods
  scrape_interval: 2s
  kubernetes_sd_configs: [{role: pod, namespaces: {own_namespace: true}}]
  relabel_configs:
  - {source_labels: [__meta_kubernetes_pod_annotation_prometheus_io_scrape], regex: 'true', action: keep}
  - source_labels: [__meta_kubernetes_pod_ip, __meta_kubernetes_pod_annotation_prometheus_io_port]
    separator: ':'
    target_label: __address__
";

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn an_annotation_with_the_wrong_port_leaves_the_target_down() {
    let t = Test::start();
    let annotated = |name, port: &str| {
        let mut pod = template(name, json!({"containers": [declaring(9100)]}));
        pod["metadata"]["annotations"] =
            json!({"prometheus.io/scrape": "true", "prometheus.io/port": port});
        document("v1", "Pod", name, pod)
    };
    apply_predicted(
        &t,
        "scrape-target-mismatch",
        "every scrape is refused",
        &annotated("broken", "9101"),
    );
    apply_clean(&t, &annotated("fixed", "9100"));
    let [broken, fixed] = ["broken", "fixed"].map(|app| running(&t, app));

    let scraper = json!({
        "volumes": [{"name": "config", "configMap": {"name": "scraper"}}],
        "containers": [{
            "name": "main", "image": "victoriametrics/victoria-metrics:v1.112.0",
            "args": ["-promscrape.config=/config/scrape.yaml", "-storageDataPath=/tmp/data"],
            "volumeMounts": [{"name": "config", "mountPath": "/config"}],
        }],
    });
    let config = config_map("scraper", &json!({"scrape.yaml": SCRAPE_ANNOTATED_PODS}));
    t.apply(&[SCRAPER_ACCESS, &config, &pod("scraper", scraper)].concat());
    let scraper = running(&t, "scraper");
    eventually("one target is up and the other refused", || {
        let page = cluster::http_get(
            &scraper.node,
            &format!("http://{}:8428/api/v1/targets", scraper.ip),
        )?;
        let targets: Value = serde_json::from_str(&page)?;
        let target = |ip, port| {
            find(
                &targets["data"]["activeTargets"],
                "scrapeUrl",
                &format!("http://{ip}:{port}/metrics"),
            )
        };
        ensure!(target(&fixed.ip, 9100)["health"] == "up", "{page}");
        ensure!(
            text(&target(&broken.ip, 9101)["lastError"]).contains("connection refused"),
            "{page}"
        );
        Ok(())
    });
}
