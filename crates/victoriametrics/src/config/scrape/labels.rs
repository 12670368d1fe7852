//! The generated relabeling steps, which choose the targets and label them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Expression, Selector};
use serde_json::{Value, json};

use crate::config::{
    field::{Field, Result, bail},
    select,
};

/// A label of Kubernetes discovery.
pub(super) fn meta(name: &str) -> String {
    format!("__meta_kubernetes_{name}")
}

pub(super) fn keep(source: &str, regex: &str) -> Value {
    json!({"action": "keep", "source_labels": [source], "regex": regex})
}

pub(super) fn discard(source: &str, regex: &str) -> Value {
    json!({"action": "drop", "source_labels": [source], "regex": regex})
}

pub(super) fn copy(source: &str, target: &str) -> Value {
    json!({"source_labels": [source], "target_label": target})
}

/// Leaves `target` as it is if `source` is empty.
pub(super) fn copy_if_set(source: &str, target: &str) -> Value {
    json!({"source_labels": [source], "regex": "(.+)", "target_label": target})
}

pub(super) fn set(target: &str, value: &str) -> Value {
    json!({"target_label": target, "replacement": value})
}

/// Copies labels of the discovered object of `role` to the target.
pub(super) fn copy_labels(role: &str, keys: &[String]) -> Vec<Value> {
    keys.iter().map(|key| copy_if_set(&object_label(role, key), &sanitize(key))).collect()
}

pub(super) fn job_from_label(role: &str, key: Option<&str>) -> Option<Value> {
    key.map(|key| copy_if_set(&object_label(role, key), "job"))
}

fn object_label(role: &str, key: &str) -> String {
    meta(&format!("{role}_label_{}", sanitize(key)))
}

fn sanitize(key: &str) -> String {
    key.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

/// Keeps the targets whose object of `role` matches.
pub(super) fn matching(role: &str, selector: &LabelSelector, field: &Field) -> Result<Vec<Value>> {
    requirements(role, select::parse(selector, field)?, field)
}

/// Like [`matching`], for a selector written as `a=b,c!=d,e,!f`.
pub(super) fn matching_text(role: &str, selector: &str, field: &Field) -> Result<Vec<Value>> {
    let terms = selector.split(',').map(str::trim).filter(|term| !term.is_empty());
    requirements(role, terms.map(parse_term).collect(), field)
}

fn parse_term(term: &str) -> Expression {
    match (term.split_once("!="), term.split_once('='), term.strip_prefix('!')) {
        (Some((key, value)), ..) => Expression::NotEqual(key.trim().into(), value.trim().into()),
        (_, Some((key, value)), _) => {
            Expression::Equal(key.trim().into(), value.trim_start_matches('=').trim().into())
        }
        (.., Some(key)) => Expression::DoesNotExist(key.into()),
        _ => Expression::Exists(term.into()),
    }
}

fn requirements(role: &str, selector: Selector, field: &Field) -> Result<Vec<Value>> {
    let mut steps = Vec::new();
    for expression in selector {
        let (wanted, key, values) = match expression {
            Expression::In(key, values) => (true, key, Vec::from_iter(values)),
            Expression::NotIn(key, values) => (false, key, Vec::from_iter(values)),
            Expression::Equal(key, value) => (true, key, vec![value]),
            Expression::NotEqual(key, value) => (false, key, vec![value]),
            Expression::Exists(key) => (true, key, Vec::new()),
            Expression::DoesNotExist(key) => (false, key, Vec::new()),
        };
        let is_label =
            |text: &String| text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
        if key.is_empty() || !is_label(&key) || !values.iter().all(is_label) {
            bail!(
                field,
                "has a key or value that no label can have",
                "use letters, digits, `-`, `_` and `.`"
            );
        }
        let (label, present) =
            (object_label(role, &key), meta(&format!("{role}_labelpresent_{}", sanitize(&key))));
        let any = values.join("|").replace('.', "\\.");
        let (sources, regex) = match values.as_slice() {
            [] => (vec![present], "true".to_owned()),
            // A missing label reads as an empty one.
            _ if values.iter().any(String::is_empty) => {
                (vec![label, present], format!("({any});true"))
            }
            _ => (vec![label], any),
        };
        steps.push(json!({"action": if wanted { "keep" } else { "drop" }, "source_labels": sources, "regex": regex}));
    }
    Ok(steps)
}
