//! Layers of values over the chart's, merged as Helm merges them, with each value's place kept.
//!
//! Mappings combine key by key. Anything else replaces what is under it, and a null also removes the chart's value.

use std::collections::{BTreeMap, BTreeSet};

use portwarden_manifest::Node;
use portwarden_model::{Edit, Fix, Span, quantity_value, words::contains_any};
use serde_json::Value as Json;

use crate::chart::DEFAULTS;

/// A value in one of the user's layers.
#[derive(Clone, Copy)]
pub(crate) struct Written<'a> {
    node: Node<'a>,
    key: Node<'a>,
    /// The string that holds the layer's text, as in a ConfigMap.
    within: Option<Node<'a>>,
}

impl<'a> Written<'a> {
    pub fn layer(root: Node<'a>, within: Option<Node<'a>>) -> Self {
        Self { node: root, key: root.keys().next().unwrap_or(root), within }
    }

    fn span_of(&self, node: Node<'_>) -> Option<Span> {
        self.within.map_or_else(|| node.span(), |text| text.span_of(node.range()?))
    }

    /// A block is shown by its key.
    fn span(&self) -> Option<Span> {
        self.span_of(if self.node.as_text().is_some() { self.node } else { self.key })
    }
}

/// A merged value, or the absence of one.
#[derive(Clone)]
pub(crate) struct Value<'a> {
    /// Such as `listeners.kafka.port`.
    pub path: String,
    /// The layers that count, the lowest first.
    written: Vec<Written<'a>>,
    default: &'static Json,
    /// The nearest enclosing value that is written, and the keys from there.
    nearest: Option<(Written<'a>, Vec<String>)>,
    /// The API server drops a resource's nulls before Helm could see them.
    drops_nulls: bool,
}

impl<'a> Value<'a> {
    pub fn root(mut layers: Vec<Written<'a>>, drops_nulls: bool) -> Self {
        layers.retain(|layer| layer.node.is_mapping());
        Self {
            path: String::new(),
            written: layers,
            default: &DEFAULTS,
            nearest: None,
            drops_nulls,
        }
    }

    pub fn get(&self, key: &str) -> Self {
        let mut written = Vec::<Written>::new();
        for layer in &self.written {
            let child = Written { node: layer.node.get(key), key: layer.node.key(key), ..*layer };
            if child.key.exists() && (child.node.exists() || !self.drops_nulls) {
                written.retain(|lower| lower.node.is_mapping() && child.node.is_mapping());
                written.push(child);
            }
        }
        let path =
            if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) };
        self.child(path, key, written, self.merged_default().get(key))
    }

    /// Of a path such as `tls.enabled`.
    pub fn at(&self, path: &str) -> Self {
        path.split('.').fold(self.clone(), |value, key| value.get(key))
    }

    pub fn items(&self) -> Vec<Self> {
        let item = |index: usize, written| {
            self.child(format!("{}[{index}]", self.path), "", written, self.default.get(index))
        };
        let Some(top) = self.top() else {
            let length = self.default.as_array().map_or(0, Vec::len);
            return (0..length).map(|index| item(index, Vec::new())).collect();
        };
        let items = top.node.items().enumerate();
        items.map(|(index, node)| item(index, vec![Written { node, ..*top }])).collect()
    }

    fn child(
        &self,
        path: String,
        key: &str,
        written: Vec<Written<'a>>,
        default: Option<&'static Json>,
    ) -> Self {
        let mut nearest = self.top().map(|top| (*top, Vec::new())).or_else(|| self.nearest.clone());
        if let Some((_, keys)) = &mut nearest {
            keys.push(key.to_owned());
        }
        Self { path, written, default: default.unwrap_or(&Json::Null), nearest, ..*self }
    }

    fn top(&self) -> Option<&Written<'a>> {
        self.written.last()
    }

    fn merged_default(&self) -> &'static Json {
        if self.top().is_none_or(|top| top.node.is_mapping()) { self.default } else { &Json::Null }
    }

    /// The entries that exist, by name.
    pub fn entries(&self) -> Vec<(String, Self)> {
        let written =
            self.written.iter().flat_map(|layer| layer.node.entries()).map(|(key, _)| key);
        let defaults = self.merged_default().as_object().into_iter().flat_map(|map| map.keys());
        let keys: BTreeSet<_> = written.chain(defaults.map(String::as_str)).collect();
        keys.into_iter()
            .map(|key| (key.to_owned(), self.get(key)))
            .filter(|(_, value)| value.exists())
            .collect()
    }

    pub fn exists(&self) -> bool {
        self.top().map_or(!self.default.is_null(), |top| top.node.exists())
    }

    pub fn is_mapping(&self) -> bool {
        self.top().map_or(self.default.is_object(), |top| top.node.is_mapping())
    }

    pub fn is_list(&self) -> bool {
        self.top().map_or(self.default.is_array(), |top| top.node.is_sequence())
    }

    pub fn as_bool(&self) -> Option<bool> {
        self.top().map_or(self.default.as_bool(), |top| top.node.as_bool())
    }

    pub fn is_true(&self) -> bool {
        self.as_bool() == Some(true)
    }

    pub fn as_i64(&self) -> Option<i64> {
        self.top().map_or(self.default.as_i64(), |top| top.node.as_i64())
    }

    /// A string that is not empty.
    pub fn as_str(&self) -> Option<&'a str> {
        self.top()
            .map_or(self.default.as_str(), |top| top.node.as_str())
            .filter(|text| !text.is_empty())
    }

    /// A string, a number or a boolean, as text.
    pub fn as_text(&self) -> Option<String> {
        match (self.top(), self.default) {
            (Some(top), _) => top.node.as_text().filter(|_| top.node.exists()).map(Into::into),
            (None, Json::String(text)) => Some(text.clone()),
            (None, Json::Number(_) | Json::Bool(_)) => Some(self.default.to_string()),
            (None, _) => None,
        }
    }

    /// A quantity, rounded down.
    #[expect(
        clippy::cast_possible_truncation,
        clippy::cast_sign_loss,
        reason = "the cast saturates"
    )]
    pub fn bytes(&self) -> Option<u64> {
        quantity_value(&self.as_text()?).map(|bytes| bytes as u64)
    }

    /// A mapping's scalars, as text.
    pub fn labels(&self) -> BTreeMap<String, String> {
        self.entries()
            .into_iter()
            .filter_map(|(key, value)| Some((key, value.as_text()?)))
            .collect()
    }

    /// Whether it is absent, or an empty string, list or mapping. Values files spell "not set" in all these ways.
    pub fn is_empty(&self) -> bool {
        match self.as_text() {
            Some(text) => text.is_empty(),
            None => {
                self.items().is_empty() && self.entries().iter().all(|(_, value)| value.is_empty())
            }
        }
    }

    /// Whether it holds a variable of Flux or a value of SOPS.
    pub fn is_placeholder(&self) -> bool {
        self.as_str().is_some_and(|text| contains_any(text, &["${", "ENC["]))
    }

    pub fn to_json(&self) -> Json {
        if self.is_mapping() {
            return self.entries().into_iter().map(|(key, value)| (key, value.to_json())).collect();
        }
        self.top().map_or_else(|| self.default.clone(), |top| top.node.to_json())
    }

    pub fn is_written(&self) -> bool {
        self.top().is_some()
    }

    pub fn is_written_empty(&self) -> bool {
        self.is_written()
            && self
                .written
                .iter()
                .all(|layer| layer.node.is_mapping() && layer.node.entries().len() == 0)
    }

    /// Whether it is what the chart would have without the user, written out or not.
    pub fn is_the_charts(&self) -> bool {
        self.to_json() == *self.default
    }

    /// What the chart would have without the user.
    pub fn charts_own(&self) -> &'static Json {
        self.default
    }

    /// Where it is written; or else the nearest place around it.
    pub fn span(&self) -> Option<Span> {
        self.top().or(self.nearest.as_ref().map(|(nearest, _)| nearest))?.span()
    }

    /// Where its key is written.
    pub fn key_span(&self) -> Option<Span> {
        self.top().map_or_else(|| self.span(), |top| top.span_of(top.key))
    }

    /// Writes `false` here, where nothing is written yet.
    pub fn switch_off(&self) -> Option<Fix> {
        let (Written { node, within, .. }, path) =
            self.nearest.clone().filter(|_| !self.is_written())?;
        let is_free = within.is_none() && node.is_mapping() && !node.key(path.first()?).exists();
        let at = node.keys().next().unwrap_or(node).span().filter(|_| is_free)?;
        Some(Fix { edits: vec![Edit::SwitchOff { at, path }] })
    }
}
