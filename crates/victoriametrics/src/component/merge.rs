//! Applies the user's patch to a generated object.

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
                        merge_by(items, patches, |a, b| !b[key].is_null() && a[key] == b[key]);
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

/// Each patch replaces the item that is the `same`, or else is appended.
pub fn merge_by<T>(items: &mut Vec<T>, patches: Vec<T>, same: impl Fn(&T, &T) -> bool) {
    for patch in patches {
        match items.iter_mut().find(|item| same(item, &patch)) {
            Some(item) => *item = patch,
            None => items.push(patch),
        }
    }
}
