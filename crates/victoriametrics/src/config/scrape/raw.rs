//! The jobs that a parent gives in vmagent's own format, and the names that all jobs compete for.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::ScrapeSettings;
use crate::config::{
    assembly::Assembly,
    emit::Variables,
    field::{Field, Result, bail},
    parse_yaml,
};

/// The name of the file that `-promscrape.config` points at.
pub const SCRAPE_FILE: &str = "vmagent.yaml";

/// Below these keys vmagent takes a bare `1.10`, `010` or `no` verbatim.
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

pub(super) fn add_jobs(settings: &ScrapeSettings, assembly: &mut Assembly) -> Result<Owners> {
    let mut owners = Owners::default();
    if let Some(text) = &settings.inline_scrape_config {
        add(text, "inlineScrapeConfig", settings, &mut owners, assembly)?;
    }
    let name = "additionalScrapeConfigs";
    let in_secret = settings.additional_scrape_configs.as_ref();
    let loaded = assembly.own(|scope| scope.secret(in_secret, &Field::spec().at(name)))?;
    if let Some(loaded) = loaded.flatten() {
        add(loaded.text, name, settings, &mut owners, assembly)?;
        assembly.generated.quotes_credentials = true;
    }
    Ok(owners)
}

/// No message quotes the text, which may come from a Secret.
fn add(
    text: &str,
    name: &str,
    settings: &ScrapeSettings,
    owners: &mut Owners,
    assembly: &mut Assembly,
) -> Result<()> {
    const HELP: &str = "write a list such as `- job_name: example`";
    let field = Field::spec().at(name);
    let jobs = match parse_yaml(text, &TEXT_KEYS).map_err(|why| field.fault(why, HELP))? {
        Value::Array(jobs) => jobs,
        Value::Null => Vec::new(),
        _ => bail!(field, "is not a list of jobs", HELP),
    };
    for (index, mut job) in jobs.into_iter().enumerate() {
        if job["job_name"].as_str().is_none_or(str::is_empty) {
            bail!(field, format!("job {} has no `job_name`", index + 1), HELP);
        }
        owners.check(&job, &field)?;
        owners.claim(&job, format!("job {} of {name}", index + 1));
        settings.jobs.limit_samples(&mut job);
        assembly.write(SCRAPE_FILE, &json!([job]), Variables::Expanded);
    }
    Ok(())
}

/// Who has each job name.
#[derive(Default)]
pub(super) struct Owners(BTreeMap<String, String>);

impl Owners {
    pub fn check(&self, job: &Value, field: &Field) -> Result<()> {
        match job["job_name"].as_str().and_then(|name| self.0.get(name)) {
            Some(owner) => Err(field.fault(
                format!("gives a job the same name as {owner} does"),
                "rename or delete one of them",
            )),
            None => Ok(()),
        }
    }

    pub fn claim(&mut self, job: &Value, owner: String) {
        self.0.extend(job["job_name"].as_str().map(|name| (name.to_owned(), owner)));
    }
}
