//! The spec of a VMRule or PrometheusRule, checked as vmalert checks it.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::config::{
    Text, Texts,
    emit::has_variable,
    field::{Field, Result, bail, given},
    mapping::compact,
    syntax,
};
use crate::version::{Feature, Version};

/// Where a vmalert can send results. It refuses all its rules if one has nowhere to go.
#[derive(Clone, Copy, Debug)]
pub struct Sinks {
    /// Whether it has a notifier.
    pub alerts: bool,
    /// Whether it has a remote write URL.
    pub recordings: bool,
}

impl Sinks {
    /// Both.
    pub const ALL: Self = Self { alerts: true, recordings: true };
}

/// Alerting and recording rules.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(in crate::config) struct RuleSpec {
    /// The groups of rules.
    groups: Vec<Group>,
}

/// Rules that are evaluated together.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Group {
    /// The group's name, unique within this object.
    name: String,
    /// The rules, in the order of evaluation.
    rules: Vec<Rule>,
    /// How often to evaluate them. Defaults to the VMAlert's `evaluationInterval`.
    interval: Option<Text>,
    /// Fails a rule that yields more series.
    limit: u32,
    /// How many rules run at once.
    concurrency: u32,
    /// Labels for every rule.
    labels: BTreeMap<String, Text>,
    /// Further parameters of each query.
    params: BTreeMap<String, Texts>,
    /// The language of the expressions: `prometheus`, `graphite` or `vlogs`.
    r#type: Option<String>,
    /// Further headers of each query, each as `Name: value`.
    headers: Vec<String>,
    /// Further headers of each notification, each as `Name: value`.
    notifier_headers: Vec<String>,
    /// Evaluates this long into each interval.
    eval_offset: Option<Text>,
    /// Queries for a time this far back.
    eval_delay: Option<Text>,
    /// Aligns the time of queries with the interval. Defaults to true.
    eval_alignment: Option<bool>,
    /// The tenant to query and write to, as `ACCOUNT` or `ACCOUNT:PROJECT`. It needs vmalert's enterprise build.
    tenant: Option<Text>,
    /// Labels that every queried series must have. The older form of the parameter `extra_label`.
    extra_filter_labels: BTreeMap<String, Text>,
    /// Logs each evaluation of every rule.
    debug: bool,
}

/// One alerting or recording rule.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Rule {
    /// The name of the alert. Give this or `record`.
    alert: Option<String>,
    /// The name of the series to write. Give this or `alert`.
    record: Option<String>,
    /// The query.
    expr: Text,
    /// How long the query must match before the alert fires.
    r#for: Option<Text>,
    /// How long the alert goes on firing after the last match.
    keep_firing_for: Option<Text>,
    /// Labels to add, as templates.
    labels: BTreeMap<String, Text>,
    /// The alert's annotations, as templates.
    annotations: BTreeMap<String, Text>,
    /// Logs each evaluation. Defaults to the group's `debug`.
    debug: Option<bool>,
    /// How many evaluations to keep for the web page.
    update_entries_limit: Option<u32>,
}

impl RuleSpec {
    /// The entries of `groups` in a rule file.
    pub fn build(&self, sinks: Sinks, version: Version) -> Result<Vec<Value>> {
        let mut names = BTreeSet::new();
        let groups = Field::spec().each("groups", &self.groups).map(|(group, field)| {
            if group.name.is_empty() || !names.insert(&group.name) {
                bail!(
                    field.at("name"),
                    "is missing, or that of an earlier group",
                    "give each group its own name"
                );
            }
            group.build(sinks, version, &field)
        });
        groups.collect()
    }
}

impl Group {
    fn build(&self, sinks: Sinks, version: Version, field: &Field) -> Result<Value> {
        let language = given(&self.r#type);
        if !matches!(language, None | Some("prometheus" | "graphite" | "vlogs")) {
            bail!(
                field.at("type"),
                "is not a query language",
                "write prometheus, graphite or vlogs"
            );
        }
        let [interval, offset, delay] = self.timing(version, field)?;
        let gate = version.gate(field);
        gate("type", language == Some("vlogs"), Feature::LogsQueries)?;
        gate("headers", !self.headers.is_empty(), Feature::GroupHeaders)?;
        gate("notifier_headers", !self.notifier_headers.is_empty(), Feature::NotifierHeaders)?;
        gate("eval_offset", offset.is_some(), Feature::EvalOffset)?;
        gate("eval_delay", delay.is_some(), Feature::EvalDelay)?;
        gate("eval_alignment", self.eval_alignment.is_some(), Feature::EvalAlignment)?;
        gate("debug", self.debug, Feature::GroupDebug)?;
        let mut rules = Vec::new();
        for (rule, field) in field.each("rules", &self.rules) {
            rules.push(rule.build(self, sinks, version, &field)?);
            // `-rule.defaultRuleType` decides what a group without a type is written in.
            if language.map_or(!syntax::may_be_logsql(&rule.expr.0), |name| name == "prometheus") {
                syntax::expression(&rule.expr.0, version, &field.at("expr"))?;
            }
        }
        Ok(compact(json!({
            "name": self.name,
            "rules": rules,
            "interval": interval,
            "limit": (self.limit > 0).then_some(self.limit),
            "concurrency": (self.concurrency > 0).then_some(self.concurrency),
            "labels": self.labels,
            "params": self.params(),
            "tenant": self.tenant(&field.at("tenant"))?,
            "type": language,
            "headers": syntax::headers(&self.headers, &field.at("headers"))?,
            "notifier_headers": syntax::headers(&self.notifier_headers, &field.at("notifier_headers"))?,
            "eval_offset": offset,
            "eval_delay": delay,
            "eval_alignment": self.eval_alignment,
            "debug": self.debug.then_some(true),
        })))
    }

    fn params(&self) -> BTreeMap<String, Texts> {
        let mut params = self.params.clone();
        for (name, value) in &self.extra_filter_labels {
            params
                .entry("extra_label".to_owned())
                .or_default()
                .0
                .push(format!("{name}={}", value.0));
        }
        params
    }

    fn tenant(&self, field: &Field) -> Result<Option<&str>> {
        let tenant = self.tenant.as_ref().map(|text| text.0.trim()).filter(|text| !text.is_empty());
        let is_valid = |text: &str| {
            has_variable(text) || text.splitn(2, ':').all(|number| number.parse::<u32>().is_ok())
        };
        if !tenant.is_none_or(is_valid) {
            bail!(field, "is not a tenant", "write ACCOUNT or ACCOUNT:PROJECT, both numbers");
        }
        Ok(tenant)
    }

    /// The interval, the offset and the delay.
    fn timing(&self, version: Version, field: &Field) -> Result<[Option<&str>; 3]> {
        let interval = syntax::duration(self.interval.as_ref(), &field.at("interval"))?;
        let offset = syntax::duration(self.eval_offset.as_ref(), &field.at("eval_offset"))?;
        let delay = syntax::duration(self.eval_delay.as_ref(), &field.at("eval_delay"))?;
        if offset.is_some()
            && delay.is_some()
            && version.certainly_has(Feature::RejectsOffsetWithDelay)
        {
            bail!(field.at("eval_offset"), "cannot be used with `eval_delay`", "keep one");
        }
        // `None` for one that comes from the environment.
        let [period, shift] = [interval, offset].map(|text| syntax::seconds(text.unwrap_or("0")));
        if period.is_some_and(|period| period < 0.0) {
            bail!(field.at("interval"), "is negative", "write one such as 1m");
        }
        if shift.is_some_and(|shift| shift < 0.0) {
            version.require(
                Feature::NegativeEvalOffset,
                "a negative offset",
                &field.at("eval_offset"),
            )?;
        }
        if shift.zip(period).is_some_and(|(shift, period)| shift.abs() > period) {
            bail!(
                field.at("eval_offset"),
                "must not exceed the group's `interval`",
                "set a longer `interval`"
            );
        }
        Ok([interval, offset, delay])
    }
}

impl Rule {
    fn build(&self, group: &Group, sinks: Sinks, version: Version, field: &Field) -> Result<Value> {
        match (given(&self.alert), given(&self.record)) {
            (None, Some(_)) if !sinks.recordings => {
                bail!(
                    field.at("record"),
                    "needs remote storage, and the VMAlert has none",
                    "set its `remoteWrite`"
                );
            }
            (Some(_), None) | (None, Some(_)) => {}
            _ => {
                bail!(field, "must have exactly one of `alert` and `record`", "keep or add one");
            }
        }
        if self.expr.0.is_empty() {
            bail!(field.at("expr"), "is missing", "add the query");
        }
        if self.labels.contains_key("__name__") && version.certainly_has(Feature::RejectsNameLabel)
        {
            bail!(field.at("labels/__name__"), "cannot be set", "name the series in `record`");
        }
        for (name, templates) in [("labels", &self.labels), ("annotations", &self.annotations)] {
            for (key, text) in templates {
                syntax::template(&text.0, version, &field.at(name).entry(key))?;
            }
        }
        let keep_firing_for =
            syntax::duration(self.keep_firing_for.as_ref(), &field.at("keep_firing_for"))?;
        let debug = self.debug.filter(|debug| *debug || group.debug);
        let gate = version.gate(field);
        gate("debug", debug.is_some(), Feature::RuleDebug)?;
        gate(
            "update_entries_limit",
            self.update_entries_limit.is_some(),
            Feature::UpdateEntriesLimit,
        )?;
        gate("keep_firing_for", keep_firing_for.is_some(), Feature::KeepFiringFor)?;
        Ok(compact(json!({
            "alert": given(&self.alert),
            "record": given(&self.record),
            "expr": self.expr,
            "for": syntax::duration(self.r#for.as_ref(), &field.at("for"))?,
            "keep_firing_for": keep_firing_for,
            "labels": self.labels,
            "annotations": self.annotations,
            "debug": debug,
            "update_entries_limit": self.update_entries_limit,
        })))
    }
}
