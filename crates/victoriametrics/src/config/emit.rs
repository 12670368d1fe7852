//! Writes values as YAML in which text stays text.
//!
//! The programs replace `%{NAME}`, and the reloader `$(LISTENER_NAME)`, in a file's bytes before it is
//! parsed. An escape sequence hides them from both and reads back as the same characters.

use std::fmt::Write;

use jsonptr::Token;
use serde_json::{Map, Value};

/// The field selectors that confine a DaemonSet's pod to its own node.
pub(super) const POD_ON_THIS_NODE: &str = "spec.nodeName=%{KUBE_NODE_NAME}";
pub(super) const THIS_NODE: &str = "metadata.name=%{KUBE_NODE_NAME}";

/// YAML wants a longer key to be marked with `?`.
const MAX_PLAIN_KEY_BYTES: usize = 1000;

/// Whether the program may replace references to its environment variables.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Variables {
    Expanded,
    Literal,
}

/// A parent's own value as YAML, in which it may refer to its program's environment.
pub fn yaml(value: &Value) -> String {
    emit(value, Variables::Expanded)
}

/// Lists can be concatenated, also below a key of the top level.
pub(super) fn emit(value: &Value, variables: Variables) -> String {
    let mut out = String::new();
    write_value(&mut out, value, 0, variables);
    out
}

/// Writes from the current position, which counts as column `indent`, to the end of a line.
fn write_value(out: &mut String, value: &Value, indent: usize, variables: Variables) {
    match value {
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                out.push_str("- ");
                write_value(out, item, indent + 2, variables);
            }
        }
        Value::Object(entries) if !entries.is_empty() => {
            write_entries(out, entries, indent, variables);
        }
        Value::String(text) => {
            write_string(out, text, variables);
            out.push('\n');
        }
        _ => out.extend([&value.to_string(), "\n"]),
    }
}

fn write_entries(
    out: &mut String,
    entries: &Map<String, Value>,
    indent: usize,
    variables: Variables,
) {
    let mut entries: Vec<_> = entries.iter().collect();
    entries.sort_by_key(|(key, _)| (!matches!(key.as_str(), "job_name" | "name"), *key));
    for (index, (key, value)) in entries.into_iter().enumerate() {
        pad(out, if index == 0 { 0 } else { indent });
        write_key(out, key, indent, variables);
        let below = match value {
            Value::Array(items) if !items.is_empty() => Some(indent),
            Value::Object(entries) if !entries.is_empty() => Some(indent + 2),
            _ => None,
        };
        out.push(if below.is_some() { '\n' } else { ' ' });
        pad(out, below.unwrap_or(0));
        let is_ours = key == "field" && (value == POD_ON_THIS_NODE || value == THIS_NODE);
        let variables = if is_ours { Variables::Expanded } else { variables };
        write_value(out, value, below.unwrap_or(0), variables);
    }
}

fn write_key(out: &mut String, key: &str, indent: usize, variables: Variables) {
    let start = out.len();
    let is_word = key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    if is_word && !["", "y", "n", "yes", "no", "on", "off", "true", "false", "null"].contains(&key)
    {
        out.push_str(key);
    } else {
        write_string(out, key, variables);
    }
    if out.len() - start > MAX_PLAIN_KEY_BYTES {
        out.insert_str(start, "? ");
        out.push('\n');
        pad(out, indent);
    }
    out.push(':');
}

fn write_string(out: &mut String, text: &str, variables: Variables) {
    out.push('"');
    for (index, character) in text.char_indices() {
        let rest = text.get(index..).unwrap_or_default();
        let hide = match character {
            '%' => {
                rest.starts_with("%{")
                    && !(variables == Variables::Expanded && starts_with_variable(rest))
            }
            '$' => variables == Variables::Literal && rest.starts_with("$("),
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => true,
            _ => character.is_control(),
        };
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            '\n' => out.push_str("\\n"),
            _ if hide => _ = write!(out, "\\u{:04x}", u32::from(character)),
            _ => out.push(character),
        }
    }
    out.push('"');
}

fn pad(out: &mut String, columns: usize) {
    out.extend(std::iter::repeat_n(' ', columns));
}

fn starts_with_variable(text: &str) -> bool {
    text.strip_prefix("%{").is_some_and(|name| {
        let rest =
            name.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_.-".contains(c));
        rest.len() < name.len() && rest.starts_with('}')
    })
}

pub(super) fn has_variable(text: &str) -> bool {
    text.match_indices("%{").any(|(index, _)| text.get(index..).is_some_and(starts_with_variable))
}

/// The JSON pointer of the first string that refers to an environment variable.
pub(super) fn find_variable(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => has_variable(text).then(String::new),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| Some(format!("/{index}{}", find_variable(item)?))),
        Value::Object(entries) => entries.iter().find_map(|(key, value)| {
            find_variable(value).map(|rest| format!("/{}{rest}", Token::from(key).encoded()))
        }),
        _ => None,
    }
}
