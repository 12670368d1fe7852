//! What must hold after every run. It shares no code with the operator.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1 as core;
use kube::{Api, Client, api::ListParams};
use portwarden_e2e::{Pod, text};
use serde_json::{Value, json};

use crate::snapshot::Objects;

/// Where the end of a run differs from a clean start. Claims and generated passwords may be left over.
pub fn differences(clean: &Objects, run: &Objects) -> Vec<String> {
    let mut found = Vec::new();
    for name in clean.keys().chain(run.keys()).collect::<BTreeSet<_>>() {
        match (clean.get(name), run.get(name)) {
            (Some(clean), Some(run)) => compare(name, clean, run, &mut found),
            (Some(_), None) => found.push(format!("{name} is missing")),
            _ if name.starts_with("persistentvolumeclaim/") => {}
            _ if name
                .strip_prefix("secret/vmuser-")
                .is_some_and(|user| run.contains_key(&format!("vmuser/{user}"))) => {}
            _ => found.push(format!("{name} is left over")),
        }
    }
    found
}

fn compare(place: &str, expected: &Value, seen: &Value, found: &mut Vec<String>) {
    match (expected, seen) {
        (Value::Object(ours), Value::Object(theirs)) => {
            for key in ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
                compare(&format!("{place}.{key}"), &expected[key], &seen[key], found);
            }
        }
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            for (index, (expected, seen)) in ours.iter().zip(theirs).enumerate() {
                compare(&format!("{place}[{index}]"), expected, seen, found);
            }
        }
        _ if expected == seen => {}
        _ => found.push(format!("{place} is {seen}, not {expected}")),
    }
}

/// The claims that were there at some time, and are gone or going at the `end`.
pub fn lost_claims(states: &[Vec<Value>], end: &Objects) -> Vec<String> {
    let ever = states.iter().flatten().map(|claim| &claim["metadata"]);
    let ever: BTreeMap<_, _> = ever.map(|meta| (text(&meta["uid"]), text(&meta["name"]))).collect();
    let is_kept = |uid: &str| {
        let mut all = end.values().map(|object| &object["metadata"]);
        all.any(|meta| meta["uid"] == uid && meta["deletionTimestamp"].is_null())
    };
    let lost = ever.into_iter().filter(|(uid, _)| !is_kept(uid));
    lost.map(|(_, name)| format!("the claim {name} is lost")).collect()
}

/// Changes, other than to status, in objects that the operator must not write.
pub fn foreign_changes(before: &Objects, end: &Objects) -> Vec<String> {
    let content = |object: &Value| {
        let mut object = object.clone();
        // The items of a list come without their type.
        for field in ["apiVersion", "kind", "status"] {
            object[field].take();
        }
        object["metadata"]["resourceVersion"].take();
        object
    };
    let mut found = Vec::new();
    for (name, object) in before {
        match end.get(name) {
            Some(now) => compare(name, &content(object), &content(now), &mut found),
            None => found.push(format!("{name} is gone")),
        }
    }
    found.into_iter().map(|change| format!("a foreign object has changed: {change}")).collect()
}

pub async fn pods(client: &Client, namespace: &str) -> kube::Result<Vec<Pod>> {
    let api = Api::<core::Pod>::namespaced(client.clone(), namespace);
    Ok(api.list(&ListParams::default()).await?.iter().map(|pod| Pod::from(&json!(pod))).collect())
}

/// Why `target` must not be taken down now, if so. Every budget here is one pod.
pub fn budget_violation(target: &str, pods: &[Pod], replicas: usize) -> Option<String> {
    let is_up = |name: &str| pods.iter().any(|pod| pod.name == name && pod.ready);
    let (set, _) = target.rsplit_once('-').filter(|_| is_up(target))?;
    let down = (0..replicas).map(|ordinal| format!("{set}-{ordinal}")).find(|name| !is_up(name))?;
    Some(format!("the budget is exceeded: {target} was taken down while {down} was down"))
}
