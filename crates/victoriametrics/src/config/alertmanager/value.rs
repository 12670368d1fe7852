//! The plain values of a routing child, in the forms that Alertmanager takes.

use std::collections::BTreeSet;

use portwarden_workload::Fault;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::{
    config::field::{Field, Result, bail},
    read::STRICT,
};

/// A string, which may be written without quotes.
pub(super) fn text(value: &Value, field: &Field) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(field.fault("must be a string", "write one")),
    }
}

pub(super) fn flag(value: &Value, field: &Field) -> Result<bool> {
    value.as_bool().ok_or_else(|| field.fault("must be true or false", "write one, unquoted"))
}

pub(super) fn integer(value: &Value, field: &Field) -> Result<i64> {
    let quoted = || value.as_str()?.parse().ok();
    value.as_i64().or_else(quoted).ok_or_else(|| field.fault("must be a whole number", "write one"))
}

pub(super) fn list<'a>(value: &'a Value, field: &Field) -> Result<&'a [Value]> {
    let items = value.as_array().map(Vec::as_slice);
    items.ok_or_else(|| field.fault("must be a list", "write one"))
}

pub(super) fn mapping<'a>(value: &'a Value, field: &Field) -> Result<&'a Map<String, Value>> {
    value.as_object().ok_or_else(|| field.fault("must be a mapping", "write one"))
}

/// Reads a small struct that is at `field`, and refuses any key that it does not have.
pub(super) fn typed<T>(value: &Value, field: &Field) -> Result<T>
where
    T: DeserializeOwned + JsonSchema + 'static,
{
    STRICT.read_spec(Some(value)).map_err(|faults| match faults.into_iter().next() {
        Some(fault) => Fault { field: fault.field.replacen("/spec", &field.0, 1), ..fault },
        None => field.fault("cannot be read", STRICT.help),
    })
}

/// Alertmanager wants whole numbers, and each unit at most once, from the largest down.
pub(super) fn duration(value: &Value, may_be_zero: bool, field: &Field) -> Result<String> {
    let text = text(value, field)?;
    let mut units = ["y", "w", "d", "h", "m", "s", "ms"].into_iter();
    let names = text.split(|c: char| c.is_ascii_digit()).filter(|name| !name.is_empty());
    let is_valid = text.starts_with(|c: char| c.is_ascii_digit())
        && !text.ends_with(|c: char| c.is_ascii_digit())
        && names.into_iter().all(|name| units.any(|unit| unit == name));
    if !is_valid && text != "0" {
        bail!(field, format!("{text:?} is not a duration"), "write one such as 30s or 1h30m");
    }
    if !may_be_zero && !text.contains(|c: char| ('1'..='9').contains(&c)) {
        bail!(field, "is zero", "write a longer duration, or leave it out");
    }
    Ok(text)
}

/// Texts by name. Prometheus' kind has them as a list.
pub(super) fn pairs(value: &Value, field: &Field) -> Result<Map<String, Value>> {
    #[derive(serde::Deserialize, JsonSchema)]
    struct Pair {
        key: String,
        #[serde(default)]
        value: crate::config::Text,
    }
    if let Value::Array(items) = value {
        let pair = |(index, item): (usize, &Value)| {
            typed(item, &field.at(index)).map(|pair: Pair| (pair.key, json!(pair.value)))
        };
        return items.iter().enumerate().map(pair).collect();
    }
    let entries = mapping(value, field)?.iter().filter(|(_, value)| !value.is_null());
    entries.map(|(key, value)| Ok((key.clone(), text(value, &field.entry(key))?.into()))).collect()
}

/// A day of the month or a range of days. Prometheus' kind has `{start, end}`.
pub(super) fn days(value: &Value, field: &Field) -> Result<String> {
    #[derive(serde::Deserialize, JsonSchema)]
    struct Days {
        start: i64,
        end: Option<i64>,
    }
    if !value.is_object() {
        return text(value, field);
    }
    let Days { start, end } = typed(value, field)?;
    Ok(format!("{start}:{}", end.unwrap_or(start)))
}

/// The common mistakes that no single value shows.
pub(super) fn check_together(entries: &Map<String, Value>, field: &Field) -> Result<()> {
    let time =
        |key| entries.get(key).and_then(Value::as_str).filter(|time| time.len() == "HH:MM".len());
    if time("start_time").zip(time("end_time")).is_some_and(|(start, end)| start >= end) {
        bail!(
            field,
            "does not end after it starts",
            "write two ranges for one that passes midnight"
        );
    }
    let (labels, mut seen) = (entries.get("group_by").and_then(Value::as_array), BTreeSet::new());
    if labels.is_some_and(|labels| !labels.iter().all(|label| seen.insert(label.as_str()))) {
        bail!(field, "groups by one label twice", "remove one");
    }
    Ok(())
}
