//! Reads the YAML that users embed in a field or a Secret, so that it can be written again with its meaning intact.

use portwarden_manifest::{Document, Node};
use serde_json::Value;

/// The value of `text`, or what is wrong with it in words that quote none of it.
///
/// Go reads an unquoted scalar into a string verbatim. So a number such as `1.10` or `010` stays as it is
/// written, and below the `text_keys` so does every other scalar, such as `no`.
pub(crate) fn parse_yaml(text: &str, text_keys: &[&str]) -> Result<Value, String> {
    let document = Document::parse(text).map_err(|error| {
        let line =
            text.bytes().take(error.offset as usize).filter(|byte| *byte == b'\n').count() + 1;
        format!("is not valid YAML at line {line}")
    })?;
    Ok(Source { text, text_keys }.value(document.root(), false))
}

struct Source<'a> {
    text: &'a str,
    text_keys: &'a [&'a str],
}

impl Source<'_> {
    fn value(&self, node: Node, is_text: bool) -> Value {
        if node.is_sequence() {
            return node.items().map(|item| self.value(item, is_text)).collect();
        }
        if node.is_mapping() {
            return node
                .entries()
                .map(|(key, node)| {
                    (key, self.value(node, is_text || self.text_keys.contains(&key)))
                })
                .collect();
        }
        let value = node.to_json();
        let written = node.range().and_then(|range| self.text.get(range));
        match (&value, written) {
            (Value::Bool(_) | Value::Number(_), Some(written)) if is_text => written.into(),
            (Value::Number(number), Some(written)) if number.to_string() != written => {
                written.into()
            }
            _ => value,
        }
    }
}
