//! The service discovery of a scrape config. Its entries pass through as data, guided by one table.

mod ambient;
mod schema;
mod table;

use portwarden_workload::text_of;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use self::table::{Keys, SOURCES, Shape, Source, key_of};
use crate::config::{
    SecretKey, Texts,
    client::{Client, ProxyClient},
    field::{Field, Result, bail, given},
    mapping::{compact, join},
    scope::Scope,
    syntax,
};

/// The entries of each kind of discovery that an object uses.
#[derive(Default)]
pub(super) struct Sources(Vec<(&'static Source, Vec<Value>)>);

/// How discovery reaches its server.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Connection {
    /// A proxy to discover through.
    #[serde(rename = "proxyURL")]
    proxy_url: Option<String>,
    /// Authentication and TLS towards the proxy.
    #[serde(rename = "proxy_client_config")]
    proxy: ProxyClient,
    /// Follows redirects. Defaults to true.
    follow_redirects: Option<bool>,
    #[serde(flatten)]
    client: Client,
}

impl<'de> Deserialize<'de> for Sources {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut spec = Map::deserialize(deserializer)?;
        let lists = SOURCES.iter().filter_map(|source| match spec.remove(source.field)? {
            Value::Array(entries) => Some((source, entries)),
            _ => None,
        });
        Ok(Self(lists.collect()))
    }
}

/// The key of a job that holds the entries of a field such as `httpSDConfigs`.
pub(in crate::config) fn source_key(field: &str) -> Option<&'static str> {
    SOURCES.iter().find(|source| source.field == field).map(|source| source.key)
}

impl Sources {
    /// The keys of a job.
    pub fn build(&self, scope: &mut Scope) -> Result<Value> {
        let mut keys = Map::new();
        for (source, entries) in &self.0 {
            let entries = Field::spec().each(source.field, entries);
            let entries = entries.map(|(entry, field)| source.entry(entry, scope, &field));
            keys.insert(source.key.to_owned(), entries.collect::<Result<_>>()?);
        }
        Ok(keys.into())
    }
}

impl Source {
    fn entry(&self, written: &Value, scope: &mut Scope, field: &Field) -> Result<Value> {
        let connection: Connection = typed(written, field)?;
        let entry = join([
            mapping(self.keys, written, scope, field)?,
            connection.client.build(scope, field)?,
            connection.proxy.build(scope, &field.at("proxy_client_config"))?,
            json!({
                "proxy_url": syntax::proxy_url(given(&connection.proxy_url), &field.at("proxyURL"))?,
                "follow_redirects": connection.follow_redirects,
            }),
        ]);
        let has = |name: &str| entry.get(key_of(name)).is_some_and(|value| value != "");
        if let Some(name) = self.needed.iter().find(|name| !has(name)) {
            bail!(field.at(name), "is missing or empty", "add it");
        }
        ambient::confine(self.field, &entry, scope, field)?;
        Ok(entry)
    }
}

fn mapping(keys: Keys, written: &Value, scope: &mut Scope, field: &Field) -> Result<Value> {
    let mut entries = Map::new();
    for (name, shape) in keys {
        if let Some(value) = written.get(name) {
            entries.insert(key_of(name), translate(shape, value, scope, &field.at(name))?);
        }
    }
    Ok(compact(entries.into()))
}

/// The reader has checked `value` against the schema of `shape`.
fn translate(shape: &Shape, value: &Value, scope: &mut Scope, field: &Field) -> Result<Value> {
    Ok(match shape {
        Shape::Text | Shape::Number | Shape::Flag | Shape::Labels => value.clone(),
        Shape::TextOrList => json!(typed::<Texts>(value, field)?),
        Shape::IfTrue => json!((value == true).then_some(true)),
        Shape::Choice(words) => json!(choose(words, text_of(value), field)?),
        Shape::Secret => json!(scope.inline_secret(&typed::<SecretKey>(value, field)?, field)?),
        Shape::Address => scope.allow_address(text_of(value), field).map(|()| value.clone())?,
        Shape::Files => json!(scope.pattern(text_of(value), field)?),
        Shape::List(shape) => {
            let items = value.as_array().into_iter().flatten().enumerate();
            let items = items.map(|(index, item)| translate(shape, item, scope, &field.at(index)));
            items.collect::<Result<_>>()?
        }
        Shape::Mapping(keys) => mapping(keys, value, scope, field)?,
    })
}

fn choose(words: &[&'static str], written: &str, field: &Field) -> Result<Option<&'static str>> {
    let letters = |word: &str| word.replace('_', "").to_lowercase();
    let wanted = letters(written);
    let word = words.iter().copied().find(|word| letters(word) == wanted);
    if word.is_none() && !written.is_empty() {
        bail!(field, "is not a value that vmagent has", format!("write {}", words.join(", ")));
    }
    Ok(word)
}

/// Serde's own message would quote the value.
fn typed<T: DeserializeOwned>(value: &Value, field: &Field) -> Result<T> {
    T::deserialize(value)
        .map_err(|_| field.fault("has a value of the wrong type", "see vmagent's manual"))
}
