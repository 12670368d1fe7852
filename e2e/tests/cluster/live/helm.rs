//! The plugin, under a real Helm.

use std::ffi::OsString;
use std::fs;
use std::process::Command;

use portwarden_e2e::{Run, Test};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Ended, installed_as};
use crate::fixtures::{config_map, document};
use crate::webhook::{DENIED, agent, declaring, expect_reply, label};

const PLUGIN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/helm-plugin");
const CHECKED: &str = "--post-renderer portwarden";

/// A home with the plugin installed, and a chart in `./chart`.
struct Helm {
    home: TempDir,
    path: OsString,
}

impl Helm {
    fn new() -> Self {
        let (home, path) = installed_as("portwarden");
        let helm = Self { home, path };
        fs::create_dir_all(helm.home.path().join("chart/templates")).unwrap();
        helm.write("chart/Chart.yaml", "apiVersion: v2\nname: chart\nversion: 1.0.0\n");
        helm.command("plugin install").arg(PLUGIN).read();
        helm
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.home.path().join(name), text).unwrap();
    }

    fn command(&self, arguments: &str) -> Command {
        let mut helm = Command::new("helm");
        helm.current_dir(self.home.path()).env("PATH", &self.path).env("NO_COLOR", "1");
        for variable in ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"] {
            helm.env(variable, self.home.path());
        }
        helm.args(arguments.split_whitespace());
        helm
    }
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn the_post_renderer_stops_a_release_before_its_first_object() {
    let t = Test::start();
    let (theirs, [taken, free]) = (t.second_namespace(), [t.port(), t.port()]);
    theirs.apply(&agent("holder", declaring(&[taken])));
    let holder = format!("DaemonSet/{}/holder", theirs.name());

    let helm = Helm::new();
    helm.write("chart/templates/settings.yaml", &config_map("settings", &json!({})));
    let template = agent("agent", declaring(&[1])).replace(":1}", ": {{ .Values.port }} }");
    helm.write("chart/templates/agent.yaml", &template);
    let release = |port: u16, options: &str| {
        let namespace = t.name();
        Ended::of(&mut helm.command(&format!(
            "upgrade --install app ./chart -n {namespace} --set=port={port} {options}"
        )))
    };
    let written = || {
        ["configmaps", "daemonsets", "secrets"].map(|kind| {
            let all = t.list(kind, "");
            all.iter().filter(|object| object["metadata"]["name"] != "kube-root-ca.crt").count()
        })
    };

    release(taken, CHECKED)
        .expect(1, &["error[host-port-conflict]", &holder, "chart/templates/agent.yaml"]);
    assert_eq!(written(), [0, 0, 0]);

    // The webhook sees one object at a time: it keeps out the clash, but not the ConfigMap or Helm's own record.
    label(&t, "enforce");
    expect_reply(&t, &agent("probe", declaring(&[taken])), false, &[DENIED, &holder]);
    release(taken, "").expect(1, &[DENIED, &holder]);
    assert_eq!(written(), [1, 0, 1]);

    // The second time, the release must not clash with itself.
    for _ in 0..2 {
        release(free, CHECKED).expect(0, &["Found no faults in 2 objects", t.name()]);
    }
    assert!(t.get("daemonset/agent").is_object());
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn an_upgrade_may_rename_a_daemon_set_and_its_hooks_are_checked() {
    let t = Test::start();
    let (helm, port) = (Helm::new(), t.port());
    // The release's name follows a flag's value.
    let upgrade = || {
        Ended::of(
            &mut helm
                .command(&format!("upgrade --timeout 2m app ./chart -in {} {CHECKED}", t.name())),
        )
    };
    let hook = |container: Value| {
        let spec =
            json!({"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}});
        let metadata = json!({"annotations": {"helm.sh/hook": "pre-install,pre-upgrade"}});
        let job =
            document("batch/v1", "Job", "migrate", json!({"metadata": metadata, "spec": spec}));
        helm.write("chart/templates/hook.yaml", &job);
    };
    let mut container = json!({"name": "job", "image": "local/busybox:1", "command": ["true"]});
    hook(container.clone());
    helm.write("chart/templates/agent.yaml", &agent("old", declaring(&[port])));
    upgrade().expect(0, &["Found no faults in 2 objects"]);
    assert_eq!(t.get("job/migrate")["status"]["succeeded"], 1);

    helm.write("chart/templates/agent.yaml", &agent("new", declaring(&[port])));
    upgrade().expect(0, &["Found no faults in 2 objects"]);
    t.until_gone("daemonset/old");

    container["ports"] = json!([{"containerPort": 80, "hostPort": port}]);
    hook(container);
    upgrade().expect(1, &["error[host-port-conflict]", "Job migrate"]);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn the_plugin_looks_where_helm_writes() {
    let t = Test::start();
    let helm = Helm::new();
    helm.write("chart/templates/settings.yaml", &config_map("settings", &json!({})));
    helm.write("portwarden.toml", "default-namespace = \"unknown-to-helm\"\n");
    let view = t.kubectl(["config", "view", "--minify", "--flatten", "--output=json"]).read();
    let mut config: Value = serde_json::from_str(&view).unwrap();
    let context = |name: &str| {
        let mut context = config["contexts"][0]["context"].clone();
        context["namespace"] = json!(format!("of-{name}"));
        json!({"name": name, "context": context})
    };
    config["contexts"] = json!([context("first"), context("second")]);
    config["current-context"] = json!("first");
    helm.write("two contexts", &config.to_string());

    for (options, variable, namespace) in [
        ("-in a", None, "a"),
        ("-ina", None, "a"),
        ("-in=a", None, "a"),
        ("-n b -i --namespace a", Some(("HELM_NAMESPACE", "c")), "a"),
        ("-in a --description -nb", None, "a"),
        ("-i", Some(("HELM_NAMESPACE", "c")), "c"),
        ("-i --namespace=", Some(("HELM_NAMESPACE", "c")), "of-first"),
        ("-i", None, "of-first"),
        ("-i --kube-context second", None, "of-second"),
        ("-i", Some(("HELM_KUBECONTEXT", "second")), "of-second"),
    ] {
        let mut upgrade =
            helm.command(&format!("upgrade app ./chart --dry-run=server {options} {CHECKED}"));
        upgrade.args(["--kubeconfig", "two contexts"]).envs(variable);
        let [helms, ours] =
            [format!("NAMESPACE: {namespace}\n"), format!("laid over namespace {namespace} of")];
        Ended::of(&mut upgrade).expect(0, &[&helms, &ours]);
    }
}
