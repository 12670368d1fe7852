//! What others do to a `Workload`'s objects: rollbacks, edits and admission.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use anyhow::ensure;
use base64::{Engine, prelude::BASE64_STANDARD};
use portwarden_e2e::{Run, Test, cluster, eventually, find, items, text};
use serde_json::{Value, json};

use crate::fixtures::{
    changes_by_the_operator, document, greeting, http_with, merge, ready, wait_for_the_operator,
    web,
};

const MODES: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];

/// A `Workload` that is named after its mode and has no pod.
fn idle(mode: &str, mut spec: Value) -> String {
    let pod = json!({"nodeSelector": {"example.test/pool": "empty"}});
    let replicas = i32::from(mode == "DaemonSet");
    merge(&mut spec, json!({"mode": mode, "replicas": replicas, "template": {"spec": pod}}));
    web(&mode.to_lowercase(), spec)
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_rollback_is_undone_and_a_restart_is_not() {
    let t = Test::start();
    for mode in MODES {
        let name = mode.to_lowercase();
        let controller = format!("{name}/{name}");
        let template = || t.get(&controller)["spec"]["template"].take();
        // The first has a variable and a port that the second lacks.
        let mut first = greeting("old");
        first["listeners"] = json!([http_with(json!({"address": "0.0.0.0:8081"}))]);
        for spec in [first, json!({})] {
            t.apply(&idle(mode, spec));
            ready(&t, &name, 0);
        }
        let wanted = template();

        let undone = t.kubectl(["rollout", "undo", &controller]).read();
        assert!(undone.contains("rolled back"), "{undone}");
        t.until(&controller, "has its template again", |seen| seen["spec"]["template"] == wanted);

        t.kubectl(["rollout", "restart", &controller]).read();
        t.kubectl(["set", "env", &controller, "ADDED=yes"]).read();
        t.apply(&idle(mode, greeting("new")));
        ready(&t, &name, 0);
        let kept = template().to_string();
        assert!(["restartedAt", "ADDED", "new"].iter().all(|word| kept.contains(word)), "{kept}");
    }
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn replaced_fields_are_restored_and_added_fields_stay() {
    let t = Test::start();
    let mut spec = greeting("hello");
    let listeners = [http_with(json!({"service": {}}))];
    merge(&mut spec, json!({"replicas": 0, "listeners": listeners, "disruptionBudget": {}}));
    t.apply(&web("web", spec));
    ready(&t, "web", 0);
    let edit = |object: &str, path: &str, value: Value| {
        let patch = json!([{"op": "add", "path": path, "value": value}]).to_string();
        t.kubectl(["patch", object, "--type=json", "--patch", &patch]).read();
    };
    let container = "/spec/template/spec/containers/0";
    edit("service/web", "/spec/ports/-", json!({"name": "debug", "port": 6060}));
    edit("deployment/web", &format!("{container}/env/-"), json!({"name": "ADDED", "value": "yes"}));

    let mut variables = t.get("deployment/web").pointer(container).unwrap()["env"].clone();
    let from_the_pod = json!({"fieldRef": {"fieldPath": "metadata.name"}});
    let index = items(&variables).iter().position(|entry| entry["name"] == "GREETING").unwrap();
    variables[index] = json!({"name": "GREETING", "valueFrom": from_the_pod});
    let selector = t.get("poddisruptionbudget/web")["spec"]["selector"].take();
    for (object, path, value) in [
        ("service/web", "/spec/ports/0/port".to_owned(), json!(81)),
        ("service/web", "/spec/selector/added".to_owned(), json!("term")),
        ("deployment/web", format!("{container}/ports/0/containerPort"), json!(81)),
        ("deployment/web", format!("{container}/env"), variables),
        (
            "deployment/web",
            format!("{container}/readinessProbe"),
            json!({"tcpSocket": {"port": 1}}),
        ),
        (
            "poddisruptionbudget/web",
            "/spec".to_owned(),
            json!({"selector": selector, "minAvailable": 1}),
        ),
    ] {
        let wanted = in_any_order(t.get(object)["spec"].take());
        edit(object, &path, value);
        t.until(object, &format!("has {path} back"), |seen| {
            in_any_order(seen["spec"].clone()) == wanted
        });
    }

    // An added field is removed too if it makes a later spec invalid.
    edit("deployment/web", &format!("{container}/resources/limits"), json!({"cpu": "1"}));
    let mut containers = t.get("workload/web")["spec"]["template"]["spec"]["containers"].take();
    containers[0]["resources"] = json!({"requests": {"cpu": "2"}});
    t.patch("workload/web", json!({"spec": {"template": {"spec": {"containers": containers}}}}));
    ready(&t, "web", 0);
    assert!(t.get("deployment/web").to_string().contains("ADDED"));
}

/// The API server decides where a restored entry goes among those of other managers.
fn in_any_order(mut spec: Value) -> Value {
    if let Some(ports) = spec.get_mut("ports").and_then(Value::as_array_mut) {
        ports.sort_by_key(Value::to_string);
    }
    spec
}

/// Has the API server send this namespace's controllers and Services to `stamping-webhook.py`, on its own loopback.
fn start_stamping_webhook(t: &Test) {
    let directory = tempfile::tempdir().unwrap();
    Command::new("openssl")
        .args(["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=webhook"])
        .args(["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "cert.pem"])
        .current_dir(&directory)
        .read();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster/stamping-webhook.py");
    let mut command = cluster::on_network_of("hub", "/usr/bin/python3");
    command.arg(script).current_dir(&directory).stdout(Stdio::piped());
    let mut server = command.spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next();
    t.defer(move || {
        server.kill().unwrap();
        server.wait().unwrap();
    });

    let certificate = fs::read(directory.path().join("cert.pem")).unwrap();
    let url = format!("https://127.0.0.1:{}/", port.unwrap().unwrap());
    let webhook = json!({
        "name": "stamp.example.test",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": url, "caBundle": BASE64_STANDARD.encode(certificate)},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": t.name()}},
        "rules": [{
            "apiGroups": ["", "apps"], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"],
            "resources": ["services", "statefulsets"],
        }],
    });
    let (group, kind) = ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration");
    t.apply(&document(group, kind, t.name(), json!({"webhooks": [webhook]})));
    let mut remove = t.kubectl(["delete", kind, t.name()]);
    t.defer(move || _ = remove.read());
    eventually("the webhook is in force", || {
        let create =
            ["create", "service", "clusterip", "a", "--tcp=1", "--dry-run=server", "-oyaml"];
        ensure!(t.kubectl(create).try_read()?.contains("example.test/stamp"));
        Ok(())
    });
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_webhook_that_changes_each_write_causes_no_more_writes() {
    let t = Test::start();
    start_stamping_webhook(&t);
    let listeners = [http_with(json!({"service": {}}))];
    t.apply(&idle("StatefulSet", json!({"listeners": listeners})));
    t.condition("workload/statefulset", "Accepted", "True");
    wait_for_the_operator(&t);
    let writes = changes_by_the_operator(&t);
    let count = |object| writes.iter().filter(|write| write.ends_with(object)).count();
    assert_eq!(count("services/statefulset"), 1, "{writes:#?}");
    // The rollout controller notes its state there too.
    assert!(count("statefulsets/statefulset") <= 3, "{writes:#?}");
    let set = t.get("statefulset/statefulset");
    assert_eq!(set["spec"]["template"]["spec"]["containers"][0]["image"], "mirror.test/image");

    t.patch("statefulset/statefulset", json!({"spec": {"replicas": 5}}));
    t.until("statefulset/statefulset", "is put right", |set| set["spec"]["replicas"] == 0);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn pod_security_and_quota_refusals_reach_the_status_in_every_mode() {
    let t = Test::start();
    let enforce = |level| {
        let labels = json!({"pod-security.kubernetes.io/enforce": level});
        t.patch(&format!("namespace/{}", t.name()), json!({"metadata": {"labels": labels}}));
    };
    let each_waits_for = |prefix: &str, words: &str| {
        let name = |mode: &str| format!("{prefix}-{}", mode.to_lowercase());
        t.apply(&MODES.map(|mode| web(&name(mode), json!({"mode": mode}))).concat());
        for workload in MODES.map(|mode| format!("workload/{}", name(mode))) {
            t.until(&workload, "tells why it has no pod", |seen| {
                let ready = find(&seen["status"]["conditions"], "type", "Ready");
                ready["reason"] == "FailedCreate" && text(&ready["message"]).contains(words)
            });
        }
    };
    t.kubectl(["create", "quota", "none", "--hard=pods=0"]).read();
    t.until("resourcequota/none", "is counted", |quota| !quota["status"]["used"].is_null());
    each_waits_for("quota", "exceeded quota");
    enforce("restricted");
    each_waits_for("security", "violates PodSecurity");
}
