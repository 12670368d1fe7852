//! Whether a live object is still what we made of it.

use serde_json::Value;

use crate::managed_fields::{HASH_ANNOTATION, entries, is_ours};

/// Whether `live` holds all of `desired`. It may say no wrongly, as the API server rewrites some values; a dry run then decides.
pub(super) fn is_subset(desired: &Value, live: &Value) -> bool {
    match (desired, live) {
        (Value::Object(fields), _) => fields.iter().all(|(name, value)| {
            let found = &live[name];
            (is_subset(value, found) && !is_narrowed(name, value, found))
                || (found.is_null() && is_not_stored(name, value))
        }),
        (Value::Array(desired), Value::Array(live)) => {
            desired.len() == live.len()
                && desired.iter().zip(live).all(|(desired, live)| is_subset(desired, live))
        }
        _ => desired == live,
    }
}

/// Whether a selector has gained a term. That is no harmless addition: a Service loses its endpoints by it.
fn is_narrowed(field: &str, desired: &Value, live: &Value) -> bool {
    let terms = |selector: &Value| selector.as_object().map_or(0, serde_json::Map::len);
    matches!(field, "selector" | "matchLabels" | "nodeSelector") && terms(live) > terms(desired)
}

/// Whether the API server leaves this value out. Elsewhere a zero is kept, as in `replicas`, and its absence is drift.
fn is_not_stored(field: &str, value: &Value) -> bool {
    match field {
        "hostIPC"
        | "hostNetwork"
        | "hostPID"
        | "publishNotReadyAddresses"
        | "readOnly"
        | "stdin"
        | "stdinOnce"
        | "tty" => *value == false,
        "initialDelaySeconds" | "minReadySeconds" => *value == 0,
        "value" => *value == "",
        _ => value.as_array().is_some_and(Vec::is_empty),
    }
}

/// Whether `desired` is worth writing, given that a dry run of it turned `live` into `applied`.
///
/// A difference is not enough: a mutating webhook may answer each write differently, and we would write for ever.
/// But whoever changes or removes one of our fields takes it out of our `managedFields`, and admission does not.
pub(super) fn needs_write(desired: &Value, live: &Value, applied: &Value) -> bool {
    let [wanted, written] = [desired, live].map(|object| &object["metadata"]["annotations"]);
    let [owned, to_own] = [live, applied]
        .map(|object| Some(&entries(object).find(|entry| is_ours(entry))?["fieldsV1"]));
    let is_reordered = !is_in_order(desired, live) && is_in_order(desired, applied);
    let has_cause =
        wanted[HASH_ANNOTATION] != written[HASH_ANNOTATION] || owned != to_own || is_reordered;
    has_cause && differs(live, applied)
}

fn differs(live: &Value, applied: &Value) -> bool {
    let fields = [live, applied].into_iter().filter_map(Value::as_object).flatten();
    fields.map(|(name, _)| name).any(|name| match name.as_str() {
        "status" => false,
        "metadata" => ["labels", "annotations", "ownerReferences"]
            .iter()
            .any(|field| live[name][field] != applied[name][field]),
        _ => live[name] != applied[name],
    })
}

/// Whether the named entries of each list follow each other as desired. Nobody owns an order, but `$(VAR)` depends on it.
fn is_in_order(desired: &Value, live: &Value) -> bool {
    match (desired, live) {
        (Value::Object(fields), _) => {
            fields.iter().all(|(name, value)| is_in_order(value, &live[name]))
        }
        (Value::Array(desired), Value::Array(live)) => {
            let mut rest = live.iter();
            desired.iter().filter(|entry| entry["name"].is_string()).all(|entry| {
                rest.find(|found| found["name"] == entry["name"])
                    .is_some_and(|found| is_in_order(entry, found))
            })
        }
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_admission_changes_is_no_cause_to_write() {
        let object = |hash: &str, owned: &str, variables: [&str; 2], stamp: u8| {
            let ours =
                json!({"manager": "portwarden", "operation": "Apply", "fieldsV1": {owned: {}}});
            json!({
                "metadata": {"annotations": {HASH_ANNOTATION: hash}, "managedFields": [ours]},
                "spec": {"env": variables.map(|name| json!({"name": name})), "stamp": stamp},
            })
        };
        let applied = object("new", "f:all", ["A", "B"], 2);
        for (live, expected) in [
            (object("new", "f:all", ["A", "B"], 1), false),
            (object("old", "f:all", ["A", "B"], 1), true),
            (object("new", "f:some", ["A", "B"], 1), true),
            (object("new", "f:all", ["B", "A"], 1), true),
        ] {
            assert_eq!(needs_write(&applied, &live, &applied), expected, "{live}");
        }
    }

    #[test]
    fn a_zero_may_be_missing_only_where_the_api_server_drops_it() {
        let dropped = json!({"hostNetwork": false, "minReadySeconds": 0, "value": "", "args": []});
        assert!(is_subset(&dropped, &json!({})));
        assert!(!is_subset(&dropped, &json!({"hostNetwork": true})));
        for kept in [json!({"automountServiceAccountToken": false}), json!({"replicas": 0})] {
            assert!(!is_subset(&kept, &json!({})), "{kept}");
        }
    }

    #[test]
    fn a_label_may_be_added_but_not_to_a_selector() {
        let holds = |field: &str| {
            is_subset(&json!({field: {"app": "a"}}), &json!({field: {"app": "a", "x": "y"}}))
        };
        assert_eq!(["labels", "selector", "nodeSelector"].map(holds), [true, false, false]);
    }

    #[test]
    fn defaults_are_no_drift_but_changed_values_are() {
        let desired = json!({"ports": [{"port": 80}], "type": "ClusterIP"});
        for (live, expected) in [
            (
                json!({"ports": [{"port": 80, "protocol": "TCP"}], "type": "ClusterIP", "clusterIP": "10.0.0.1"}),
                true,
            ),
            (json!({"ports": [{"port": 81}], "type": "ClusterIP"}), false),
            (json!({"ports": [], "type": "ClusterIP"}), false),
            (json!({"ports": [{"port": 80}]}), false),
        ] {
            assert_eq!(is_subset(&desired, &live), expected, "{live}");
        }
    }
}
