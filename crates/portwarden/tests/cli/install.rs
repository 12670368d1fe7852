//! `install`, and the files under deploy/ that must agree with it.

use std::process::Command;

use portwarden_manual::{generated, path};
use serde_json::{Value, json};

use crate::support::{Project, Run};

pub fn install(options: &str) -> Vec<Value> {
    Project::new(&[]).run(format!("install {options}").trim()).objects()
}

#[test]
fn its_own_manifests_pass_check() {
    let project = Project::new(&[]);
    for options in ["install", "install --host-network"] {
        let run = project.pipe(&project.run(options).stdout, "check - --fail-on=warning");
        assert_eq!(run.status, 0, "{}", run.stdout);
    }
}

#[test]
fn rollouts_alone_need_no_crd_no_webhook_and_no_secret() {
    let objects = install("--without=workloads,webhook");
    assert!(
        objects
            .iter()
            .all(|object| object["kind"] != "CustomResourceDefinition"
                && object["webhooks"].is_null())
    );
    assert!(objects.iter().all(|object| !object["rules"].to_string().contains("secrets")));
}

#[test]
fn victoriametrics_is_off_unless_chosen_and_never_brings_its_crds() {
    assert!(!json!(install("")).to_string().contains("victoriametrics"));
    for options in ["--with=victoriametrics", "--with=victoriametrics --crds"] {
        let mut groups = install(options).into_iter().map(|object| object["spec"]["group"].clone());
        assert!(groups.all(|group| group != "operator.victoriametrics.com"), "{options}");
    }
    assert_eq!(install("--victoriametrics-crds").len(), 20);
}

#[test]
fn the_agent_and_its_privileged_namespace_are_off_unless_chosen() {
    for word in ["nodereports", "nodes/status", "privileged"] {
        assert!(json!(install("--with=agent")).to_string().contains(word), "{word}");
        let mut others =
            install("").into_iter().filter(|object| object["kind"] != "CustomResourceDefinition");
        assert!(others.all(|object| !object.to_string().contains(word)), "{word}");
    }
}

#[test]
fn the_sockets_of_pods_are_off_unless_chosen() {
    let has_rights = |options| json!(install(options)).to_string().contains("socketreports");
    assert!(has_rights("--with=agent,pod-sockets") && !has_rights("--with=agent"));
    Project::new(&[]).run("install --with=pod-sockets").refused_with("--with=agent,pod-sockets");
}

#[test]
fn uninstalling_leaves_what_users_objects_depend_on() {
    let kinds: Vec<_> =
        install("--uninstall").into_iter().map(|object| object["kind"].clone()).collect();
    assert_eq!(kinds[..2], ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"]);
    assert!(
        !kinds.contains(&json!("CustomResourceDefinition")) && !kinds.contains(&json!("Namespace"))
    );
}

#[test]
fn a_namespace_that_exists_is_left_alone() {
    let has_one = |options| install(options).iter().any(|object| object["kind"] == "Namespace");
    assert!(has_one("-n ops") && !has_one("-n ops --existing-namespace"));
}

#[test]
fn options_that_cannot_work_are_refused() {
    for (arguments, reason) in [
        ("install --without=rollouts,workloads,webhook", "no part"),
        ("install --with=agent --without=agent", "the same part"),
        ("install --memory-limit=512m", "at least the 64Mi"),
        ("install --memory-limit=banana", "write a quantity"),
        ("install --registry=https://r.example", "no scheme"),
        ("install --image=", "as in a pod's `image`"),
        ("install --agent-node-label=a", "need --with=agent"),
        ("install --with=agent --agent-node-label=a/b/c", "a label's key"),
        ("install --with=agent --agent-setting=METRICS_BIND_ADDRESS=random", "has no port"),
        ("install --network-node-label=a", "need --with=node-network"),
        (
            "install --with=node-network --network-setting=METRICS_BIND_ADDRESS=random:9000",
            "the host is a name",
        ),
        ("install --with=node-network --network-setting=HEALTH_BIND_ADDRESS=[::1]:77777", "65535"),
        ("install --namespace=portwarden-agent", "agents alone"),
        ("install --metrics-address=:9434", "same port"),
        ("install --metrics-address=127.0.0.1:80", "the pod's IP"),
        ("install --namespace=a'b", "lower-case letters"),
        ("operator --metrics-address=fe80::1:9000", "needs brackets"),
    ] {
        Project::new(&[]).run(arguments).refused_with(reason);
    }
}

#[test]
fn the_charts_crd_is_current() {
    for crd in install("--crds --with=agent,pod-sockets,node-network") {
        let plural = crd["spec"]["names"]["plural"].as_str().unwrap();
        generated::file(&format!("deploy/chart/crds/{plural}.json"), &format!("{crd}\n"));
    }
}

#[test]
fn the_charts_table_of_products_is_current() {
    let products = portwarden_operator::install::for_the_chart();
    generated::file("deploy/chart/products.json", &format!("{products:#}\n"));
}

fn chart(values: &str) -> Run {
    let mut helm = Command::new("helm");
    helm.args(["template", "release", "--namespace=ops", "--kube-version=1.34", "--set", values]);
    Run::of(helm.arg(path("deploy/chart")))
}

#[test]
#[ignore = "needs helm"]
fn the_chart_refuses_values_that_cannot_work() {
    for (values, named) in [
        ("watchNamespace=a", "watchNamespace"),
        ("parts.agnet=true", "agnet"),
        ("parts={agent}", "/parts"),
        ("parts.pod-sockets=true", "needs the part agent"),
        ("digest=abc", "/digest"),
        ("registry=https://r.example", "/registry"),
        ("memoryLimit=512m", "/memoryLimit"),
        ("metricsPort=9434", "same port"),
    ] {
        let run = chart(values);
        assert!(run.status != 0 && run.stderr.contains(named), "{values}: {}", run.stderr);
    }
}

#[test]
#[ignore = "needs helm"]
fn the_chart_equals_install() {
    let digest = format!("sha256:{}", "0".repeat(64));
    for (options, values) in [
        ("", "replicas=2"),
        (
            "--with=agent --without=workloads,webhook",
            "parts.agent=true,parts.workloads=false,parts.webhook=false",
        ),
        (
            "--with=agent --agent-node-label=a=1,b --agent-setting=METRICS_BIND_ADDRESS=0",
            "parts.agent=true,agentNodeLabels={a=1,b},agentSettings.METRICS_BIND_ADDRESS=0",
        ),
        (
            "--with=node-network --without=workloads,webhook --watch-namespaces=a",
            "parts.node-network=true,parts.workloads=false,parts.webhook=false,watchNamespaces={a}",
        ),
        (
            "--with=agent,node-network --network-node-label=a=1,b --network-setting=CHECK_SECONDS=5",
            "parts.agent=true,parts.node-network=true,networkNodeLabels={a=1,b},networkSettings.CHECK_SECONDS=5",
        ),
        ("--with=agent,pod-sockets", "parts.agent=true,parts.pod-sockets=true"),
        (
            "--with=agent,pod-sockets --watch-namespaces=a",
            "parts.agent=true,parts.pod-sockets=true,watchNamespaces={a}",
        ),
        (
            "--memory-limit=1Gi --without=webhook --hide-other-namespaces",
            "memoryLimit=1Gi,parts.webhook=false,hideOtherNamespaces=true",
        ),
        (
            "--with=victoriametrics --vm-env=VM_B=1 --vm-env=VM_A=v1",
            "parts.victoriametrics=true,vmEnv.VM_A=v1,vmEnv.VM_B=1",
        ),
        (
            "--with=victoriametrics --without=workloads,webhook --watch-namespaces=a",
            "parts.victoriametrics=true,parts.workloads=false,parts.webhook=false,watchNamespaces={a}",
        ),
        (
            "--without=rollouts,webhook --replicas=1",
            "parts.rollouts=false,parts.webhook=false,replicas=1",
        ),
        ("--without=workloads --cert-manager", "parts.workloads=false,certManager=true"),
        ("--without=workloads,webhook", "parts.workloads=false,parts.webhook=false"),
        (
            "--watch-namespaces=a,b --hide-other-namespaces",
            "watchNamespaces={a,b},hideOtherNamespaces=true",
        ),
        (
            "--host-network --metrics-address=:81 --webhook-address=:82",
            "hostNetwork=true,metricsPort=81,webhookPort=82",
        ),
        (
            &format!("--image=pw:2 --registry=r.example/ --digest={digest} --pull-secret=key"),
            &format!("image=pw:2,registry=r.example/,digest={digest},pullSecrets={{key}}"),
        ),
    ] {
        let installed = install(&format!("--namespace=ops {options}"));
        let [charted, installed] = [chart(values).objects(), installed].map(|mut objects| {
            objects.retain(|object| {
                object["metadata"]["name"] != "ops" && object["kind"] != "CustomResourceDefinition"
            });
            objects.sort_by_key(|object| format!("{} {}", object["kind"], object["metadata"]));
            objects
        });
        assert_eq!(charted.len(), installed.len(), "{options}");
        charted
            .iter()
            .zip(&installed)
            .for_each(|(charted, installed)| assert_eq!(charted, installed, "{options}"));
    }
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_alert_rules() {
    let run =
        Run::of(Command::new("promtool").args(["check", "rules"]).arg(path("deploy/alerts.yaml")));
    assert_eq!(run.status, 0, "{}{}", run.stdout, run.stderr);
}
