//! Where brokers run. The resource has fields for this that the newest chart has moved into `podTemplate`.

use portwarden_workload::items_of;
use serde_json::{Value as Json, json};

use super::{context::Context, patch::merge, unless_empty};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const NODE: &str = "kubernetes.io/hostname";

pub(super) fn add_to(context: &mut Context, pod: &mut Json) {
    let (values, set) = (context.values, context.values.get("statefulset"));
    for (kind, rules) in values.get("affinity").entries() {
        if !rules.is_empty() {
            pod["affinity"][kind] = context.json(&rules);
        }
    }
    if let Some(rules) = anti_affinity(context) {
        pod["affinity"]["podAntiAffinity"] = rules;
    }
    let selector = |value: crate::values::Value| unless_empty(json!(value.labels()));
    let older = json!({
        "affinity": {"podAffinity": unless_empty(context.json(&set.get("podAffinity")))},
        "nodeSelector": selector(set.get("nodeSelector")).or(selector(values.get("nodeSelector"))),
        "priorityClassName": set.get("priorityClassName").as_str(),
        "topologySpreadConstraints": context.list(&set.get("topologySpreadConstraints")),
    });
    merge(pod, older);

    let mut tolerations: Vec<_> = items_of(&pod["tolerations"]).cloned().collect();
    for written in [values.get("tolerations"), set.get("tolerations")] {
        tolerations.extend(context.list(&written));
    }
    pod["tolerations"] = json!(unless_empty(json!(tolerations)));
    select_brokers(context, pod);
}

/// `None` where the older field says what the default does.
fn anti_affinity(context: &mut Context) -> Option<Json> {
    let settings = context.values.at("statefulset.podAntiAffinity");
    let term = json!({"topologyKey": settings.get("topologyKey").as_str().unwrap_or(NODE)});
    match settings.get("type").as_str().unwrap_or("hard") {
        "hard" => (term["topologyKey"] != NODE).then(|| json!({REQUIRED: [term]})),
        "soft" => {
            let weight = settings.get("weight").as_i64().unwrap_or(100);
            Some(json!({PREFERRED: [{"weight": weight, "podAffinityTerm": term}]}))
        }
        "custom" => Some(context.json(&settings.get("custom"))),
        _ => {
            context.refuse(
                &settings.get("type"),
                "there is no such type",
                "use hard, soft or custom",
            );
            None
        }
    }
}

/// A term or constraint that selects no pods is about the brokers.
fn select_brokers(context: &Context, pod: &mut Json) {
    for (list, inner) in [
        (format!("/affinity/podAntiAffinity/{REQUIRED}"), ""),
        (format!("/affinity/podAntiAffinity/{PREFERRED}"), "/podAffinityTerm"),
        ("/topologySpreadConstraints".to_owned(), ""),
    ] {
        let items = pod.pointer_mut(&list).and_then(Json::as_array_mut).into_iter().flatten();
        for term in items.filter_map(|item| item.pointer_mut(inner)?.as_object_mut()) {
            term.entry("labelSelector").or_insert_with(|| json!({"matchLabels": context.selector}));
        }
    }
}

/// A node port that all brokers share leads to one broker only while each has a node to itself.
pub(super) fn keeps_brokers_apart(pod: &Json) -> bool {
    items_of(&pod["affinity"]["podAntiAffinity"][REQUIRED]).next().is_some()
}
