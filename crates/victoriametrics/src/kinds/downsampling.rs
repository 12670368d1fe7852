//! How an enterprise store thins out and drops old samples.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{component::Flags, config::Text};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Downsampling {
    rules: Vec<Rule>,
    dedup_interval: Text,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "DownsamplingRule")]
struct Rule {
    filter: String,
    periods: Vec<Period>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Period {
    offset: Text,
    interval: Text,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RetentionFilter {
    filter: String,
    retention: Text,
}

impl Downsampling {
    /// `has_copies` says whether each sample is stored more than once. Its copies have the same timestamp.
    pub fn apply(&self, flags: &mut Flags, has_copies: bool) {
        for Rule { filter, periods } in &self.rules {
            let separator = if filter.is_empty() { "" } else { ":" };
            for Period { offset, interval } in periods {
                flags.push(
                    "downsampling.period",
                    format!("{filter}{separator}{}:{}", offset.0, interval.0),
                );
            }
        }
        let interval = match self.dedup_interval.0.as_str() {
            "" if has_copies => "1ms",
            written => written,
        };
        flags.set("dedup.minScrapeInterval", interval);
    }
}

impl RetentionFilter {
    pub fn apply(&self, flags: &mut Flags) {
        flags.push("retentionFilter", format!("{}:{}", self.filter, self.retention.0));
    }
}
