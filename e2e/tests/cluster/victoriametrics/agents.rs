//! examples/victoriametrics/two-agents.yaml as it is shipped.

use std::collections::BTreeSet;

use anyhow::ensure;
use portwarden_e2e::{
    Namespace, Run, Test,
    cluster::{self, CONTROL_PLANE},
    eventually, find, items, text,
};
use serde_json::{Value, json};

use super::{EXAMPLES, app, exporter, reaches, resource};
use crate::fixtures::{changes_by_the_operator, wait_for_the_operator};

/// The agents, with the port and the number of pods of each.
const AGENTS: [(&str, u16, usize); 3] =
    [("node", 8429, 3), ("control-plane", 8430, 1), ("cluster", 8429, 1)];

const LIMITED: &str = "
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMStaticScrape
metadata: {name: limited, annotations: {portwarden.dev/node-selector: node-role.kubernetes.io/control-plane}}
spec: {jobName: limited, targetEndpoints: [{targets: ['localhost:2381'], interval: 2s}]}
";

/// Alone, as the example has fixed ports, lives in `default`, and selects the scrapes of every namespace.
#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn three_agents_scrape_every_target_once() {
    let t = Test::start_alone();
    let home = Namespace::new("default");
    let files = [
        format!("--filename={EXAMPLES}/two-agents.yaml"),
        format!("--filename={EXAMPLES}/../two-agents/targets.yaml"),
    ];
    let mut remove = home.kubectl(["delete", "--ignore-not-found"]);
    remove.args(&files);
    t.defer(move || {
        let home = Namespace::new("default");
        if std::thread::panicking() {
            home.report();
        }
        remove.read();
        home.ready_pods("", 0);
        home.until_gone("clusterrole/monitoring:default:vmagent-node");
    });
    home.kubectl(["apply"]).args(&files).read();
    let scrape =
        json!({"selector": {"matchLabels": {"app": "shop"}}, "endpoints": [{"port": "metrics"}]});
    t.apply(
        &(exporter("shop", "metrics", "metrics") + &resource("VMServiceScrape", "shop", &scrape)),
    );
    t.apply(&resource(
        "VMServiceScrape",
        "bad",
        &json!({"endpoints": [{"port": "metrics", "interval": "often"}]}),
    ));

    for object in ["vmsingle/store", "vmagent/node", "vmagent/control-plane", "vmagent/cluster"] {
        reaches(&home, object, "operational");
    }
    let on_each_node =
        ["kubelet", "kubelet-cadvisor", "node-exporter", "vmagent-node", "vmagent-node"];
    let elsewhere = [
        "etcd",
        "shop",
        "vmagent-cluster",
        "vmagent-cluster-reloader-http",
        "vmagent-control-plane",
        "vmagent-control-plane",
        "vmsingle-store",
    ];
    let mut jobs = [&on_each_node[..], &on_each_node, &on_each_node, &elsewhere].concat();
    until_scraped_once(&home, &mut jobs);
    reaches(&t, "vmservicescrape/shop", "operational");
    assert!(
        text(&reaches(&t, "vmservicescrape/bad", "failed")["reason"])
            .starts_with("spec.endpoints[0].interval")
    );

    let pods = home.pods(&app("vmagent"));
    t.apply(LIMITED);
    reaches(&t, "vmstaticscrape/limited", "ignored");
    home.patch("vmagent/node", json!({"spec": {"selectAllByDefault": true}}));
    reaches(&t, "vmstaticscrape/limited", "operational");
    jobs.push("limited");
    let targets = until_scraped_once(&home, &mut jobs);
    let limited = targets.iter().find(|(_, target)| target["labels"]["job"] == "limited");
    assert_eq!(limited.unwrap().0, CONTROL_PLANE);
    let status = reaches(&home, "vmagent/node", "operational");
    let remarks = text(&find(&status["conditions"], "type", "Remarks")["message"]);
    assert!(
        remarks.contains(&format!("VMServiceScrape {}/shop is left out", t.name())),
        "{remarks}"
    );

    refusals_change_nothing(&t, &home);
    assert_eq!(home.pods(&app("vmagent")), pods);
}

fn refusals_change_nothing(t: &Test, home: &Namespace) {
    const SECOND: &str = "vmagent/control-plane";
    wait_for_the_operator(t);
    let before = changes_by_the_operator(home);
    let reloader = |address| json!({"configReloaderExtraArgs": {"http.listenAddr": address}});
    for (wrong, right, word) in [
        (reloader("127.0.0.1:8435"), reloader("127.0.0.1:8436"), "8435"),
        (json!({"noSuchField": "x"}), json!({"noSuchField": null}), "spec.noSuchField"),
    ] {
        let patch = format!("--patch={}", json!({"spec": wrong}));
        let reply = home.kubectl(["patch", SECOND, "--type=merge", &patch]).output().unwrap();
        let warning = String::from_utf8(reply.stderr).unwrap();
        assert!(warning.contains("Warning: error[") && warning.contains(word), "{warning}");
        assert!(text(&reaches(home, SECOND, "failed")["reason"]).contains(word));
        home.patch(SECOND, json!({"spec": right}));
        reaches(home, SECOND, "operational");
    }
    assert_eq!(changes_by_the_operator(home), before);
}

/// Waits until the agents have one target for each of `jobs` and no other, all up. Returns them with their agents' nodes.
#[track_caller]
fn until_scraped_once(home: &Namespace, jobs: &mut [&str]) -> Vec<(String, Value)> {
    jobs.sort_unstable();
    eventually("every target is up", || {
        let mut targets = Vec::new();
        for (agent, port, count) in AGENTS {
            for pod in home.ready_pods(
                &format!("{},app.kubernetes.io/instance={agent}", app("vmagent")),
                count,
            ) {
                let host = if agent == "cluster" { &pod.ip } else { "127.0.0.1" };
                let answer =
                    cluster::http_get(&pod.node, &format!("http://{host}:{port}/api/v1/targets"))?;
                let answer: Value = serde_json::from_str(&answer)?;
                targets.extend(
                    items(&answer["data"]["activeTargets"])
                        .iter()
                        .map(|target| (pod.node.clone(), target.clone())),
                );
            }
        }
        let mut seen: Vec<_> =
            targets.iter().map(|(_, target)| text(&target["labels"]["job"])).collect();
        seen.sort_unstable();
        ensure!(seen == jobs, "{seen:?}");
        let mut places = BTreeSet::new();
        for (node, target) in &targets {
            let url = text(&target["scrapeUrl"]);
            ensure!(target["health"] == "up" && target["lastSamplesScraped"] != 0, "{target:#}");
            ensure!(
                places.insert((url.contains("127.0.0.1").then_some(node), url)),
                "{url} is scraped twice"
            );
        }
        Ok(targets)
    })
}
