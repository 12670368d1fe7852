//! What was set on a live object by hand or by an autoscaler. An apply leaves that alone, unless its file sets it.

use kube::api::ObjectMeta;
use serde_json::{Map, Value, json};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The field managers that change a part of an object. Any other may be the one that applies the files.
const EDITORS: [&str; 7] = [
    "kubectl-annotate",
    "kubectl-edit",
    "kubectl-label",
    "kubectl-patch",
    "kubectl-rollout",
    "kubectl-set",
    "portwarden-cli",
];

/// Drops the copies of an object that its metadata holds, but for those that [`keep`] reads.
pub fn drop_other_managers(metadata: &mut ObjectMeta) {
    let managers = metadata.managed_fields.get_or_insert_default();
    managers.retain(|entry| match entry.subresource.as_deref() {
        Some(subresource) => subresource == "scale",
        None => entry.manager.as_deref().is_some_and(|name| EDITORS.contains(&name)),
    });
    if let Some(annotations) = metadata.annotations.as_mut().filter(|_| managers.is_empty()) {
        annotations.remove(LAST_APPLIED);
    }
}

/// Copies the edits of `live` that `written` leaves out.
pub fn keep(written: &mut Value, live: &Value) {
    let applied = live["metadata"]["annotations"][LAST_APPLIED].as_str();
    let applied = applied.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    for manager in live["metadata"]["managedFields"].as_array().into_iter().flatten() {
        restore(written, live, &applied, &manager["fieldsV1"]);
    }
}

/// `edited` is a part of a `fieldsV1`. kubectl deletes what it `applied` the last time and is no longer given.
fn restore(written: &mut Value, live: &Value, applied: &Value, edited: &Value) {
    for (step, inner) in edited.as_object().into_iter().flatten() {
        match (step.split_once(':'), &mut *written) {
            (Some(("f", name)), Value::Object(fields)) if !live[name].is_null() => {
                let (live, applied) = (&live[name], &applied[name]);
                // A `null` in the file deletes the field.
                if !fields.contains_key(name) && applied.is_null() {
                    let start = match live {
                        _ if *inner == json!({}) => live.clone(),
                        Value::Array(_) => json!([]),
                        _ => json!({}),
                    };
                    fields.insert(name.to_owned(), start);
                }
                if let Some(field) = fields.get_mut(name) {
                    restore(field, live, applied, inner);
                }
            }
            (Some(("k", key)), Value::Array(items)) => {
                let Ok(key) = serde_json::from_str(key) else { continue };
                let Some((place, live)) = find(live, &key) else { continue };
                let applied = find(applied, &key).map_or(&Value::Null, |(_, item)| item);
                match items.iter_mut().find(|item| has_key(item, &key)) {
                    Some(item) => restore(item, live, applied, inner),
                    // The dot marks an item that the editor added.
                    None if applied.is_null() && inner.get(".").is_some() => {
                        items.insert(place.min(items.len()), live.clone());
                    }
                    None => {}
                }
            }
            _ => {}
        }
    }
}

fn find<'a>(list: &'a Value, key: &Map<String, Value>) -> Option<(usize, &'a Value)> {
    list.as_array()?.iter().enumerate().find(|(_, item)| has_key(item, key))
}

fn has_key(item: &Value, key: &Map<String, Value>) -> bool {
    key.iter().all(|(name, value)| {
        item[name] == *value || (name == "protocol" && item[name].is_null() && value == "TCP")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_stays_unless_the_file_sets_it_or_has_dropped_it() {
        let edited = json!({"f:spec": {
            "f:paused": {}, "f:replicas": {}, "f:minReadySeconds": {},
            "f:env": {"k:{\"name\":\"DEBUG\"}": {".": {}, "f:value": {}}},
        }});
        let live = json!({
            "metadata": {
                "annotations": {LAST_APPLIED: r#"{"spec": {"replicas": 2}}"#},
                "managedFields": [{"fieldsV1": edited}],
            },
            "spec": {
                "paused": true, "replicas": 5, "minReadySeconds": 9, "unedited": 1,
                "env": [{"name": "A"}, {"name": "DEBUG", "value": "1"}],
            },
        });
        let mut written = json!({"spec": {"minReadySeconds": 1, "env": [{"name": "A"}]}});
        keep(&mut written, &live);
        let expected = json!({"minReadySeconds": 1, "env": live["spec"]["env"], "paused": true});
        assert_eq!(written["spec"], expected);
    }
}
