//! The few Helm templates that values use, for the fields in which the chart expands them.

use serde_json::Value as Json;

use super::context::Context;
use crate::values::Value;

const HELP: &str = "write it out; only .Release.Name, .Release.Namespace, redpanda.name, \
    redpanda.fullname, a plain .Values.PATH and quoted text are expanded";

impl Context<'_> {
    /// A string that is not empty, expanded.
    pub fn text(&mut self, value: &Value) -> Option<String> {
        Some(self.expanded(value, value.as_str()?)).filter(|text| !text.is_empty())
    }

    /// A value with each of its strings expanded.
    pub fn json(&mut self, value: &Value) -> Json {
        let mut json = value.to_json();
        self.expand_within(value, &mut json);
        json
    }

    /// The items of a list, which the chart also takes as a block of YAML text.
    pub fn list(&mut self, value: &Value) -> Vec<Json> {
        let json = match self.json(value) {
            Json::String(text) if text.trim().is_empty() => Some(Json::Null),
            Json::String(text) => serde_saphyr::from_str(&text).ok(),
            json => Some(json),
        };
        match json {
            Some(Json::Array(items)) if items.iter().all(Json::is_object) => items,
            Some(Json::Null) => Vec::new(),
            _ => {
                self.refuse(value, "it is not a list of mappings", "correct it");
                Vec::new()
            }
        }
    }

    fn expand_within(&mut self, value: &Value, json: &mut Json) {
        match json {
            Json::String(text) => *text = self.expanded(value, text),
            Json::Array(items) => items.iter_mut().for_each(|item| self.expand_within(value, item)),
            Json::Object(fields) => {
                fields.values_mut().for_each(|field| self.expand_within(value, field));
            }
            _ => {}
        }
    }

    fn expanded(&mut self, value: &Value, text: &str) -> String {
        self.expand(text).unwrap_or_else(|| {
            self.refuse(value, "it takes Helm to work out", HELP);
            String::new()
        })
    }

    fn expand(&mut self, text: &str) -> Option<String> {
        let (mut done, mut rest) = (String::new(), text);
        while let Some((before, action)) = rest.split_once("{{") {
            let (result, after) = self.evaluate(action.trim_start())?;
            done.extend([before, &result]);
            rest = after;
        }
        Some(done + rest)
    }

    /// The result of the action at the start of `text`, and what follows it.
    fn evaluate<'t>(&mut self, text: &'t str) -> Option<(String, &'t str)> {
        if let Some(quoted) = text.strip_prefix(['`', '"']) {
            let (literal, after) = quoted.split_once(text.get(..1)?)?;
            return Some((literal.to_owned(), after.trim_start().strip_prefix("}}")?));
        }
        let (action, after) = text.split_once("}}")?;
        let result = match action.split_whitespace().collect::<Vec<_>>()[..] {
            [".Release.Name"] => self.merged.release.name.clone(),
            [".Release.Namespace"] => self.namespace().to_owned(),
            ["include" | "template", "\"redpanda.name\"", "."] => self.merged.app_name(),
            ["include" | "template", "\"redpanda.fullname\"", "."] => self.name.clone(),
            [path] => self.values.at(path.strip_prefix(".Values.")?).as_text()?,
            _ => return None,
        };
        Some((result, after))
    }
}
