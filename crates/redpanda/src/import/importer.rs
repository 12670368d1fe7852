//! What the steps of an import share.

use std::collections::BTreeMap;

use portwarden_model::Finding;
use serde_json::{Value as Json, json};

use crate::{merged::Merged, rules::invalid_chart_value, values::Value};

/// What every step reads, and where it reports. A step that refuses goes on, so that all refusals come at once.
pub(super) struct Importer<'a> {
    pub merged: &'a Merged<'a>,
    pub refusals: Vec<Finding>,
    pub notes: Vec<String>,
    /// The sources of the volumes that the config refers to, by mount path.
    pub mounts: BTreeMap<String, Json>,
}

impl<'a> Importer<'a> {
    pub fn new(merged: &'a Merged<'a>) -> Self {
        Self { merged, refusals: Vec::new(), notes: Vec::new(), mounts: BTreeMap::new() }
    }

    pub fn refuse(&mut self, value: &Value, why: &str, help: &str) {
        let what = if value.path.is_empty() { "the values" } else { &value.path };
        let message = format!("{what} cannot be imported: {why}");
        let refusal = self.merged.error(invalid_chart_value::RULE, value, "", message).help(help);
        if !self.refusals.contains(&refusal) {
            self.refusals.push(refusal);
        }
    }

    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

/// `None` in place of an empty list or mapping.
pub(super) fn unless_empty(json: Json) -> Option<Json> {
    Some(json).filter(|json| ![Json::Null, json!([]), json!({})].contains(json))
}

pub(super) fn is_plain_name(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}
