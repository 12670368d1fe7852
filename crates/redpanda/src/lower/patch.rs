//! Lays the user's settings over ours.

use serde_json::{Map, Value as Json};

const PROBE_HANDLERS: [&str; 4] = ["exec", "httpGet", "tcpSocket", "grpc"];

/// Mappings combine key by key, and a pod's named lists by name. A null or an empty list changes nothing.
pub(super) fn merge(base: &mut Json, patch: Json) {
    match patch {
        Json::Null => {}
        Json::Array(items) if items.is_empty() => {}
        Json::Object(fields) => {
            if !base.is_object() {
                *base = Map::new().into();
            }
            // A probe or a hook has one handler.
            if let Some(own) = base.as_object_mut().filter(|_| has_handler(&fields)) {
                own.retain(|key, _| !PROBE_HANDLERS.contains(&key.as_str()));
            }
            for (name, value) in fields {
                merge_field(&name, &mut base[&name], value);
            }
        }
        value => *base = value,
    }
}

fn has_handler(fields: &Map<String, Json>) -> bool {
    PROBE_HANDLERS.iter().any(|handler| fields.contains_key(*handler))
}

fn merge_field(name: &str, base: &mut Json, patch: Json) {
    let (key, combines) = match name {
        "containers" | "initContainers" => ("name", true),
        "env" | "volumes" | "imagePullSecrets" => ("name", false),
        "volumeMounts" => ("mountPath", false),
        _ => return merge(base, patch),
    };
    let (items, patches) = match (base, patch) {
        (Json::Array(items), Json::Array(patches)) => (items, patches),
        (base, patch) => return merge(base, patch),
    };
    for patch in patches {
        match items.iter_mut().find(|item| !patch[key].is_null() && item[key] == patch[key]) {
            Some(item) if combines => merge(item, patch),
            Some(item) => *item = patch,
            None => items.push(patch),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn containers_combine_while_a_variable_or_a_handler_is_replaced() {
        let pod =
            |env, probe| json!({"containers": [{"name": "a", "env": env, "livenessProbe": probe}]});
        let ours = json!([{"name": "X", "valueFrom": {}}, {"name": "Y"}]);
        let mut base = pod(ours, json!({"tcpSocket": {}, "periodSeconds": 10}));
        merge(&mut base, pod(json!([{"name": "X", "value": "1"}]), json!({"exec": {}})));
        let env = json!([{"name": "X", "value": "1"}, {"name": "Y"}]);
        assert_eq!(base, pod(env, json!({"exec": {}, "periodSeconds": 10})));
    }
}
