//! `docs/resources.md` is made of the CRDs' own descriptions.

use std::fmt::Write;

use portwarden_manual::generated::{self, cell};
use serde_json::Value;

use crate::install::install;

/// Kubernetes documents what is inside these.
const BORROWED: [&str; 4] = ["template", "volumeClaimTemplates", "reloaderResources", "conditions"];

#[derive(Default)]
struct Reference {
    text: String,
    /// The rows of each table so far, and its heading.
    tables: Vec<(String, String)>,
}

impl Reference {
    fn add(&mut self, path: &str, object: &Value) {
        let Some(fields) = object["properties"].as_object() else { return };
        let rows: String = fields.iter().map(|(name, field)| row(name, field, object)).collect();
        if let Some((_, earlier)) = self.tables.iter().find(|(known, _)| *known == rows) {
            write!(self.text, "\n### {path}\n\nAs `{earlier}`.\n").unwrap();
            return;
        }
        write!(self.text, "\n### {path}\n\n| Field | Type | Meaning |\n|---|---|---|\n{rows}")
            .unwrap();
        self.tables.push((rows, path.to_owned()));
        for (name, field) in fields.iter().filter(|(name, _)| !BORROWED.contains(&name.as_str())) {
            self.add(&format!("{path}.{name}"), field.get("items").unwrap_or(field));
        }
    }
}

fn row(name: &str, field: &Value, object: &Value) -> String {
    let mut kind = type_of(field);
    if let Some(default) = field.get("default") {
        write!(kind, "; default `{}`", default.to_string().trim_matches('"')).unwrap();
    } else if object["required"].as_array().is_some_and(|names| names.contains(&name.into())) {
        kind += "; required";
    }
    format!("| `{name}` | {kind} | {} |\n", cell(field["description"].as_str().unwrap_or_default()))
}

fn type_of(field: &Value) -> String {
    if let Some(choices) = field["enum"].as_array() {
        let names = choices.iter().filter_map(Value::as_str).map(|name| format!("`{name}`"));
        names.collect::<Vec<_>>().join(", ")
    } else if let Some(item) = field.get("items") {
        format!("list of {}", type_of(item))
    } else if let Some(value) = field.get("additionalProperties") {
        format!("map of {}", type_of(value))
    } else {
        field["type"].as_str().unwrap_or("number or string").to_owned()
    }
}

#[test]
fn the_reference_of_resources_is_current() {
    let mut reference = Reference::default();
    for definition in install("--crds --with=agent") {
        let schema = &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        let [kind, about] = [&definition["spec"]["names"]["kind"], &schema["description"]]
            .map(|text| text.as_str().unwrap());
        write!(reference.text, "\n## {kind}\n\n{about}\n").unwrap();
        for part in ["spec", "status"] {
            reference.add(&format!("{}.{part}", kind.to_lowercase()), &schema["properties"][part]);
        }
    }
    generated::part("docs/resources.md", &reference.text);
}
