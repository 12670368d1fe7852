//! The table of the keys that a routing child may have, and of what becomes of each.

use std::{collections::BTreeMap, sync::LazyLock};

use portwarden_manifest::Document;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::read::STRICT;

static SHAPES: LazyLock<BTreeMap<String, Shape>> = LazyLock::new(|| {
    let table = Document::parse(include_str!("shapes.yaml")).ok();
    table.and_then(|table| serde_json::from_value(table.root().to_json()).ok()).unwrap_or_default()
});

/// One kind of mapping.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Shape {
    /// The keys that hold one mapping, each with the name of its shape.
    mappings: BTreeMap<String, String>,
    /// Likewise for a list of mappings.
    lists: BTreeMap<String, String>,
    /// Likewise for mappings under names that the user chooses.
    tables: BTreeMap<String, String>,
    /// The keys that Alertmanager has another name for. The entries below use its names.
    renames: BTreeMap<String, String>,
    /// It must have one key of each of these lists, or that key's file or global default.
    pub needs: Vec<Vec<String>>,
    /// It may have only one of these.
    pub exclusive: Vec<String>,
    /// The release 0.N that first has a key which upstream drops from Prometheus' kind.
    pub since: BTreeMap<String, u32>,
    /// Whether an empty one counts as left out.
    pub skips_empty: bool,
    /// The key that says where a notification goes.
    pub host: Option<String>,
    /// The keys of `global` that a key falls back on.
    pub globals: BTreeMap<String, Vec<String>>,
    #[serde(flatten)]
    values: BTreeMap<Type, Vec<String>>,
}

/// What a key holds, other than mappings of some shape.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Type {
    Text,
    Texts,
    /// Texts that are never printed.
    Credentials,
    Flag,
    /// A flag that is off by default, and is not written then, as an older release may not know it.
    Switch,
    Integer,
    Duration,
    /// A duration other than zero.
    Period,
    /// Texts by name, as a mapping or as a list of `{key, value}`.
    Pairs,
    Data,
    Days,
    Matchers,
    /// These two define a name, and the next two use such names.
    ReceiverName,
    IntervalName,
    Receiver,
    Intervals,
    /// These three are written out, or are references to Secrets.
    Url,
    /// A URL that lets whoever knows it post to a chat.
    SecretUrl,
    TextOrSecret,
    Secret,
    Secrets,
    /// Lists of references by name.
    SecretTable,
    SecretOrConfigMap,
    /// These two are references whose values Alertmanager takes as files.
    Certificate,
    PrivateKey,
    /// A path in the container.
    File,
    Files,
}

#[derive(Clone, Copy)]
pub(super) enum Form {
    Value(Type),
    Mapping(&'static Shape),
    List(&'static Shape),
    Table(&'static Shape),
}

impl Shape {
    pub fn named(name: &str) -> &'static Self {
        static EMPTY: LazyLock<Shape> = LazyLock::new(Shape::default);
        SHAPES.get(name).unwrap_or(&EMPTY)
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        SHAPES.values()
    }

    fn keys(&self) -> impl Iterator<Item = (&str, Form)> {
        let values = self
            .values
            .iter()
            .flat_map(|(type_, keys)| keys.iter().map(|key| (key.as_str(), Form::Value(*type_))));
        values
            .chain(nested(&self.mappings, Form::Mapping))
            .chain(nested(&self.lists, Form::List))
            .chain(nested(&self.tables, Form::Table))
    }

    /// Alertmanager's name for a key, and its form.
    pub fn find(&self, written: &str) -> Option<(&str, Form)> {
        let (key, form) = self.keys().find(|(key, _)| (STRICT.same_name)(key, written))?;
        Some((self.renames.get(key).map_or(key, String::as_str), form))
    }

    pub fn is_secret(&self, key: &str) -> bool {
        matches!(self.find(key), Some((_, Form::Value(Type::Secret | Type::SecretUrl))))
    }

    /// A schema that has only the names of its keys.
    pub fn schema(&self) -> Value {
        let property = |(key, form): (&str, Form)| {
            let schema = match form {
                Form::Mapping(shape) => shape.schema(),
                Form::List(shape) if !std::ptr::eq(shape, self) => json!({"items": shape.schema()}),
                _ => json!({}),
            };
            (key.to_owned(), schema)
        };
        json!({"properties": self.keys().map(property).collect::<Map<_, _>>()})
    }
}

fn nested(
    keys: &BTreeMap<String, String>,
    form: fn(&'static Shape) -> Form,
) -> impl Iterator<Item = (&str, Form)> {
    keys.iter().map(move |(key, shape)| (key.as_str(), form(Shape::named(shape))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_names_only_its_own_shapes_and_keys() {
        assert!(SHAPES.contains_key("spec"));
        for (name, shape) in SHAPES.iter() {
            for inner in [&shape.mappings, &shape.lists, &shape.tables].map(BTreeMap::values) {
                inner.for_each(|inner| assert!(SHAPES.contains_key(inner), "{name}: {inner}"));
            }
            let keys: Vec<_> = shape.keys().map(|(key, _)| shape.find(key).unwrap().0).collect();
            let named = shape.needs.iter().flatten().chain(&shape.exclusive).chain(&shape.host);
            for key in named.chain(shape.since.keys()).chain(shape.globals.keys()) {
                assert!(keys.contains(&key.as_str()), "{name}: {key}");
            }
        }
    }
}
