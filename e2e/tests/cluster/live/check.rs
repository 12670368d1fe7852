//! `check --cluster` and `ports --cluster`.

use std::fs;
use std::process::Command;

use portwarden_e2e::{Namespace, Run, Test, cluster, find, items, portwarden, text};
use serde_json::{Value, json};

use super::{Ended, installed_as, run_in};
use crate::fixtures::{document, refused, secret, web, web_container};
use crate::webhook::{agent, declaring};

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn files_are_laid_over_the_ports_of_every_namespace() {
    let t = Test::start();
    let (theirs, [held, free]) = (t.second_namespace(), [t.port(), t.port()]);
    theirs.apply(&agent("holder", declaring(&[held])));
    let holder = format!("DaemonSet/{}/holder", theirs.name());
    let applying =
        |yaml: &str| Ended::of(run_in(&t, "check --cluster --chunk-size=2 -").input(yaml));

    applying(&agent("mine", declaring(&[held])))
        .expect(1, &["error[host-port-conflict]", "<stdin>:2", &holder]);
    t.apply(&agent("mine", declaring(&[free])));
    applying(&agent("mine", declaring(&[free]))).expect(0, &["Found no faults in 1 object"]);
    let quiet = Ended::of(&mut run_in(&t, "check --cluster")).expect(0, &["Found no faults"]);
    assert_eq!(quiet.stderr, "");

    t.apply(&agent("mine", declaring(&[held])));
    applying(&agent("mine", declaring(&[held]))).expect(0, &["has this fault already"]);
    let (_directory, path) = installed_as("kubectl-portwarden");
    let mut kubectl = Command::new("kubectl");
    kubectl.env("PATH", path).args([
        "portwarden",
        "check",
        "--cluster",
        "--chunk-size=1",
        "-n",
        t.name(),
    ]);
    Ended::of(&mut kubectl).expect(1, &["Found 1 error", &holder]);
    Ended::of(&mut portwarden(["check", "--cluster"])).expect(1, &[&holder]);
    Ended::of(&mut portwarden(["check", "--cluster", "-n", "nowhere"]))
        .expect(2, &["no namespace nowhere"]);

    let ports =
        Ended::of(&mut run_in(&t, &format!("ports --cluster --format=json --port={held}"))).json();
    let row = find(&ports["ports"], "object", &holder);
    assert_eq!(
        (&row["nodes"], items(&row["clashes"]).len()),
        (&json!(cluster::WORKERS), 1),
        "{ports:#}"
    );
    let suggested = run_in(&t, &format!("ports --cluster --free --port={held}")).read();
    assert!(suggested.trim().parse::<u16>().unwrap() > held);

    // `script` gives it a terminal.
    let mut on_a_terminal = Command::new("script");
    let line = format!("\"$PORTWARDEN_BINARY\" ports --cluster -n {}", t.name());
    Ended::of(on_a_terminal.args(["--quiet", "--return", "--command", &line, "/dev/null"]))
        .expect(0, &["Reading the cluster"]);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_user_with_few_rights_is_told_what_was_not_checked() {
    let t = Test::start();
    let (hidden, [port, secret_port]) = (t.second_namespace(), [t.port(), t.port()]);
    hidden.apply(&agent("unseen", declaring(&[port])));
    t.apply(&secret(
        "settings",
        &json!({"LISTEN_ADDRESS": format!(":{secret_port}"), "PASSWORD": "hunter2"}),
    ));
    t.apply(&agent("reader", json!({"envFrom": [{"secretRef": {"name": "settings"}}]})));
    let directory = tempfile::tempdir().unwrap();
    let kubeconfig = directory.path().join("kubeconfig");
    fs::write(&kubeconfig, kubeconfig_of_a_new_account(&t)).unwrap();
    // It may list no Secret.
    let rules = json!([
        {"apiGroups": ["apps"], "resources": ["daemonsets"], "verbs": ["list"]},
        {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]},
    ]);
    t.apply(&document("rbac.authorization.k8s.io/v1", "Role", "limited", json!({"rules": rules})));
    let account = format!("--serviceaccount={}:limited", t.name());
    t.kubectl(["create", "rolebinding", "limited", "--role=limited", &account]).read();

    let rivals = agent("first", declaring(&[port])) + &agent("second", declaring(&[secret_port]));
    let run = |format| {
        let mut check =
            portwarden(["check", "--cluster", "-", "--context=limited", format, "--kubeconfig"]);
        Ended::of(check.arg(&kubeconfig).input(&rivals))
    };
    let words = ["Not checked: you may not list this kind", "(cluster) Deployment\n", "reader"];
    let told = portwarden_e2e::eventually("the Role applies", || {
        let told = run("--format=text");
        anyhow::ensure!(told.has(0, &words), "{told:?}");
        Ok(told)
    });
    let report = run("--format=json");
    assert!(!format!("{told:?}{report:?}").contains("hunter2"));
    let report = report.json();
    let [finding] = items(&report["findings"]) else { panic!("{report:#}") };
    assert_eq!(finding["ports"], json!([secret_port]));
    let daemon_sets = find(&report["unchecked"], "object", "DaemonSet");
    assert_eq!(text(&daemon_sets["parts"][0]), format!("outside {}", t.name()));
    assert_eq!(cluster::writes_by(t.name(), "limited"), [Value::Null; 0]);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn what_the_operator_refuses_is_an_error_before_and_after_it_is_applied() {
    let t = Test::start();
    let container = web_container(json!({"envFrom": [{"configMapRef": {"name": "absent"}}]}));
    let reader = web("reader", json!({"template": {"spec": {"containers": [container]}}}));
    // Budgets are not among the kinds that are listed.
    let budget = json!({"spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"a": "b"}}}});
    t.apply(&document("policy/v1", "PodDisruptionBudget", "late", budget));
    let late = web("late", json!({"replicas": 2, "disruptionBudget": {"maxUnavailable": 1}}));
    for (name, manifest, words) in
        [("reader", reader, "ConfigMap absent"), ("late", late, "does not belong to")]
    {
        Ended::of(run_in(&t, "check --cluster -").input(&manifest)).expect(1, &[words]);
        t.apply(&manifest);
        refused(&t, name, &[words]);
        Ended::of(&mut run_in(&t, "check --cluster"))
            .expect(1, &[&format!("refuses Workload {name}"), words]);
    }
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_pod_holds_its_port_though_no_template_shows_it() {
    let t = Test::start();
    let [old, new, foreign] = [t.port(), t.port(), t.port()];
    let pod = |port: u16| {
        let ports = json!([{"containerPort": 80, "hostPort": port}]);
        // It holds its port once it has a node, and need not run.
        let container = json!({"name": "db", "image": "local/absent:1", "imagePullPolicy": "Never", "ports": ports});
        json!({"nodeName": "node2", "containers": [container]})
    };
    let set = |port| {
        let labels = json!({"app": "db"});
        let template = json!({"metadata": {"labels": labels}, "spec": pod(port)});
        let spec = json!({"selector": {"matchLabels": labels}, "updateStrategy": {"type": "OnDelete"}, "template": template});
        document("apps/v1", "StatefulSet", "db", json!({"spec": spec}))
    };
    t.apply(&set(old));
    t.until("pod/db-0", "exists", |_| true);
    t.apply(&set(new));
    let owner = json!({"apiVersion": "example.test/v1", "kind": "CloneSet", "name": "c", "uid": "1", "controller": true});
    let metadata = json!({"name": "clone", "labels": {"controller-revision-hash": "1"}, "ownerReferences": [owner]});
    t.create(
        &json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod(foreign)}),
    )
    .unwrap();

    for (port, holder) in [(old, "Pod db-0 still holds it"), (foreign, "Pod clone")] {
        let suggested = run_in(&t, &format!("ports --cluster --free --port={port}")).read();
        assert!(suggested.trim().parse::<u16>().unwrap() > port);
        let rival = agent("rival", declaring(&[port]));
        Ended::of(run_in(&t, "check --cluster -").input(&rival)).expect(1, &[holder]);
    }
    Ended::of(&mut run_in(&t, "check --cluster")).expect(0, &["Found no faults"]);
}

/// Its context `limited`, which is not the current one, is that of an account with no rights.
fn kubeconfig_of_a_new_account(namespace: &Namespace) -> String {
    namespace.kubectl(["create", "serviceaccount", "limited"]).read();
    let token = namespace.kubectl(["create", "token", "limited"]).read();
    let clusters = namespace
        .kubectl(["config", "view", "--minify", "--flatten", "--output=jsonpath={.clusters}"])
        .read();
    let clusters: Value = serde_json::from_str(&clusters).unwrap();
    let context =
        json!({"cluster": clusters[0]["name"], "user": "limited", "namespace": namespace.name()});
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "clusters": clusters,
        "users": [{"name": "limited", "user": {"token": token.trim()}}],
        "contexts": [{"name": "limited", "context": context}],
    });
    config.to_string()
}
