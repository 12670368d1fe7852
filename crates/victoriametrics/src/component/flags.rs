//! A program's command line.

use std::collections::BTreeMap;

use serde_json::json;

use crate::config::Text;

/// The flags for one server, without their prefix. An empty value leaves the flag out.
pub type Row = Vec<(&'static str, String)>;

/// A boolean as a value of a [`Row`].
pub fn if_true(is_on: bool) -> String {
    if is_on { "true".to_owned() } else { String::new() }
}

/// The generated flags. An entry of `extraArgs` replaces those with its name.
pub struct Flags {
    generated: Vec<(String, String)>,
    extra: BTreeMap<String, String>,
}

impl Flags {
    pub(super) fn new(extra: &BTreeMap<String, Text>) -> Self {
        let entry = |(name, value): (&String, &Text)| {
            (name.trim_start_matches('-').to_owned(), value.0.clone())
        };
        Self { generated: Vec::new(), extra: extra.iter().map(entry).collect() }
    }

    /// Adds a flag, even with no value or for a second time.
    pub fn push(&mut self, name: &str, value: impl Into<String>) {
        self.generated.push((name.to_owned(), value.into()));
    }

    /// Adds a flag unless its value is empty.
    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        let value = value.into();
        if !value.is_empty() {
            self.push(name, value);
        }
    }

    /// Gives a generated flag another value.
    pub(super) fn replace(&mut self, name: &str, value: &str) {
        for (_, old) in self.generated.iter_mut().filter(|(known, _)| known == name) {
            value.clone_into(old);
        }
    }

    pub fn set_some(&mut self, name: &str, value: Option<impl ToString>) {
        self.set(name, value.map(|value| value.to_string()).unwrap_or_default());
    }

    pub fn switch(&mut self, name: &str, on: bool) {
        self.set_some(name, on.then_some(true));
    }

    /// Adds a flag whose values line up with those of another, unless all are empty. `gap` stands for an empty one.
    pub fn list(&mut self, name: &str, values: impl IntoIterator<Item = String>, gap: &str) {
        let values: Vec<_> = values.into_iter().collect();
        if values.iter().any(|value| !value.is_empty()) {
            let items = values
                .iter()
                .map(|value| if value.is_empty() { gap.to_owned() } else { item(value) });
            self.push(name, items.collect::<Vec<_>>().join(","));
        }
    }

    /// A list of `name=value`.
    pub fn pairs(&mut self, name: &str, pairs: &BTreeMap<String, Text>) {
        self.list(name, pairs.iter().map(|(key, value)| format!("{key}={}", value.0)), "");
    }

    /// [`Self::set`] for each flag of `row`, under `prefix`.
    pub fn set_row(&mut self, prefix: &str, row: Row) {
        for (name, value) in row {
            self.set(&format!("{prefix}.{name}"), value);
        }
    }

    /// [`Self::list`] for each flag of `rows`, under `prefix`. `gaps` has the gaps that are not empty, by flag.
    pub fn list_rows(&mut self, prefix: &str, rows: &[Row], gaps: &[(&str, &str)]) {
        for (column, (name, _)) in rows.first().into_iter().flatten().enumerate() {
            let gap = gaps.iter().find(|(flag, _)| flag == name).map_or("", |(_, gap)| gap);
            let values = rows.iter().map(|row| row[column].1.clone());
            self.list(&format!("{prefix}.{name}"), values, gap);
        }
    }

    /// The value that the program will see.
    pub fn get(&self, name: &str) -> Option<&str> {
        let generated =
            || self.generated.iter().rev().find(|(known, _)| known == name).map(|(_, value)| value);
        self.extra.get(name).or_else(generated).map(String::as_str)
    }

    /// Whether a boolean flag, or the first of a list of them, is true as Go reads it.
    pub fn is_on(&self, name: &str) -> bool {
        let first = self.get(name).and_then(|value| value.split(',').next());
        matches!(first, Some("1" | "t" | "T" | "true" | "True" | "TRUE"))
    }

    /// Takes an entry out of `extraArgs`, for a caller that passes it on in its own way.
    pub fn take(&mut self, name: &str) -> Option<String> {
        self.extra.remove(name)
    }

    pub(super) fn to_args(&self, dashes: &str) -> Vec<String> {
        let generated = self.generated.iter().filter(|(name, _)| !self.extra.contains_key(name));
        let all = generated.map(|(name, value)| (name, value)).chain(&self.extra);
        all.map(|(name, value)| format!("{dashes}{name}={value}")).collect()
    }
}

/// One value of a list flag. A variable's value may hold anything, so it is quoted too.
fn item(value: &str) -> String {
    if value.contains([',', '"', '\'', '(', '[', '{']) {
        json!(value).to_string()
    } else {
        value.to_owned()
    }
}
