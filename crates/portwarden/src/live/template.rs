//! Whether a pod template as written differs from one that the API server has filled in.
//!
//! A dry run would tell exactly, but needs the right to write.

use std::collections::BTreeSet;

use portwarden_model::quantity_value;
use serde_json::{Value, json};

/// `kubectl rollout restart` sets it, and an apply leaves it in place.
const RESTART_ANNOTATION: &str = "kubectl.kubernetes.io/restartedAt";

const ZERO_MEANS_DEFAULT: [&str; 6] = [
    "failureThreshold",
    "hostPort",
    "initialDelaySeconds",
    "periodSeconds",
    "successThreshold",
    "timeoutSeconds",
];

/// The fields that differ, a few levels deep. No value is named, as one may be a password.
pub fn differences(mut live: Value, mut written: Value) -> Vec<String> {
    if written["metadata"]["annotations"][RESTART_ANNOTATION].is_null()
        && let Some(Value::Object(annotations)) = live.pointer_mut("/metadata/annotations")
    {
        annotations.remove(RESTART_ANNOTATION);
    }
    drop_defaults("", &mut live);
    drop_defaults("", &mut written);
    let mut fields = Vec::new();
    for part in ["metadata", "spec"] {
        compare("", &live[part], &written[part], &mut fields);
    }
    fields
}

/// The same without the metadata, to which a Job's controller adds labels.
pub fn spec_differences(live: &Value, written: &Value) -> Vec<String> {
    differences(json!({"spec": live["spec"]}), json!({"spec": written["spec"]}))
}

fn compare(path: &str, old: &Value, new: &Value, fields: &mut Vec<String>) {
    let names = |list: &Value| -> Vec<Value> {
        list.as_array().into_iter().flatten().map(|item| item["name"].clone()).collect()
    };
    if old == new {
        return;
    }
    if matches!(path, "containers" | "initContainers") && names(old) == names(new) {
        for (index, name) in names(old).iter().enumerate() {
            let path = format!("{path}[{}]", name.as_str().unwrap_or_default());
            compare(&path, &old[index], &new[index], fields);
        }
    } else if matches!(path, "" | "annotations" | "labels") || path.ends_with(']') {
        let keys: BTreeSet<_> = [old, new]
            .into_iter()
            .filter_map(Value::as_object)
            .flat_map(|fields| fields.keys())
            .collect();
        for key in keys {
            let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
            compare(&path, &old[key], &new[key], fields);
        }
    } else {
        fields.push(path.to_owned());
    }
}

/// Removes each field that says what its absence would, and spells quantities one way.
fn drop_defaults(parent: &str, value: &mut Value) {
    for item in value.as_array_mut().into_iter().flatten() {
        drop_defaults(parent, item);
    }
    // The keys of these are the user's, and an empty value counts.
    let is_map = matches!(parent, "annotations" | "labels" | "matchLabels" | "nodeSelector");
    let Some(fields) = value.as_object_mut().filter(|_| !is_map) else { return };
    if let Some(older_name) = fields.remove("serviceAccount") {
        fields.entry("serviceAccountName").or_insert(older_name);
    }
    let image = fields.get("image").and_then(Value::as_str).map(pull_policy);
    fields.retain(|key, field| {
        drop_defaults(key, field);
        if matches!(parent, "limits" | "requests")
            || matches!(key.as_str(), "divisor" | "sizeLimit")
        {
            *field = thousandths(field).unwrap_or(field.take());
        }
        let default = match key.as_str() {
            "imagePullPolicy" => json!(image),
            key => default(parent, key),
        };
        // An empty selector picks everything, and an absent one nothing.
        let is_selector = matches!(key.as_str(), "labelSelector" | "namespaceSelector");
        let is_zero = *field == 0 && ZERO_MEANS_DEFAULT.contains(&key.as_str());
        let is_empty =
            is_zero || *field == "" || *field == json!([]) || (*field == json!({}) && !is_selector);
        !(field.is_null() || is_empty || *field == default)
    });
}

fn default(parent: &str, key: &str) -> Value {
    match (parent, key) {
        (_, "dnsPolicy") => json!("ClusterFirst"),
        ("spec", "restartPolicy") => json!("Always"),
        (_, "schedulerName") => json!("default-scheduler"),
        ("spec", "terminationGracePeriodSeconds") => json!(30),
        (_, "terminationMessagePath") => json!("/dev/termination-log"),
        (_, "terminationMessagePolicy") => json!("File"),
        (_, "protocol") => json!("TCP"),
        ("httpGet", "scheme") => json!("HTTP"),
        ("httpGet", "path") => json!("/"),
        (_, "timeoutSeconds" | "successThreshold") => json!(1),
        (_, "periodSeconds") => json!(10),
        (_, "failureThreshold") => json!(3),
        (_, "divisor") => json!(0.0),
        ("fieldRef", "apiVersion") => json!("v1"),
        (_, "defaultMode") => json!(0o644),
        (_, "expirationSeconds") => json!(3600),
        (_, "volumeMode") => json!("Filesystem"),
        (_, "hostNetwork" | "hostPID" | "hostIPC" | "readOnly" | "stdin" | "stdinOnce" | "tty") => {
            json!(false)
        }
        _ => Value::Null,
    }
}

fn pull_policy(image: &str) -> &'static str {
    let (name, has_digest) = image.split_once('@').map_or((image, false), |(name, _)| (name, true));
    match name.rsplit('/').next().and_then(|last| last.split_once(':')) {
        Some((_, "latest")) => "Always",
        None if !has_digest => "Always",
        _ => "IfNotPresent",
    }
}

fn thousandths(quantity: &Value) -> Option<Value> {
    let text = quantity.as_str().map_or_else(|| quantity.to_string(), str::to_owned);
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let factor = match text.strip_prefix(number)? {
        "m" => 1.0,
        suffix => quantity_value(&format!("1000{suffix}"))?,
    };
    Some(json!((number.parse::<f64>().ok()? * factor).round()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn template(container: &Value) -> Value {
        json!({"spec": {"containers": [container]}})
    }

    #[test]
    fn other_spellings_are_no_change() {
        let written = json!({"name": "a", "image": "registry:5000/a", "env": [{"name": "A", "value": ""}],
            "resources": {"limits": {"cpu": 0.5, "memory": "1024Mi"}}});
        let mut live = template(
            &json!({"name": "a", "image": "registry:5000/a", "env": [{"name": "A"}],
            "imagePullPolicy": "Always", "resources": {"limits": {"cpu": "500m", "memory": "1Gi"}}}),
        );
        live["metadata"] = json!({"annotations": {RESTART_ANNOTATION: "now"}});
        assert_eq!(differences(live, template(&written)), [""; 0]);
    }

    #[test]
    fn zero_is_a_probes_default_but_a_host_port_is_never_implied() {
        let on_host = |port: Value, period: u8| {
            let probe = json!({"periodSeconds": period});
            let mut pod = template(&json!({"name": "a", "ports": [port], "livenessProbe": probe}));
            pod["spec"]["hostNetwork"] = json!(true);
            pod
        };
        let live = on_host(json!({"containerPort": 80}), 10);
        let written = on_host(json!({"containerPort": 80, "hostPort": 80}), 0);
        assert_eq!(differences(live, written), ["containers[a].ports"]);
    }

    #[test]
    fn a_dropped_field_is_a_change_and_no_value_is_named() {
        let live = json!({"name": "a", "image": "a:1", "imagePullPolicy": "Always", "args": ["--password=x"],
            "resources": {"limits": {"cpu": "100m"}}});
        let written =
            json!({"name": "a", "image": "a:1", "resources": {"limits": {"cpu": "200m"}}});
        assert_eq!(
            differences(template(&live), template(&written)),
            ["containers[a].args", "containers[a].imagePullPolicy", "containers[a].resources"]
        );
    }
}
