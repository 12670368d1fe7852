//! A real `helm install` of a chart that clashes.

use std::fs;
use std::process::Command;

use portwarden_e2e::{Run, Test};
use serde_json::json;

use super::{Ended, installed_as};
use crate::fixtures::config_map;
use crate::guard::{DENIED, agent, declaring, expect_reply, label};

const PLUGIN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/helm-plugin");

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn the_post_renderer_stops_a_release_before_its_first_object() {
    let t = Test::start();
    let (theirs, [taken, free]) = (t.second_namespace(), [t.port(), t.port()]);
    theirs.apply(&agent("holder", declaring(&[taken])));
    let holder = format!("DaemonSet/{}/holder", theirs.name());

    let (home, path) = installed_as("portwarden");
    let templates = home.path().join("chart/templates");
    fs::create_dir_all(&templates).unwrap();
    fs::write(
        home.path().join("chart/Chart.yaml"),
        "apiVersion: v2\nname: chart\nversion: 1.0.0\n",
    )
    .unwrap();
    fs::write(templates.join("settings.yaml"), config_map("settings", &json!({}))).unwrap();
    let template = agent("agent", declaring(&[1])).replace(":1}", ": {{ .Values.port }} }");
    fs::write(templates.join("agent.yaml"), template).unwrap();
    let helm = |arguments: &str| {
        let mut helm = Command::new("helm");
        helm.current_dir(home.path()).env("PATH", &path).env("NO_COLOR", "1");
        for variable in ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"] {
            helm.env(variable, home.path());
        }
        helm.args(arguments.split_whitespace());
        helm
    };
    helm("plugin install").arg(PLUGIN).read();
    let release = |port: u16, options: &str| {
        let namespace = t.name();
        Ended::of(&mut helm(&format!(
            "upgrade --install app ./chart -n {namespace} --set=port={port} {options}"
        )))
    };
    let written = || {
        ["configmaps", "daemonsets", "secrets"].map(|kind| {
            let all = t.list(kind, "");
            all.iter().filter(|it| it["metadata"]["name"] != "kube-root-ca.crt").count()
        })
    };
    let checked = "--post-renderer portwarden";

    release(taken, checked)
        .expect(1, &["error[host-port-conflict]", &holder, "chart/templates/agent.yaml"]);
    assert_eq!(written(), [0, 0, 0]);

    // The webhook sees one object at a time: it keeps out the clash, but not the ConfigMap or Helm's own record.
    label(&t, "enforce");
    expect_reply(&t, &agent("probe", declaring(&[taken])), false, &[DENIED, &holder]);
    release(taken, "").expect(1, &[DENIED, &holder]);
    assert_eq!(written(), [1, 0, 1]);

    // The second time, the release must not clash with itself.
    for _ in 0..2 {
        release(free, checked).expect(0, &["Found no faults in 2 objects", t.name()]);
    }
    assert!(t.get("daemonset/agent").is_object());
}
