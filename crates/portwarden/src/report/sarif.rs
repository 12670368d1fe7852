//! SARIF 2.1.0.

use std::path::{Path, is_separator};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use portwarden_model::Page;
use serde_json::{Value, json};

use super::{Entry, EntryLocation, Report, entries, inert};
use crate::input::Input;

pub fn log(report: &Report, input: &Input, pages: &[&Page]) -> Value {
    let rules: Vec<_> = pages
        .iter()
        .map(|page| json!({"id": page.rule.name(), "shortDescription": {"text": page.summary()}, "help": {"text": page.markdown(), "markdown": page.markdown()}}))
        .collect();
    let notifications: Vec<_> = (report.unchecked.iter())
        .map(|unchecked| json!({"level": "note", "message": message(&format!("not checked: {unchecked}: {}", inert::line(&unchecked.reason)))}))
        .collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "portwarden", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "columnKind": "unicodeCodePoints",
            "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": notifications}],
            "results": entries(&report.raised, input).iter().map(result).collect::<Vec<_>>(),
        }],
    })
}

fn result(entry: &Entry<'_>) -> Value {
    let mut locations =
        entry.locations.iter().enumerate().map(|(id, mention)| location(id, mention));
    json!({
        "ruleId": entry.rule,
        "level": entry.severity.as_str(),
        "message": message(&entry.details()),
        "locations": locations.next().as_slice(),
        "relatedLocations": locations.collect::<Vec<_>>(),
    })
}

fn location(id: usize, mention: &EntryLocation<'_>) -> Value {
    let mut location = json!({"id": id, "logicalLocations": [{"fullyQualifiedName": mention.object, "kind": "resource"}]});
    if !mention.label.is_empty() {
        location["message"] = message(&inert::line(mention.label));
    }
    if let Some(place) = &mention.place {
        // Code scanning wants a region, and the lines of rendered output are not the file's.
        let region = if place.rendered {
            json!({"startLine": 1})
        } else {
            json!({"startLine": place.line, "startColumn": place.column, "endLine": place.end_line, "endColumn": place.end_column})
        };
        location["physicalLocation"] =
            json!({"artifactLocation": {"uri": uri(place.file)}, "region": region});
    }
    location
}

/// Even in plain text, `[text](target)` is a link.
fn message(text: &str) -> Value {
    json!({"text": text.replace("](", "\\] (")})
}

fn uri(file: &str) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');
    let scheme = if Path::new(file).has_root() { "file://" } else { "" };
    format!("{scheme}{}", utf8_percent_encode(&file.replace(is_separator, "/"), RESERVED))
}
