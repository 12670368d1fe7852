//! Relabeling rules, checked as vmagent checks them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Text, Texts,
    field::{Field, Result, bail, given},
    mapping::compact,
    syntax,
};
use crate::version::{Feature, Version};

/// One step of relabeling.
#[derive(Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RelabelConfig {
    /// What to do. Defaults to `replace`.
    pub action: Option<String>,
    /// The labels whose values are joined and matched.
    pub source_labels: Vec<String>,
    /// What joins them. Defaults to `;`.
    pub separator: Option<String>,
    /// The label to write.
    pub target_label: Option<String>,
    /// The regular expression to match, or a list of alternatives.
    pub regex: Texts,
    /// The divisor of `hashmod`.
    pub modulus: u64,
    /// The value to write. Defaults to `$1`.
    pub replacement: Option<Text>,
    /// Applies the step only to series that match this selector, or one of a list.
    pub r#if: Texts,
    /// The pattern of the `graphite` action.
    pub r#match: Option<String>,
    /// The labels that the `graphite` action writes.
    pub labels: BTreeMap<String, String>,
}

/// A parent's own rules, which stand in the list at `pointer`.
pub(crate) fn relabel_rules(rules: &[RelabelConfig], pointer: &str) -> Result<Vec<Value>> {
    steps(rules, Version::NEWEST, &Field(pointer.to_owned()))
}

pub(super) fn steps(rules: &[RelabelConfig], version: Version, list: &Field) -> Result<Vec<Value>> {
    let rules = rules.iter().enumerate().filter(|(_, rule)| **rule != RelabelConfig::default());
    rules.map(|(index, rule)| rule.build(version, &list.at(index))).collect()
}

/// The fields that an action needs, and those that it cannot have.
type ActionFields = (&'static [&'static str], &'static [&'static str]);

impl RelabelConfig {
    fn action_fields(&self, action: &str) -> Option<ActionFields> {
        const BOTH: &[&str] = &["sourceLabels", "targetLabel"];
        let has_condition = !self.r#if.0.is_empty();
        Some(match action {
            "replace" => (&["targetLabel"], &[]),
            "replace_all" | "uppercase" | "lowercase" => (BOTH, &[]),
            "keep" | "drop" if !has_condition => (&["sourceLabels"], &[]),
            "keep" | "drop" | "labelmap" | "labelmap_all" | "labeldrop" | "labelkeep" => (&[], &[]),
            "hashmod" => (&["sourceLabels", "targetLabel", "modulus"], &[]),
            "keep_if_equal" | "drop_if_equal" => (&["sourceLabels"], &["targetLabel", "regex"]),
            "keep_if_contains" | "drop_if_contains" => (BOTH, &["regex"]),
            "keepequal" | "dropequal" => (&["targetLabel"], &["regex"]),
            "keep_metrics" | "drop_metrics" if has_condition => (&[], &["sourceLabels"]),
            "keep_metrics" | "drop_metrics" => (&["regex"], &["sourceLabels"]),
            "graphite" => {
                (&["match", "labels"], &["sourceLabels", "targetLabel", "replacement", "regex"])
            }
            _ => return None,
        })
    }

    fn has(&self, field: &str) -> bool {
        match field {
            "sourceLabels" => !self.source_labels.is_empty(),
            "targetLabel" => given(&self.target_label).is_some(),
            "regex" => self.regex.0.iter().any(|pattern| !pattern.is_empty()),
            "modulus" => self.modulus > 0,
            "replacement" => self.replacement.is_some(),
            "match" => given(&self.r#match).is_some(),
            _ => !self.labels.is_empty(),
        }
    }

    /// Checks the fields against the action, and returns those that it cannot have.
    fn check_action(
        &self,
        action: &str,
        version: Version,
        field: &Field,
    ) -> Result<&'static [&'static str]> {
        let Some((needed, forbidden)) = self.action_fields(action) else {
            let help = "use one such as replace, keep, drop or labelmap";
            bail!(field.at("action"), "is not a relabeling action", help);
        };
        let feature = match action {
            "keepequal" | "dropequal" => Some(Feature::KeepEqualAction),
            "keep_if_contains" | "drop_if_contains" => Some(Feature::KeepIfContainsAction),
            _ => None,
        };
        if let Some(feature) = feature {
            version.require(feature, "this action", &field.at("action"))?;
        }
        if let Some(name) = needed.iter().find(|name| !self.has(name)) {
            bail!(field.at(name), format!("is needed by the action {action}"), "add it");
        }
        let graphite_only: &[&str] = if action == "graphite" { &[] } else { &["match", "labels"] };
        if let Some(name) = forbidden.iter().chain(graphite_only).find(|name| self.has(name)) {
            bail!(field.at(name), format!("cannot be used with the action {action}"), "remove it");
        }
        if action.ends_with("_if_equal") && self.source_labels.len() < 2 {
            bail!(field.at("sourceLabels"), "has nothing to compare", "list two labels or more");
        }
        Ok(forbidden)
    }

    fn build(&self, version: Version, field: &Field) -> Result<Value> {
        let action = given(&self.action).map(str::to_lowercase);
        let forbidden =
            self.check_action(action.as_deref().unwrap_or("replace"), version, field)?;
        let regex = (!self.regex.0.is_empty() && !forbidden.contains(&"regex"))
            .then(|| self.regex.0.join("|"));
        regex.as_deref().map(|regex| syntax::regex(regex, &field.at("regex"))).transpose()?;
        for selector in &self.r#if.0 {
            syntax::series_selector(selector, version, &field.at("if"))?;
        }
        let condition = match self.r#if.0.as_slice() {
            [] => Value::Null,
            [only] => json!(only),
            several => version
                .require(Feature::RelabelSelectorList, "a list of selectors", &field.at("if"))
                .map(|()| json!(several))?,
        };
        Ok(compact(json!({
            "action": action,
            "source_labels": self.source_labels,
            "separator": self.separator,
            "target_label": given(&self.target_label),
            "regex": regex,
            "modulus": (self.modulus > 0).then_some(self.modulus),
            "replacement": self.replacement,
            "if": condition,
            "match": given(&self.r#match),
            "labels": self.labels,
        })))
    }
}
