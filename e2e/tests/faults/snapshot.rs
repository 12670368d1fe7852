//! The objects of a run, normalized so that two runs can be compared.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::read::GzDecoder;
use futures::future::try_join_all;
use kube::api::ListParams;
use portwarden_e2e::api::{RUNTIME, api, to_json};
use portwarden_e2e::{Pod, items, text};
use serde_json::{Value, json};

/// By `kind/name`, with the kind in lower case.
pub type Objects = BTreeMap<String, Value>;

pub const ROLLOUT_STATUS: &str = "portwarden.dev/rollout-status";

/// Annotations that depend on an object's history.
const HISTORY: [&str; 2] =
    ["deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"];

pub fn name_of(object: &Value) -> String {
    format!("{}/{}", text(&object["kind"]).to_lowercase(), text(&object["metadata"]["name"]))
}

/// The objects of these kinds in a namespace, and the cluster-scoped ones that belong to a resource there.
pub fn take<'a>(namespace: &str, kinds: impl IntoIterator<Item = &'a str>) -> Result<Objects> {
    let apis = kinds.into_iter().map(|kind| Ok((kind, api(namespace, kind)?)));
    let lists = apis.collect::<Result<Vec<_>>>()?.into_iter().map(async |(kind, api)| {
        let selector = if kind.starts_with("cluster") { "portwarden.dev/workload" } else { "" };
        let list = api.list(&ListParams::default().labels(selector)).await?;
        let named = list
            .into_iter()
            .map(to_json)
            .map(move |object| (format!("{kind}/{}", text(&object["metadata"]["name"])), object));
        anyhow::Ok(named)
    });
    let is_of_the_run = |(name, object): &(String, Value)| {
        let metadata = &object["metadata"];
        let owner = text(&metadata["annotations"]["portwarden.dev/owner"]);
        (metadata["namespace"] == namespace || owner.split('/').nth(1) == Some(namespace))
            && !name.starts_with("pod/foreign")
            && !["serviceaccount/default", "configmap/kube-root-ca.crt"].contains(&name.as_str())
    };
    Ok(RUNTIME.block_on(try_join_all(lists))?.into_iter().flatten().filter(is_of_the_run).collect())
}

/// Drops allocated values, counters and times. A UID or generated password is replaced by the name of its object, so a
/// dangling reference still shows.
pub fn comparable(objects: &Objects) -> Objects {
    let mut aliases = Vec::new();
    for (name, object) in objects {
        aliases.push((text(&object["metadata"]["uid"]).to_owned(), format!("(UID of {name})")));
        if name.starts_with("secret/vmuser-generated") {
            aliases.push((decoded(&object["data"]["password"]), format!("(password in {name})")));
        }
    }
    aliases.retain(|(value, _)| !value.is_empty());
    let with_aliases = |object: Value| {
        let json =
            aliases.iter().fold(object.to_string(), |json, (from, to)| json.replace(from, to));
        serde_json::from_str(&json).unwrap()
    };
    let all =
        objects.iter().map(|(name, object)| (name.clone(), with_aliases(normalize(name, object))));
    all.collect()
}

fn normalize(name: &str, object: &Value) -> Value {
    let (kind, old) = (name.split('/').next().unwrap(), &object["metadata"]);
    let mut annotations = old["annotations"].as_object().cloned().unwrap_or_default();
    annotations.retain(|key, _| !HISTORY.contains(&key.as_str()));
    let mut object = object.clone();
    let mut status = object["status"].take();
    match kind {
        "pod" => {
            status = json!({"ready": Pod::from(&json!({"metadata": old, "status": status})).ready});
            let containers = items(&object["spec"]["containers"]).iter();
            let runs = |container: &Value| {
                json!(["image", "args", "env", "ports"].map(|key| &container[key]))
            };
            object["spec"] = containers.map(runs).collect();
        }
        "service" if object["spec"]["clusterIP"] != "None" => {
            for allocated in ["clusterIP", "clusterIPs"] {
                object["spec"][allocated].take();
            }
        }
        "persistentvolumeclaim" => _ = object["spec"]["volumeName"].take(),
        // A random key, and whichever config the pods last had time to accept.
        "secret" if name.contains("-reloader-state") => _ = object["data"].take(),
        // The ledger records which configs were published, and when.
        "secret" if name.starts_with("secret/ledger-") => {
            annotations.remove("portwarden.dev/rendered-hash");
            object["data"].take();
        }
        "secret" => {
            // The hash covers the UIDs and the passwords in the data, which is itself compared.
            annotations.remove("portwarden.dev/rendered-hash");
            for (_, value) in object["data"].as_object_mut().into_iter().flatten() {
                *value = entries(&decoded(value)).into();
            }
        }
        _ => {}
    }
    if kind == "workload" || kind == "pod" || kind.starts_with("vm") {
        strip_times(&mut status, &old["generation"]);
        object["status"] = status;
    }
    // Its hashes are under a random key. The resource's status shows what it says.
    annotations.remove("portwarden.dev/config-report");
    if let Some(report) = annotations.get_mut(ROLLOUT_STATUS) {
        *report = serde_json::from_str(text(report)).unwrap();
        strip_times(report, &old["generation"]);
    }
    object["metadata"] = json!({
        "labels": old["labels"],
        "annotations": annotations,
        "ownerReferences": old["ownerReferences"],
        "finalizers": old["finalizers"],
        "isBeingDeleted": !old["deletionTimestamp"].is_null(),
    });
    object
}

/// Drops times, generations, and the order of remarks, which depends on their objects' ages.
fn strip_times(status: &mut Value, generation: &Value) {
    match status {
        Value::Array(all) => all.iter_mut().for_each(|item| strip_times(item, generation)),
        Value::Object(fields) => {
            fields.retain(|name, _| !name.ends_with("Time") && !name.ends_with("At"));
            for (name, value) in fields {
                if name == "generation" || name == "observedGeneration" {
                    *value = json!(if value == generation { "current" } else { "outdated" });
                }
                if name == "message" {
                    // A record's digest is salted with UIDs.
                    let message = text(value).split(", with digest ").next().unwrap_or_default();
                    *value = json!(message.lines().collect::<BTreeSet<_>>());
                }
                strip_times(value, generation);
            }
        }
        _ => {}
    }
}

/// A config's jobs or users, each whole. Their order goes by their age, so they are sorted.
fn entries(config: &str) -> Vec<String> {
    let mut entries = vec![String::new()];
    for line in config.lines() {
        let last = entries.last().unwrap();
        let follows_its_comment = last.starts_with('#') && last.lines().count() == 1;
        if !line.starts_with(' ') && !follows_its_comment {
            entries.push(String::new());
        }
        entries.last_mut().unwrap().extend([line, "\n"]);
    }
    entries.sort();
    entries
}

/// The text of a Secret's value, unpacked if it is gzip.
fn decoded(value: &Value) -> String {
    let (bytes, mut unpacked) = (BASE64_STANDARD.decode(text(value)).unwrap(), String::new());
    match GzDecoder::new(&bytes[..]).read_to_string(&mut unpacked) {
        Ok(_) => unpacked,
        Err(_) => String::from_utf8_lossy(&bytes).into_owned(),
    }
}
