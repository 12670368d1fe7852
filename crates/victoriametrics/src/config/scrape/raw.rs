//! The jobs that a parent writes out in vmagent's own format.

use portwarden_manifest::{Document, Node};
use portwarden_workload::Fault;
use serde_json::{Value, json};

use super::{Owners, SCRAPE_FILE, ScrapeSettings};
use crate::config::{assembly::Assembly, emit::Variables, field::Field};

/// Below these keys vmagent takes a bare `1.10`, `010` or `no` letter for letter.
const TEXT_KEYS: [&str; 11] = [
    "job_name",
    "labels",
    "params",
    "regex",
    "replacement",
    "source_labels",
    "target_label",
    "username",
    "password",
    "bearer_token",
    "credentials",
];

pub(super) fn add_jobs(
    settings: &ScrapeSettings,
    assembly: &mut Assembly,
) -> Result<Owners, Fault> {
    let mut owners = Owners::default();
    if let Some(text) = &settings.inline_scrape_config {
        add(text, "inlineScrapeConfig", &mut owners, assembly)?;
    }
    let name = "additionalScrapeConfigs";
    let loaded = assembly.own(|scope| {
        scope.secret(settings.additional_scrape_configs.as_ref(), &Field::spec().at(name))
    })?;
    if let Some(loaded) = loaded.flatten() {
        add(loaded.text, name, &mut owners, assembly)?;
        assembly.generated.configs.values_mut().for_each(|file| file.confidential = true);
    }
    Ok(owners)
}

/// No message quotes the text, which may come from a Secret.
fn add(text: &str, name: &str, owners: &mut Owners, assembly: &mut Assembly) -> Result<(), Fault> {
    const HELP: &str = "write a list such as `- job_name: example`";
    let field = Field::spec().at(name);
    let document = Document::parse(text).map_err(|error| {
        let line =
            text.bytes().take(error.offset as usize).filter(|byte| *byte == b'\n').count() + 1;
        field.fault(format!("is not valid YAML at line {line}"), HELP)
    })?;
    if document.root().exists() && !document.root().is_sequence() {
        return Err(field.fault("is not a list of jobs", HELP));
    }
    for (index, job) in document.root().items().enumerate() {
        let job = value(job, text, false);
        if job["job_name"].as_str().is_none_or(str::is_empty) {
            return Err(field.fault(format!("job {} has no `job_name`", index + 1), HELP));
        }
        owners.check(&job, &field)?;
        owners.claim(&job, format!("job {} of {name}", index + 1));
        assembly.write(SCRAPE_FILE, &json!([job]), Variables::Expanded);
    }
    Ok(())
}

fn value(node: Node, source: &str, is_text: bool) -> Value {
    if node.is_sequence() {
        return node.items().map(|item| value(item, source, is_text)).collect();
    }
    if node.is_mapping() {
        let entries = node
            .entries()
            .map(|(key, node)| (key, value(node, source, is_text || TEXT_KEYS.contains(&key))));
        return entries.collect();
    }
    let is_bare = is_text && node.exists() && node.as_str().is_none();
    let written = node.range().filter(|_| is_bare).and_then(|range| source.get(range));
    written.map_or_else(|| node.to_json(), Value::from)
}
