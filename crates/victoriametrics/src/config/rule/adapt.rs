//! Fits an object's groups to the VMAlert that evaluates them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

/// Gives every rule this label, in place of its own of that name.
pub(super) fn set_label(groups: &mut [Value], name: &str, value: &str) {
    for rule in groups.iter_mut().filter_map(rules).flatten() {
        rule["labels"][name] = json!(value);
    }
}

/// vmalert refuses a group in which two rules have one name, expression and labels. Returns the places of the later.
pub(super) fn drop_repeats(groups: &mut [Value]) -> Vec<String> {
    let mut places = Vec::new();
    for (group, rules) in groups.iter_mut().map(rules).enumerate() {
        let Some(rules) = rules else { continue };
        let mut seen = BTreeSet::new();
        for (index, rule) in std::mem::take(rules).into_iter().enumerate() {
            let identity = ["alert", "record", "expr", "labels"].map(|key| rule[key].to_string());
            if seen.insert(identity) {
                rules.push(rule);
            } else {
                places.push(format!("spec.groups[{group}].rules[{index}]"));
            }
        }
    }
    places
}

/// Takes out the alerts, and the groups that had nothing else. Returns whether there were any.
pub(super) fn drop_alerts(groups: &mut Vec<Value>) -> bool {
    let mut has_dropped = false;
    groups.retain_mut(|group| {
        let Some(rules) = rules(group) else { return true };
        let before = rules.len();
        rules.retain(|rule| rule.get("alert").is_none());
        has_dropped |= rules.len() < before;
        !rules.is_empty()
    });
    has_dropped
}

fn rules(group: &mut Value) -> Option<&mut Vec<Value>> {
    group.get_mut("rules")?.as_array_mut()
}
