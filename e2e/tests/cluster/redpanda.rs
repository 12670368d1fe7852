//! The `Redpanda` resource, run by our operator. Its brokers are stand-ins: see [`portwarden_e2e::redpanda`].

mod accounts;
mod adoption;
mod console;
mod listeners;
mod restarts;
mod scaling;

use base64::{Engine, prelude::BASE64_STANDARD};
use portwarden_e2e::redpanda::{Brokers, quick_values, resource};
use portwarden_e2e::{Pod, Test, find, text};
use serde_json::{Value, json};

use crate::fixtures::merge;

const RESOURCE: &str = "redpanda/redpanda";
const BROKERS: &str = "app.kubernetes.io/component=redpanda-statefulset";

/// Starts a test with a Ready cluster. `changes` is merged into its values.
fn start(replicas: u32, changes: Value) -> (Test, Brokers) {
    let t = Test::start();
    let brokers = Brokers::start(&t, replicas);
    create(&t, replicas, changes);
    ready(&t, replicas);
    brokers.take_history();
    (t, brokers)
}

fn create(t: &Test, replicas: u32, changes: Value) {
    let mut values = quick_values(replicas);
    merge(&mut values, changes);
    t.create(&resource(&values)).unwrap();
}

/// Merges `changes` into the values.
fn change(t: &Test, changes: Value) {
    let mut patch = json!({});
    patch["spec"]["clusterSpec"] = changes;
    t.patch(RESOURCE, patch);
}

#[track_caller]
fn ready(t: &Test, replicas: u32) -> Vec<Pod> {
    t.condition(RESOURCE, "Ready", "True");
    t.ready_pods(BROKERS, replicas as usize)
}

/// Waits until a condition of the current generation has this reason, and returns its message.
#[track_caller]
fn reports(t: &Test, condition: &str, reason: &str) -> String {
    let of = |seen: &Value| find(&seen["status"]["conditions"], "type", condition).clone();
    let seen = t.until(RESOURCE, &format!("has {condition} for {reason}"), |seen| {
        of(seen)["reason"] == reason
            && seen["status"]["observedGeneration"] == seen["metadata"]["generation"]
    });
    text(&of(&seen)["message"]).to_owned()
}

/// The history of restarting these brokers in turn.
fn restarts_of(ordinals: &[u32]) -> Vec<String> {
    let steps =
        |ordinal| ["drain", "stop", "release"].map(|step| format!("{step} redpanda-{ordinal}"));
    ordinals.iter().flat_map(steps).collect()
}

fn secret_key(t: &Test, secret: &str, key: &str) -> String {
    let secret = t.get(&format!("secret/{secret}"));
    String::from_utf8(BASE64_STANDARD.decode(text(&secret["data"][key])).unwrap()).unwrap()
}
