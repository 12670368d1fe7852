//! Monitors and rules that are written for other programs, or that Portwarden lacks, run by the real programs.

use std::time::{Duration, SystemTime};

use anyhow::ensure;
use portwarden_e2e::{Run, Test, cluster, eventually, find, items, portwarden, text};
use serde_json::{Value, json};

use super::{TAG, app, exporter, reaches, resource};
use crate::fixtures::{document, install_stand_in_crds, secret};

const MONITOR: &str = "
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {name: token}
spec:
  bodySizeLimit: 1MB
  selector: {matchLabels: {app: d}}
  endpoints: [{port: a, bearerTokenFile: /etc/prometheus/secrets/token/value}]
";

fn get(url: &str) -> anyhow::Result<Value> {
    Ok(serde_json::from_str(&cluster::http_get("node1", url)?)?)
}

/// Alone, as it installs CRDs and selects the monitors of every namespace.
#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn prometheus_monitors_are_scraped_and_a_kind_that_we_lack_is_named() {
    let t = Test::start_alone();
    install_stand_in_crds(
        &t,
        "monitoring.coreos.com",
        "v1",
        &["ServiceMonitor", "PodMonitor", "Probe"],
    );
    install_stand_in_crds(&t, "operator.victoriametrics.com", "v1", &["VMAnomalyConfig"]);
    let settings = format!(
        "spec: {{image: {{tag: {TAG}}}, useDefaultResources: false, scrapeInterval: 2s, secrets: [token], selectAll"
    );
    let objects = include_str!("inputs/prometheus-objects-dropped.yaml")
        .replace(", namespace: default", "")
        .replace("http://x/", "http://127.0.0.1:1/")
        .replace("spec: {selectAll", &settings);
    t.apply(&secret("token", &json!({"value": "made-up"})));
    t.apply(&(objects + &exporter("d", "admin", "a") + MONITOR));

    let agent = &t.ready_pods(&app("vmagent"), 1)[0];
    eventually("the target of each monitor is scraped", || {
        let answer = get(&format!("http://{}:8429/api/v1/targets", agent.ip))?;
        for (kind, name) in
            [("pod", "dragonfly"), ("service", "h2"), ("service", "lim"), ("service", "token")]
        {
            let pool = format!("{kind}Scrape/{}/{name}/0", t.name());
            let is_scraped = |target: &Value| {
                target["discoveredLabels"]["job"] == pool
                    && target["health"] == "up"
                    && target["lastSamplesScraped"] != 0
            };
            ensure!(
                items(&answer["data"]["activeTargets"]).iter().any(is_scraped),
                "{pool}: {answer}"
            );
        }
        Ok(())
    });
    let probe = format!("probe/{}/ping", t.name());
    assert!(
        get(&format!("http://{}:8429/api/v1/targets", agent.ip))
            .unwrap()
            .to_string()
            .contains(&probe)
    );
    let status = reaches(&t, "vmagent/a", "operational");
    let remarks = text(&find(&status["conditions"], "type", "Remarks")["message"]);
    assert!(remarks.contains("spec.targetLimit"), "{remarks}");

    let check_before_switching = || {
        let mut check = portwarden(["takeover", "--namespace", t.name()]);
        check.try_read().map_err(|error| format!("{error:#}"))
    };
    check_before_switching().unwrap();
    t.apply(&document(
        "operator.victoriametrics.com/v1",
        "VMAnomalyConfig",
        "odd",
        json!({"spec": {}}),
    ));
    assert!(
        text(&reaches(&t, "vmanomalyconfig/odd", "failed")["reason"]).contains("VMAnomalyConfig")
    );
    assert!(check_before_switching().unwrap_err().contains("VMAnomalyConfig odd"));
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn rules_with_built_in_templates_fire_beside_a_bad_one() {
    let t = Test::start();
    let alert = json!({
        "image": {"tag": TAG},
        "useDefaultResources": false,
        "evaluationInterval": "1s",
        "datasource": {"url": "http://vmsingle-store:8429"},
        "notifier": {"url": "http://127.0.0.1:9093"},
        "ruleSelector": {},
    });
    let store = json!({"image": {"tag": TAG}, "useDefaultResources": false});
    let bad =
        json!({"alert": "A", "expr": "up == 0", "annotations": {"summary": "{{ $$labels.job }}"}});
    t.apply(
        &[
            include_str!("inputs/valid-query-refused.yaml").replace(", namespace: monitoring", ""),
            resource("VMRule", "bad", &json!({"groups": [{"name": "bad", "rules": [bad]}]})),
            resource("VMSingle", "store", &store),
            resource("VMAlert", "main", &alert),
        ]
        .concat(),
    );

    // vmalert asks for a time half a minute back.
    let time = (SystemTime::UNIX_EPOCH.elapsed().unwrap().saturating_sub(Duration::from_mins(1)))
        .as_millis();
    let store = &t.ready_pods(&app("vmsingle"), 1)[0];
    cluster::on_network_of("node1", "curl")
        .args(["--silent", "--fail", "--noproxy", "*", "--data-binary", "@-"])
        .arg(format!("http://{}:8429/api/v1/import/prometheus", store.ip))
        .input(&format!(
            "node_filesystem_avail_bytes 5 {time}\nnode_filesystem_size_bytes 100 {time}\n"
        ))
        .read();
    let vmalert = &t.ready_pods(&app("vmalert"), 1)[0];
    eventually("both rules fire", || {
        let answer = get(&format!("http://{}:8080/api/v1/alerts", vmalert.ip))?;
        let firing =
            items(&answer["data"]["alerts"]).iter().filter(|alert| alert["state"] == "firing");
        let mut names: Vec<_> = firing.map(|alert| text(&alert["name"])).collect();
        names.sort_unstable();
        ensure!(names == ["DiskFull", "Watchdog"], "{answer}");
        Ok(())
    });
    reaches(&t, "vmrule/disks", "operational");
    assert!(text(&reaches(&t, "vmrule/bad", "failed")["reason"]).contains("annotations.summary"));
}
