//! The reloader in real `Workload`s, with the real vmalert and vmagent.

use std::io::Write;

use anyhow::ensure;
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, write::GzEncoder};
use portwarden_e2e::{Pod, Run, Test, cluster, eventually, find, text};
use serde_json::{Value, json};

use crate::fixtures::{config_map, document, merge, of, ready, secret};

const WORKLOAD: &str = "workload/app";
const PORT: u16 = 8429;
const REPORT: &str = "portwarden.dev/config-report";

/// A vmagent that reloads `/etc/app/scrape.yaml` from the Secret `app`. `changes` is merged into its spec.
fn agent(changes: Value) -> String {
    let args = [
        "-httpListenAddr=$(LISTENER_HTTP_ADDRESS)",
        "-enableTCP6",
        "-promscrape.config=/etc/app/scrape.yaml",
        "-remoteWrite.url=$(LISTENER_HTTP_URL)/nowhere",
        "-remoteWrite.tmpDataPath=/tmp/queue",
    ];
    let container =
        json!({"name": "app", "image": "victoriametrics/vmagent:v1.112.0", "args": args});
    workload(&container, changes)
}

/// A vmalert whose reloads are confirmed, with the rules in `/etc/app` and in the ConfigMap `extra`, if there is one.
fn alerter() -> String {
    cluster::image("local/vmalert:1", "/usr/bin/vmalert", &["/usr/bin/vmalert"]);
    let args = [
        "-httpListenAddr=$(LISTENER_HTTP_ADDRESS)",
        "-rule=/etc/app/*",
        "-rule=/etc/extra/*.yaml",
        "-datasource.url=$(LISTENER_HTTP_URL)/nowhere",
        "-notifier.url=$(LISTENER_HTTP_URL)/nowhere",
    ];
    let mounts = [json!({"name": "extra", "mountPath": "/etc/extra"})];
    let container =
        json!({"name": "app", "image": "local/vmalert:1", "args": args, "volumeMounts": mounts});
    let confirm = json!({"metric": "vmalert_config_last_reload_successful"});
    let volumes = [json!({"name": "extra", "configMap": {"name": "extra", "optional": true}})];
    workload(
        &container,
        json!({
            "config": {"reload": {"listener": "http", "confirm": confirm, "watchVolumes": ["extra"]}},
            "template": {"spec": {"volumes": volumes}},
        }),
    )
}

fn workload(container: &Value, changes: Value) -> String {
    let mut spec = json!({
        "listeners": [listener(&format!(":{PORT}"))],
        "config": {"secret": "app", "mountPath": "/etc/app", "reload": {"listener": "http"}},
        "template": {"spec": {"terminationGracePeriodSeconds": 1, "containers": [container]}},
    });
    merge(&mut spec, changes);
    document("portwarden.dev/v1alpha1", "Workload", "app", json!({"spec": spec}))
}

fn listener(address: &str) -> Value {
    json!({"name": "http", "address": address, "probes": {"readiness": {"path": "/health", "periodSeconds": 2}}})
}

/// Scrapes the reloader under this job name.
fn scrape_config(job: &str) -> String {
    let targets = [json!({"targets": ["$(LISTENER_RELOADER_HTTP_ADDRESS)"]})];
    json!({"scrape_configs": [{"job_name": job, "scrape_interval": "1s", "static_configs": targets}]}).to_string()
}

fn scrape_secret(job: &str) -> String {
    secret("app", &json!({"scrape.yaml": scrape_config(job)}))
}

/// vmalert holds a reload until a new group has waited up to one interval.
fn rules(group: &str, expression: &str) -> Value {
    let groups =
        [json!({"name": group, "interval": "1s", "rules": [{"alert": "A", "expr": expression}]})];
    json!({"rules.yaml": json!({"groups": groups}).to_string()})
}

/// Starts [`agent`] with the job `first`, and returns its ready pod.
#[track_caller]
fn start_agent(t: &Test, changes: Value) -> Vec<Pod> {
    t.apply(&(scrape_secret("first") + &agent(changes)));
    ready(t, "app", 1)
}

/// Starts [`alerter`] with the group `own` in its Secret and `first` in its watched volume.
#[track_caller]
fn start_alerter_with_watched_volume(t: &Test) -> Vec<Pod> {
    let inputs = secret("app", &rules("own", "1")) + &config_map("extra", &rules("first", "1"));
    t.apply(&(inputs + &alerter()));
    ready(t, "app", 1)
}

#[track_caller]
fn until_page_has(pod: &Pod, url: &str, words: &str) {
    eventually(&format!("{url} shows {words}"), || {
        let page = cluster::http_get(&pod.node, url)?;
        ensure!(page.contains(words), "{page}");
        Ok(())
    });
}

#[track_caller]
fn until_scraping(pod: &Pod, job: &str) {
    until_page_has(pod, &format!("http://{}:{PORT}/targets", pod.ip), &format!("job={job} ("));
}

#[track_caller]
fn until_evaluating(pod: &Pod, group: &str) {
    until_page_has(
        pod,
        &format!("http://{}:{PORT}/api/v1/rules", pod.ip),
        &format!("\"name\":\"{group}\""),
    );
}

#[track_caller]
fn until_not_current(t: &Test, because: &str) {
    t.until(WORKLOAD, &format!("says {because}"), |workload| {
        let condition = find(&workload["status"]["conditions"], "type", "ConfigCurrent");
        condition["status"] == "False" && text(&condition["message"]).contains(because)
    });
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_rejected_config_is_rolled_back_and_a_fix_heals_it() {
    let t = Test::start();
    t.apply(&(secret("app", &rules("first", "1")) + &alerter()));
    let pods = ready(&t, "app", 1);
    let pod = &pods[0];

    t.apply(&secret("app", &rules("hunter2", "sum(")));
    until_not_current(&t, "vmalert_config_last_reload_successful is 0");
    let file = t.exec(&pod.name, "app", "ls -A /etc/app; cat /etc/app/rules.yaml").unwrap();
    assert_eq!(file.trim(), format!("rules.yaml\n{}", text(&rules("first", "1")["rules.yaml"])));
    t.event(&format!("pod/{}", pod.name), "reports the rejection", |event| {
        event["reason"] == "ConfigRejected"
    });
    let log = t.kubectl(["logs", &pod.name, "--container=portwarden-reloader"]).read();
    for output in [log, json!(t.list("events", "")).to_string(), t.get(WORKLOAD).to_string()] {
        assert!(!output.contains("hunter2"), "{output}");
    }

    t.apply(&secret("app", &rules("second", "2")));
    until_evaluating(pod, "second");
    t.condition(WORKLOAD, "ConfigCurrent", "True");
    assert_eq!(ready(&t, "app", 1), pods);
}

/// Adds a pod beside the one that runs, and replaces that too, by a rollout.
fn new_pods(t: &Test) -> Vec<Pod> {
    t.patch(WORKLOAD, json!({"spec": {"replicas": 2}}));
    let scaled = t.ready_pods(&of("app"), 2);
    t.patch(WORKLOAD, json!({"spec": {"template": {"metadata": {"labels": {"new": "label"}}}}}));
    let rolled = t.replaced_pods(&of("app"), 2, &scaled);
    assert!(scaled.iter().chain(&rolled).all(|pod| pod.restarts == 0), "{scaled:?} {rolled:?}");
    rolled
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn new_pods_start_on_the_last_good_config_and_the_last_good_watched_volume() {
    let t = Test::start();
    let pods = start_alerter_with_watched_volume(&t);
    t.apply(&config_map("extra", &rules("broken", "sum(")));
    until_not_current(&t, "rejected the change to volume extra");
    let file = t.exec(&pods[0].name, "app", "cat /etc/extra/rules.yaml").unwrap();
    assert!(file.contains("first"), "{file}");
    t.apply(&secret("app", &rules("broken", "sum(")));
    until_not_current(&t, "rejected it");

    let pods = new_pods(&t);
    for pod in &pods {
        until_evaluating(pod, "own");
        until_evaluating(pod, "first");
    }
    t.apply(&(secret("app", &rules("fixed", "2")) + &config_map("extra", &rules("second", "2"))));
    assert_eq!(ready(&t, "app", 2), pods);
    until_evaluating(&pods[0], "fixed");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_last_good_config_that_fills_its_secret_is_kept_whole() {
    let t = Test::start();
    let mut noise = vec![0; (1 << 20) - 512];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    start_agent(&t, json!({}));
    t.patch("secret/app", json!({"data": {"noise": BASE64_STANDARD.encode(noise)}}));
    t.until("secret/app-reloader-state-1", "holds the rest", Value::is_object);
    t.patch("secret/app", json!({"data": {"noise": BASE64_STANDARD.encode(b"\x1f\x8b cut")}}));
    until_not_current(&t, "key noise is not valid gzip");

    t.patch(WORKLOAD, json!({"spec": {"replicas": 2}}));
    for pod in t.ready_pods(&of("app"), 2) {
        until_scraping(&pod, "first");
    }
    t.patch("secret/app", json!({"data": {"noise": null}}));
    t.until_gone("secret/app-reloader-state-1");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn only_a_report_that_the_pod_signed_is_accepted_and_a_lost_key_is_replaced() {
    let t = Test::start();
    let pod = format!("pod/{}", start_agent(&t, json!({}))[0].name);
    let report = |pod: &Value| -> Value {
        serde_json::from_str(text(&pod["metadata"]["annotations"][REPORT])).unwrap()
    };
    let first = report(&t.get(&pod));

    // If this forged report were accepted, the pod's next one would need a higher sequence number.
    let mut event = t.event(&pod, "is a report", |event| event["reason"] == "ConfigLoaded");
    let mut annotations = event["metadata"]["annotations"].take();
    annotations[REPORT] = json!(r#"{"v":1,"sequence":1000}"#);
    event["metadata"] = json!({"name": "altered", "annotations": annotations});
    merge(&mut event, json!({"apiVersion": "v1", "kind": "Event"}));
    t.create(&event).unwrap();

    t.delete("secret/app-reloader-state");
    let renewed = t.until(&pod, "has another hash for the same config", |pod| {
        report(pod)["running"].is_string() && report(pod)["running"] != first["running"]
    });
    assert!(report(&renewed)["sequence"].as_u64().unwrap() < 1000, "{renewed}");
    t.condition(WORKLOAD, "ConfigCurrent", "True");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_watched_volume_reloads_the_program() {
    let t = Test::start();
    let pods = start_alerter_with_watched_volume(&t);
    until_evaluating(&pods[0], "first");

    t.apply(&config_map("extra", &rules("second", "2")));
    until_evaluating(&pods[0], "second");
    assert_eq!(ready(&t, "app", 1), pods);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_signal_reloads_the_program() {
    let t = Test::start();
    let changes = json!({
        "config": {"reload": {"listener": null, "signal": "SIGHUP", "process": "vmagent"}},
        "template": {"spec": {"securityContext": {"runAsUser": 1000}}},
    });
    let pods = start_agent(&t, changes);

    t.apply(&scrape_secret("second"));
    until_scraping(&pods[0], "second");
    assert_eq!(ready(&t, "app", 1), pods);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn gzip_is_unpacked_and_a_broken_archive_is_reported() {
    let packed = |job: &str, cut: usize| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(scrape_config(job).as_bytes()).unwrap();
        let archive = encoder.finish().unwrap();
        let data =
            json!({"scrape.yaml.gz": BASE64_STANDARD.encode(&archive[..archive.len() - cut])});
        document("v1", "ConfigMap", "app", json!({"binaryData": data}))
    };
    let t = Test::start();
    t.apply(
        &(packed("first", 0) + &agent(json!({"config": {"secret": null, "configMap": "app"}}))),
    );
    let pods = ready(&t, "app", 1);
    until_scraping(&pods[0], "first");

    t.apply(&packed("second", 10));
    until_not_current(&t, "key scrape.yaml.gz is not valid gzip");

    t.apply(&packed("third", 0));
    until_scraping(&pods[0], "third");
    assert_eq!(ready(&t, "app", 1), pods);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn the_program_and_its_reloader_may_listen_on_ipv6() {
    let t = Test::start();
    let (program, reloader) = (format!("[::1]:{}", t.port()), format!("[::1]:{}", t.port()));
    let changes = json!({
        "listeners": [listener(&program)],
        "config": {"reloaderAddress": reloader},
        "template": {"spec": {"hostNetwork": true}},
    });
    let pods = start_agent(&t, changes);

    t.apply(&scrape_secret("second"));
    until_page_has(&pods[0], &format!("http://{program}/targets"), "job=second (1/1 up)");
    until_page_has(
        &pods[0],
        &format!("http://{reloader}/metrics"),
        "reloads_total{result=\"accepted\"} 1\n",
    );
    assert_eq!(ready(&t, "app", 1), pods);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn the_pods_account_may_follow_its_own_secret_and_nothing_more() {
    let t = Test::start();
    t.apply(&secret("other", &json!({"key": "value"})));
    let pod = &start_agent(&t, json!({}))[0];
    t.apply(&scrape_secret("second"));
    until_scraping(pod, "second");
    until_page_has(pod, &format!("http://{}:8435/metrics", pod.ip), "api_errors_total 0\n");

    let account = t.get(&format!("pod/{}", pod.name))["spec"]["serviceAccountName"].clone();
    let user = format!("--as=system:serviceaccount:{}:{}", t.name(), text(&account));
    let may = |action: &str| {
        let args = ["auth", "can-i", &user].into_iter().chain(action.split(' '));
        String::from_utf8(t.kubectl(args).output().unwrap().stdout).unwrap().trim().to_owned()
    };
    assert_eq!(may("watch secret/app"), "yes");
    let patch_own_pod = format!("patch pod/{}", pod.name);
    for action in
        ["get secret/other", "list secrets", "update secret/app", &patch_own_pod, "list events"]
    {
        assert_eq!(may(action), "no", "{action}");
    }
}
