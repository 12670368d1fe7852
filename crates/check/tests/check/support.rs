use std::fmt::Write;

use portwarden_check::{Facts, Settings};
use portwarden_manifest::Source;
use portwarden_model::{Edit, Finding, SourceId};

pub fn source(yaml: &str) -> Source {
    Source::decode(SourceId(0), "input.yaml", yaml.as_bytes()).unwrap()
}

pub fn facts_with(yaml: &str, settings: &Settings) -> Facts {
    let contents = source(yaml).read();
    assert!(contents.errors.is_empty(), "{:?} in\n{yaml}", contents.errors);
    Facts::gather(&contents.objects, settings)
}

pub fn facts(yaml: &str) -> Facts {
    facts_with(yaml, &Settings::default())
}

pub fn findings(yaml: &str) -> Vec<Finding> {
    facts(yaml).findings(&Settings::default())
}

/// Everything that a finding says, with the text that it points at.
pub fn report(yaml: &str) -> String {
    let (source, mut text) = (source(yaml), String::new());
    for finding in findings(yaml) {
        let Finding { rule, severity, message, ports, locations, notes, help, fix } = finding;
        writeln!(text, "{severity}[{rule}]: {message} {ports:?}").unwrap();
        for location in locations {
            let quoted = location.span.and_then(|span| source.slice(span)?.lines().next());
            writeln!(
                text,
                "  {} `{}`: {}",
                location.object,
                quoted.unwrap_or_default(),
                location.label
            )
            .unwrap();
        }
        for note in notes {
            writeln!(text, "  note: {note}").unwrap();
        }
        writeln!(text, "  help: {help}").unwrap();
        for edit in fix.into_iter().flat_map(|fix| fix.edits) {
            match edit {
                Edit::Replace { old, new, .. } => writeln!(text, "  fix: {old} becomes {new}"),
                Edit::AddEntry { key, value, .. } => writeln!(text, "  fix: add {key}: {value}"),
            }
            .unwrap();
        }
    }
    text
}
