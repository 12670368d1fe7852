//! Rollouts of plain StatefulSets, judged by a watcher that shares no code with the operator.

mod changes;
mod etcd;
mod faults;
mod settings;

use std::collections::HashSet;

use anyhow::ensure;
use portwarden_e2e::{Pod, Recording, Run, Test, eventually, eventually_within, portwarden, text};
use serde_json::{Value, json};

/// Serves /tmp, where the file `up` exists, and stops at once when asked to.
const HEALTHY: &str = "trap exit TERM; touch /tmp/up; httpd -p 8080 -h /tmp; sleep 99999 & wait";
/// Takes its whole grace period to stop.
const SLOW_TO_STOP: &str = "exec sleep 99999";
const IMAGE: &str = "local/busybox:1";
const ABSENT_IMAGE: &str = "local/absent:1";

/// A StatefulSet that has opted in, as a manifest and then in the cluster.
struct Db<'a> {
    t: &'a Test,
    name: &'static str,
    manifest: Value,
}

impl<'a> Db<'a> {
    /// Without the canary's wait, which would slow the tests that are not about it.
    fn new(t: &'a Test, name: &'static str, replicas: usize) -> Self {
        let manifest = json!({
            "apiVersion": "apps/v1",
            "kind": "StatefulSet",
            "metadata": {
                "name": name,
                "labels": {"portwarden.dev/rollout": "storage"},
                "annotations": {"portwarden.dev/canary-seconds": "0"},
            },
            "spec": {
                "replicas": replicas,
                "podManagementPolicy": "Parallel",
                "updateStrategy": {"type": "OnDelete"},
                "selector": {"matchLabels": {"app": name}},
                "template": {
                    "metadata": {"labels": {"app": name}},
                    "spec": {
                        "terminationGracePeriodSeconds": 4,
                        "automountServiceAccountToken": false,
                        "containers": [{
                            "name": "main",
                            "image": IMAGE,
                            "imagePullPolicy": "Never",
                            "command": ["sh", "-c"],
                            "args": [HEALTHY],
                            "ports": [{"name": "http", "containerPort": 8080}],
                        }],
                    },
                },
            },
        });
        Self { t, name, manifest }
    }

    fn spec(&mut self, field: &str, value: impl Into<Value>) -> &mut Self {
        self.manifest["spec"][field] = value.into();
        self
    }

    fn container(&mut self, field: &str, value: impl Into<Value>) -> &mut Self {
        self.manifest["spec"]["template"]["spec"]["containers"][0][field] = value.into();
        self
    }

    fn runs(&mut self, script: &str) -> &mut Self {
        self.container("args", json!([script]))
    }

    /// Makes a new revision that behaves like the last.
    fn version(&mut self, version: &str) -> &mut Self {
        self.manifest["spec"]["template"]["metadata"]["labels"]["version"] = version.into();
        self
    }

    fn setting(&mut self, name: &str, value: &str) -> &mut Self {
        self.manifest["metadata"]["annotations"][format!("portwarden.dev/{name}")] = value.into();
        self
    }

    fn without_settings(&mut self) -> &mut Self {
        self.manifest["metadata"]["annotations"] = json!({});
        self
    }

    fn apply(&self) -> &Self {
        self.t.apply(&self.manifest.to_string());
        self
    }

    fn object(&self) -> String {
        format!("statefulset/{}", self.name)
    }

    fn pods(&self) -> Vec<Pod> {
        self.t.pods(&format!("app={}", self.name))
    }

    fn protect(&self) {
        let spec = json!({"maxUnavailable": 1, "selector": self.manifest["spec"]["selector"]});
        let budget = json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": self.name}, "spec": spec});
        self.t.apply(&budget.to_string());
    }

    /// The operator's report on the current generation, or null.
    fn report(&self) -> Value {
        let metadata = &self.t.get(&self.object())["metadata"];
        let report = text(&metadata["annotations"]["portwarden.dev/rollout-status"]);
        let report: Value = serde_json::from_str(report).unwrap_or_default();
        if report["generation"] == metadata["generation"] { report } else { Value::Null }
    }

    #[track_caller]
    fn until(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually_within(
            std::time::Duration::from_mins(6),
            &format!("{} {what}", self.name),
            || {
                let report = self.report();
                ensure!(holds(&report), "{report:#}");
                Ok(report)
            },
        )
    }

    /// Waits until the report gives this reason, and returns its message.
    #[track_caller]
    fn reports(&self, reason: &str) -> String {
        text(&self.until(&format!("reports {reason}"), |report| report["reason"] == reason)["message"])
            .into()
    }

    #[track_caller]
    fn has_updated(&self, pods: u64) {
        self.until("has begun", |report| report["updated"].as_u64() >= Some(pods));
    }

    /// Waits until the operator reports completion, verifies it, and returns the pods.
    #[track_caller]
    fn completes(&self) -> Vec<Pod> {
        self.reports("Complete");
        let set = self.t.until(&self.object(), "has its new revision as the current one", |set| {
            set["status"]["currentRevision"] == set["status"]["updateRevision"]
        });
        let revision = text(&set["status"]["updateRevision"]);
        let updated = self.t.pods(&format!("controller-revision-hash={revision}"));
        assert_eq!(updated, self.pods());
        assert_eq!(json!(updated.iter().filter(|pod| pod.ready).count()), set["spec"]["replicas"]);
        updated
    }

    /// Runs `portwarden rollout`, and returns its exit status and all that it printed.
    fn command(&self, args: &[&str]) -> (Option<i32>, String) {
        let output = portwarden(["rollout", "-n", self.t.name()])
            .args(args)
            .arg(self.name)
            .output()
            .unwrap();
        (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    /// Follows the rollout as a user would, expects it to stall, and returns the last line.
    #[track_caller]
    fn stalls(&self) -> String {
        let (code, printed) = self.command(&["status", "--watch", "--timeout=300"]);
        let last = printed.lines().last().unwrap_or_default();
        assert!(code == Some(1) && last.contains("Stalled"), "{code:?}\n{printed}");
        last.into()
    }

    fn kubectl(&self, args: &[&str]) {
        self.t.kubectl(args.iter().copied()).arg(self.object()).read();
    }
}

/// Sees every state that the pods of a namespace go through.
pub struct Watcher<'a> {
    t: &'a Test,
    selector: &'a str,
    recording: Recording,
}

impl<'a> Watcher<'a> {
    fn start(t: &'a Test) -> Self {
        Self::of(t, "")
    }

    pub fn of(t: &'a Test, selector: &'a str) -> Self {
        Self { t, selector, recording: t.record("pods", selector) }
    }

    /// All states so far.
    fn states(&self) -> Vec<Vec<Pod>> {
        eventually("the watcher has caught up", || {
            let states: Vec<Vec<_>> = self
                .recording
                .states()
                .iter()
                .map(|pods| pods.iter().map(Pod::from).collect())
                .collect();
            ensure!(states.last() == Some(&self.t.pods(self.selector)), "{:#?}", states.last());
            Ok(states)
        })
    }

    /// The most pods that were ever missing, terminating or unready, out of those there were at the start.
    pub fn most_down(&self) -> usize {
        let states = self.states();
        let is_up =
            |name: &str, state: &[Pod]| state.iter().any(|pod| pod.name == name && pod.ready);
        let down =
            |state: &Vec<Pod>| states[0].iter().filter(|pod| !is_up(&pod.name, state)).count();
        states.iter().map(down).max().unwrap()
    }

    /// The names of the pods that were created, in order.
    pub fn created(&self) -> Vec<String> {
        let states = self.states();
        let mut seen: HashSet<_> = states[0].iter().map(|pod| &pod.uid).collect();
        states
            .iter()
            .flatten()
            .filter(|pod| seen.insert(&pod.uid))
            .map(|pod| pod.name.clone())
            .collect()
    }
}
