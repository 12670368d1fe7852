//! Lays the user's patch over a generated object.

use serde_json::Value;

/// Merges maps by key, and a container's variables, mounts and ports as Kubernetes does. A null changes nothing.
pub fn merge(base: &mut Value, patch: Value) {
    match patch {
        Value::Null => {}
        Value::Object(fields) => {
            if !base.is_object() {
                *base = Value::Object(serde_json::Map::new());
            }
            for (name, value) in fields.into_iter().filter(|(_, value)| !value.is_null()) {
                match (merge_key(&name), &mut base[&name], value) {
                    (Some(key), Value::Array(items), Value::Array(patches)) => {
                        merge_items(items, patches, key);
                    }
                    (_, field, value) => merge(field, value),
                }
            }
        }
        value => *base = value,
    }
}

fn merge_key(list: &str) -> Option<&'static str> {
    match list {
        "env" | "ports" => Some("name"),
        "volumeMounts" => Some("mountPath"),
        _ => None,
    }
}

/// Each patch replaces the item with the same `key`, or else joins the list.
pub fn merge_items(items: &mut Vec<Value>, patches: Vec<Value>, key: &str) {
    for patch in patches {
        match items.iter_mut().find(|item| !patch[key].is_null() && item[key] == patch[key]) {
            Some(item) => *item = patch,
            None => items.push(patch),
        }
    }
}

/// Like [`merge_items`], for typed items.
pub fn merge_by<T>(items: &mut Vec<T>, patches: Option<Vec<T>>, key: fn(&T) -> &String) {
    for patch in patches.into_iter().flatten() {
        match items.iter_mut().find(|item| key(item) == key(&patch)) {
            Some(item) => *item = patch,
            None => items.push(patch),
        }
    }
}
