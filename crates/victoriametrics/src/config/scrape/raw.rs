//! The jobs that a parent writes out in vmagent's own format.

use portwarden_workload::Fault;
use serde_json::{Value, json};

use super::{Owners, SCRAPE_FILE, ScrapeSettings};
use crate::config::{assembly::Assembly, emit::Variables, field::Field, parse_yaml};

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
        assembly.generated.quotes_credentials = true;
    }
    Ok(owners)
}

/// No message quotes the text, which may come from a Secret.
fn add(text: &str, name: &str, owners: &mut Owners, assembly: &mut Assembly) -> Result<(), Fault> {
    const HELP: &str = "write a list such as `- job_name: example`";
    let field = Field::spec().at(name);
    let jobs = match parse_yaml(text, &TEXT_KEYS).map_err(|why| field.fault(why, HELP))? {
        Value::Array(jobs) => jobs,
        Value::Null => Vec::new(),
        _ => return Err(field.fault("is not a list of jobs", HELP)),
    };
    for (index, job) in jobs.into_iter().enumerate() {
        if job["job_name"].as_str().is_none_or(str::is_empty) {
            return Err(field.fault(format!("job {} has no `job_name`", index + 1), HELP));
        }
        owners.check(&job, &field)?;
        owners.claim(&job, format!("job {} of {name}", index + 1));
        assembly.write(SCRAPE_FILE, &json!([job]), Variables::Expanded);
    }
    Ok(())
}
