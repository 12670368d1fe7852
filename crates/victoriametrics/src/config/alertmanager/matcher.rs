//! The matchers of routes and inhibit rules.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::value;
use crate::config::{
    Text,
    field::{Field, Result, bail},
    syntax,
};

const OPERATORS: [&str; 4] = ["=~", "!~", "!=", "="];

/// A matcher as Prometheus' kind has it.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Parts {
    name: String,
    #[serde(default)]
    value: Text,
    #[serde(default)]
    match_type: String,
    regex: Option<bool>,
}

/// One item of a list of matchers, as text.
pub(super) fn read(item: &Value, field: &Field) -> Result<String> {
    let text = match item {
        // Without quotes around it, YAML reads `{a="b", c="d"}` as a mapping with two keys.
        Value::Object(keys) if keys.values().all(Value::is_null) => {
            format!("{{{}}}", keys.keys().map(String::as_str).collect::<Vec<_>>().join(","))
        }
        Value::Object(_) => value::typed::<Parts>(item, field)?.join(field)?,
        _ => value::text(item, field)?,
    };
    check(&text, field)?;
    Ok(text)
}

impl Parts {
    fn join(&self, field: &Field) -> Result<String> {
        let operator = match self.match_type.as_str() {
            // Upstream's converter takes any such value for a regular expression.
            "" if self.regex.unwrap_or(!self.value.0.is_empty()) => "=~",
            "" => "=",
            known if OPERATORS.contains(&known) => known,
            _ => bail!(field.at("matchType"), "is not an operator", "write =, !=, =~ or !~"),
        };
        Ok(format!("{}{operator}{}", self.name, quoted(&self.value.0)))
    }
}

pub(super) fn quoted(value: &str) -> String {
    format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

/// Refuses what both of Alertmanager's parsers, the classic one and that for UTF-8, are certain to refuse.
pub(super) fn check(text: &str, field: &Field) -> Result<()> {
    let text = text.trim();
    let text = text.strip_prefix('{').unwrap_or(text);
    let matchers = text.strip_suffix('}').unwrap_or(text).split(outside_quotes(","));
    for matcher in matchers.map(str::trim).filter(|matcher| !matcher.is_empty()) {
        let Some((operator, value)) = operator_and_value(matcher) else {
            bail!(field, "is not a matcher", "write one such as severity=\"critical\"");
        };
        // The two parsers read escapes differently.
        if operator.ends_with('~') && !value.contains('\\') {
            syntax::regex(&format!("^(?:{value})$"), field)?;
        }
    }
    Ok(())
}

fn operator_and_value(matcher: &str) -> Option<(&'static str, &str)> {
    let start = matcher.find(outside_quotes("=!")).filter(|start| *start > 0)?;
    let rest = matcher.get(start..)?;
    let (operator, value) = OPERATORS
        .into_iter()
        .find_map(|operator| Some((operator, rest.strip_prefix(operator)?)))?;
    let value = value.trim_start();
    let value = value.strip_prefix('"').map_or(Some(value), |rest| rest.strip_suffix('"'))?;
    Some((operator, value))
}

/// A pattern for any of `wanted` that is not in quotes. It must see a text from its start.
fn outside_quotes(wanted: &str) -> impl FnMut(char) -> bool {
    let (mut is_quoted, mut is_escaped) = (false, false);
    move |character| {
        is_quoted ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        !is_quoted && wanted.contains(character)
    }
}
