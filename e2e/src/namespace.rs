use std::process::Command;

use anyhow::{Context, Result, ensure};
use kube::Api;
use kube::api::{DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams};
use serde_json::Value;

use crate::api::{RUNTIME, api, to_json};
use crate::{Pod, Recording, Run, cluster, eventually, find, text};

/// The cluster as seen from one namespace.
///
/// An `object` is `kind/name` and a `kind` is singular or plural, in lower case: `daemonset/agent`, `node/node1`, `pods`.
/// A `selector` is a label selector, which may be empty.
#[derive(Clone, Debug)]
pub struct Namespace(String);

impl Namespace {
    /// Refers to a namespace; it does not create one.
    pub fn new(name: &str) -> Self {
        cluster::state();
        Self(name.into())
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.0
    }

    /// A command that runs kubectl here. It is too heavy to poll with: use [`Self::get`] and [`Self::list`] for that.
    pub fn kubectl<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Command {
        let mut command = Command::new("kubectl");
        command.args(["--namespace", &self.0]).args(args);
        command
    }

    /// Runs `kubectl apply` on these documents.
    #[track_caller]
    pub fn apply(&self, yaml: &str) {
        self.kubectl(["apply", "--filename=-"]).input(yaml).read();
    }

    /// Creates an object; the error is the API server's reason to refuse it.
    #[track_caller]
    pub fn create(&self, object: &Value) -> Result<(), String> {
        let api = self.api(&text(&object["kind"]).to_lowercase());
        let object = serde_json::from_value(object.clone()).expect("an object");
        match RUNTIME.block_on(api.create(&PostParams::default(), &object)) {
            Ok(_) => Ok(()),
            Err(kube::Error::Api(status)) => Err(status.message),
            Err(error) => panic!("{error}"),
        }
    }

    /// An object, or null if there is none.
    #[track_caller]
    pub fn get(&self, object: &str) -> Value {
        let (api, name) = self.locate(object);
        RUNTIME.block_on(api.get_opt(name)).expect(object).map(to_json).unwrap_or_default()
    }

    /// The objects of a kind, in the order of their names.
    #[track_caller]
    pub fn list(&self, kind: &str, selector: &str) -> Vec<Value> {
        let list = RUNTIME.block_on(self.api(kind).list(&ListParams::default().labels(selector)));
        list.expect(kind).into_iter().map(to_json).collect()
    }

    /// Applies a JSON merge patch: arrays are replaced whole, and null removes a field.
    #[track_caller]
    pub fn patch(&self, object: &str, patch: Value) {
        let (api, name) = self.locate(object);
        RUNTIME
            .block_on(api.patch(name, &PatchParams::default(), &Patch::Merge(patch)))
            .expect(object);
    }

    /// Asks for an object to be deleted, and does not wait.
    #[track_caller]
    pub fn delete(&self, object: &str) {
        let (api, name) = self.locate(object);
        RUNTIME.block_on(api.delete(name, &DeleteParams::background())).expect(object);
    }

    /// Waits until an object exists and passes a test, and returns it.
    #[track_caller]
    pub fn until(&self, object: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{object} {what}"), || {
            let seen = self.get(object);
            ensure!(!seen.is_null() && holds(&seen), "{seen:#}");
            Ok(seen)
        })
    }

    /// Waits until an object does not exist.
    #[track_caller]
    pub fn until_gone(&self, object: &str) {
        eventually(&format!("{object} is gone"), || {
            let seen = self.get(object);
            ensure!(seen.is_null(), "{seen:#}");
            Ok(())
        });
    }

    /// Waits until a condition has a status, judged at the object's current generation, and returns the condition.
    #[track_caller]
    pub fn condition(&self, object: &str, condition: &str, status: &str) -> Value {
        eventually(&format!("{object} has {condition}={status}"), || {
            let seen = self.get(object);
            let (generation, observed) =
                (&seen["metadata"]["generation"], &seen["status"]["observedGeneration"]);
            let found = find(&seen["status"]["conditions"], "type", condition);
            ensure!(
                found["status"] == status && generation == observed,
                "generation {generation}: {:#}",
                seen["status"]
            );
            Ok(found.clone())
        })
    }

    /// The pods as they are now, in the order of their names.
    #[track_caller]
    pub fn pods(&self, selector: &str) -> Vec<Pod> {
        self.list("pods", selector).iter().map(Pod::from).collect()
    }

    /// Waits until there are exactly `count` pods and all are ready.
    #[track_caller]
    pub fn ready_pods(&self, selector: &str, count: usize) -> Vec<Pod> {
        self.replaced_pods(selector, count, &[])
    }

    /// Waits until there are exactly `count` pods, all ready, and none of the `old` ones is left.
    #[track_caller]
    pub fn replaced_pods(&self, selector: &str, count: usize, old: &[Pod]) -> Vec<Pod> {
        eventually(&format!("{count} new pods [{selector}] are ready"), || {
            let pods = self.pods(selector);
            let new_and_ready = |pod: &Pod| pod.ready && old.iter().all(|old| old.uid != pod.uid);
            ensure!(pods.len() == count && pods.iter().all(new_and_ready), "{pods:#?}");
            Ok(pods)
        })
    }

    /// The output of a shell script run in a container.
    pub fn exec(&self, pod: &str, container: &str, script: &str) -> Result<String> {
        self.kubectl(["exec", pod, "--container", container, "--", "sh", "-c", script]).try_read()
    }

    /// Waits for an Event on an object that passes a test, and returns it.
    #[track_caller]
    pub fn event(&self, object: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{object} has an Event that {what}"), || {
            let mut events = self.list("events", "");
            events.retain(|event| {
                let about = &event["involvedObject"];
                format!("{}/{}", text(&about["kind"]).to_lowercase(), text(&about["name"]))
                    == object
            });
            events
                .iter()
                .find(|event| holds(event))
                .cloned()
                .with_context(|| format!("{:#}", Value::from(&*events)))
        })
    }

    /// Starts to record every state of some objects.
    #[track_caller]
    pub fn record(&self, kind: &str, selector: &str) -> Recording {
        Recording::start(self.api(kind), selector)
    }

    #[track_caller]
    fn api(&self, kind: &str) -> Api<DynamicObject> {
        api(&self.0, kind).expect("a kind that the cluster serves")
    }

    #[track_caller]
    fn locate<'a>(&self, object: &'a str) -> (Api<DynamicObject>, &'a str) {
        let (kind, name) = object.split_once('/').expect("kind/name");
        (self.api(kind), name)
    }
}
