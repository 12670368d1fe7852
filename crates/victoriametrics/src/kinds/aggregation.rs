//! `streamAggrConfig`: a file of rules, and flags.

use portwarden_workload::drop_nulls;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    component::{Files, Row, if_true},
    config::{RelabelConfig, SecretKey, Texts, relabel_rules, seconds, yaml},
    context::Context,
    version::Version,
};

const OUTPUTS: [&str; 18] = [
    "avg",
    "count_samples",
    "count_series",
    "histogram_bucket",
    "increase",
    "increase_prometheus",
    "last",
    "max",
    "min",
    "rate_avg",
    "rate_sum",
    "stddev",
    "stdvar",
    "sum_samples",
    "sum_samples_total",
    "total",
    "total_prometheus",
    "unique_samples",
];

/// What stands for an unset value in a list of these flags.
pub const GAPS: [(&str, &str); 7] = [
    ("ignoreFirstSampleInterval", "0s"),
    ("keepInput", "false"),
    ("dropInput", "false"),
    ("dedupInterval", "0s"),
    ("ignoreFirstIntervals", "0"),
    ("ignoreOldSamples", "false"),
    ("enableWindows", "false"),
];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "upstream's fields")]
pub struct Aggregation {
    rules: Vec<Rule>,
    configmap: Option<SecretKey>,
    keep_input: bool,
    drop_input: bool,
    dedup_interval: String,
    ignore_first_intervals: Option<u32>,
    ignore_first_sample_interval: String,
    drop_input_labels: Vec<String>,
    ignore_old_samples: bool,
    enable_windows: bool,
}

/// Spelled as the program reads it.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "AggregationRule")]
struct Rule {
    r#match: Option<Texts>,
    interval: String,
    outputs: Vec<String>,
    by: Option<Vec<String>>,
    without: Option<Vec<String>>,
    dedup_interval: Option<String>,
    staleness_interval: Option<String>,
    no_align_flush_to_interval: Option<bool>,
    flush_on_shutdown: Option<bool>,
    keep_metric_names: Option<bool>,
    ignore_old_samples: Option<bool>,
    ignore_first_intervals: Option<u32>,
    #[serde(rename(deserialize = "ignoreFirstSampleInterval"))]
    ignore_first_sample_interval: Option<String>,
    drop_input_labels: Option<Vec<String>>,
    enable_windows: Option<bool>,
    #[serde(skip_serializing)]
    input_relabel_configs: Vec<RelabelConfig>,
    #[serde(skip_serializing)]
    output_relabel_configs: Vec<RelabelConfig>,
}

impl Aggregation {
    /// Adds the rules to `files` as `name`, and returns the flags. A list of labels has another separator where a comma
    /// would start the value for the next URL.
    pub fn flags(
        &self,
        context: &mut Context,
        files: &mut Files,
        (name, field): (&str, &str),
        label_separator: &str,
        version: Version,
    ) -> Row {
        let rules = self.rules.iter().enumerate();
        let rules = rules
            .map(|(index, rule)| rule.to_json(context, version, &format!("{field}/rules/{index}")));
        let rules: Vec<_> = rules.collect();
        let mut text = (!rules.is_empty()).then(|| yaml(&json!(rules)));
        if let Some(key) = &self.configmap {
            let field = format!("{field}/configmap");
            text.get_or_insert_default().extend(context.optional_text(key, &field));
        }
        let ignored_intervals = self.ignore_first_intervals.map(|count| count.to_string());
        vec![
            ("config", text.map(|text| files.add(name, text)).unwrap_or_default()),
            ("keepInput", if_true(self.keep_input)),
            ("dropInput", if_true(self.drop_input)),
            ("dedupInterval", self.dedup_interval.clone()),
            ("ignoreFirstIntervals", ignored_intervals.unwrap_or_default()),
            ("ignoreFirstSampleInterval", self.ignore_first_sample_interval.clone()),
            ("dropInputLabels", self.drop_input_labels.join(label_separator)),
            ("ignoreOldSamples", if_true(self.ignore_old_samples)),
            ("enableWindows", if_true(self.enable_windows)),
        ]
    }
}

impl Rule {
    /// The program does not start with a rule that it rejects.
    fn check(&self, context: &mut Context, version: Version, field: &str) {
        if self.interval.is_empty() || self.outputs.is_empty() {
            context.invalid(field, "a rule needs an interval and outputs", "add them");
        }
        let is_known = |output: &String| {
            OUTPUTS.contains(&output.as_str())
                || output.starts_with("quantiles(")
                || output.contains("%{")
        };
        if let Some(index) = self
            .outputs
            .iter()
            .position(|output| !is_known(output))
            .filter(|_| version.is_covered())
        {
            context.invalid(
                format!("{field}/outputs/{index}"),
                "it is not an output",
                "write one such as total or sum_samples",
            );
        }
        if self.keep_metric_names == Some(true) && self.outputs.len() > 1 {
            context.invalid(
                format!("{field}/keep_metric_names"),
                "several outputs cannot keep one name",
                "keep one output",
            );
        }
        if [&self.by, &self.without]
            .iter()
            .all(|labels| labels.as_ref().is_some_and(|labels| !labels.is_empty()))
        {
            context.invalid(
                format!("{field}/without"),
                "it cannot be used with `by`",
                "keep one of the two",
            );
        }
        let millis = |text: &str| seconds(text).map(|seconds| (seconds * 1e3).round());
        let dedup = self.dedup_interval.as_deref().and_then(millis).filter(|dedup| *dedup > 0.0);
        if millis(&self.interval)
            .zip(dedup)
            .is_some_and(|(interval, dedup)| interval % dedup != 0.0)
        {
            context.invalid(
                format!("{field}/dedup_interval"),
                "the interval is no multiple of it",
                "choose one that divides the interval",
            );
        }
    }

    fn to_json(&self, context: &mut Context, version: Version, field: &str) -> Value {
        self.check(context, version, field);
        let mut json = json!(self);
        // Older versions take only a single selector, and not in a list.
        if let Some(Texts(selectors)) = &self.r#match
            && let [only] = selectors.as_slice()
        {
            json["match"] = json!(only);
        }
        for (name, rules) in [
            ("input_relabel_configs", &self.input_relabel_configs),
            ("output_relabel_configs", &self.output_relabel_configs),
        ] {
            match relabel_rules(rules, &format!("{field}/{name}")) {
                Ok(rules) => json[name] = json!((!rules.is_empty()).then_some(rules)),
                Err(fault) => context.faults.push(fault),
            }
        }
        drop_nulls(&mut json);
        json
    }
}
