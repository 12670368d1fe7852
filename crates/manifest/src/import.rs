//! Documents from JSON values that were never text.

use std::sync::Arc;

use portwarden_model::Span;
use serde_json::Value as Json;

use crate::Document;
use crate::tree::{Extent, Place, Slot, Tree, Value, narrow};

/// One step of the path from an object's root to a value.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Step<'a> {
    /// Into a mapping.
    Key(&'a str),
    /// Into a sequence.
    Index(usize),
}

/// Spans into the text of `parent` keep their precision inside strings.
pub(crate) fn import(
    json: &Json,
    parent: Option<&Tree>,
    origin: &mut dyn FnMut(&[Step<'_>]) -> Option<Span>,
) -> Document {
    let tree = parent.map_or_else(Tree::default, |parent| Tree {
        source: parent.source,
        text: Arc::clone(&parent.text),
        ..Tree::default()
    });
    let mut importer = Importer { tree, path: Vec::new(), pending: Vec::new(), origin };
    let root = importer.slot(json);
    Document { tree: Arc::new(importer.tree), root }
}

struct Importer<'json, 'origin> {
    tree: Tree,
    path: Vec<Step<'json>>,
    pending: Vec<Slot>,
    origin: &'origin mut dyn FnMut(&[Step<'_>]) -> Option<Span>,
}

impl<'json> Importer<'json, '_> {
    fn slot(&mut self, json: &'json Json) -> Slot {
        let first = self.pending.len();
        let value = match json {
            Json::Null => Value::Null,
            Json::Bool(value) => Value::Bool(*value),
            Json::Number(number) => number
                .as_i64()
                .map(Value::Int)
                .or(number.as_f64().map(Value::Float))
                .unwrap_or(Value::Null),
            Json::String(string) => self.tree.store_string(string),
            Json::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    let item = self.child(Step::Index(index), item);
                    self.pending.push(item);
                }
                Value::Sequence(self.tree.store_children(self.pending.drain(first..)))
            }
            Json::Object(entries) => {
                for (key, value) in entries {
                    let value = self.child(Step::Key(key), value);
                    self.pending.extend([
                        Slot { value: self.tree.store_string(key), place: value.place },
                        value,
                    ]);
                }
                Value::Mapping(self.tree.store_children(self.pending.drain(first..)))
            }
        };
        Slot { value, place: self.place() }
    }

    fn child(&mut self, step: Step<'json>, json: &'json Json) -> Slot {
        self.path.push(step);
        let slot = self.slot(json);
        self.path.pop();
        slot
    }

    fn place(&mut self) -> Place {
        match (self.origin)(&self.path) {
            None => Place::Nowhere,
            Some(Span { source, start, end }) if Some(source) == self.tree.source => {
                Place::Here(Extent { start, end })
            }
            Some(span) => {
                self.tree.foreign.push(span);
                Place::Foreign(narrow(self.tree.foreign.len() - 1))
            }
        }
    }
}
