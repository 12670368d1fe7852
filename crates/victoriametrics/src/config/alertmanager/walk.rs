//! Translates a routing child's spec into Alertmanager's keys, as the table of shapes says.

use std::collections::BTreeSet;

use portwarden_model::credentials::in_setting;
use portwarden_workload::Fault;
use serde_json::{Map, Value, json};

use super::{
    globals::{has, missing},
    matcher,
    shape::{Form, Shape, Type},
    slot::{Slot, Source, Use},
    value::{self, typed},
};
use crate::{
    config::{
        SecretKey, SecretOrConfigMap,
        field::{Field, Result, bail},
        syntax,
    },
    read::STRICT,
};

/// What a name is the name of.
pub(super) type Noun = &'static str;
pub(super) const RECEIVER: Noun = "receiver";
pub(super) const INTERVAL: Noun = "time interval";

/// Where a value is in the object, and where it goes in the output.
#[derive(Clone)]
pub(super) struct Place {
    pub field: Field,
    pub target: Field,
}

impl Place {
    fn entry(&self, written: &str, key: &str) -> Self {
        Self { field: self.field.entry(written), target: self.target.entry(key) }
    }
}

#[derive(Default)]
pub(super) struct Walk {
    pub faults: Vec<Fault>,
    /// The keys that the table does not have.
    pub unknown: Vec<Fault>,
    /// Those inside a mapping come before that of the mapping itself.
    pub slots: Vec<Slot>,
    pub defined: BTreeSet<(Noun, String)>,
    pub used: Vec<((Noun, String), Field)>,
    pub quotes_credentials: bool,
}

/// The output for one value. `None` if it counts as left out.
type Output = Result<Option<Value>>;

impl Walk {
    pub fn mapping(&mut self, shape: &'static Shape, value: &Value, place: &Place) -> Output {
        let (mut entries, faults) = (Map::new(), self.faults.len());
        for (written, value) in value::mapping(value, &place.field)? {
            if let Err(fault) = self.entry(shape, written, value, place, &mut entries) {
                self.faults.push(fault);
            }
        }
        if entries.is_empty() && shape.skips_empty {
            return Ok(None);
        }
        // A key that is at fault is not missing as well.
        if self.faults.len() == faults {
            check_keys(shape, &entries, &place.field)?;
            value::check_together(&entries, &place.field)?;
        }
        if shape.host.is_some() {
            self.slot(Source::Notifier(shape), place);
        }
        Ok(Some(entries.into()))
    }

    fn entry(
        &mut self,
        shape: &'static Shape,
        written: &str,
        value: &Value,
        parent: &Place,
        entries: &mut Map<String, Value>,
    ) -> Result<()> {
        if value.is_null() || value == "" {
            return Ok(());
        }
        let Some((key, form)) = shape.find(written) else {
            let fault = |message| parent.field.entry(written).fault(message, STRICT.help);
            self.unknown.extend((STRICT.unknown)(value).map(fault));
            return Ok(());
        };
        let place = parent.entry(written, key);
        let output = match form {
            Form::Value(type_) => self.value(type_, value, &place)?,
            Form::Mapping(inner) => self.mapping(inner, value, &place)?,
            Form::List(inner) => {
                self.list(value, &place, |walk, item, place| walk.mapping(inner, item, place))?
            }
            Form::Table(inner) => {
                self.table(value, &place, |walk, item, place| walk.mapping(inner, item, place))?
            }
        };
        let Some(output) = output else { return Ok(()) };
        if let Some(release) = shape.since.get(key) {
            self.slot(Source::Since(*release), &place);
        }
        self.quotes_credentials |= is_credential(key, &output);
        // Prometheus' kind has both `proxyURL` and `proxyUrl`.
        if entries.get(key).is_some_and(|earlier| !earlier.is_string() || *earlier != output) {
            bail!(place.field, format!("gives `{key}` a second time"), "keep one of the two");
        }
        entries.insert(key.to_owned(), output);
        Ok(())
    }

    fn list(
        &mut self,
        value: &Value,
        place: &Place,
        read: impl Fn(&mut Self, &Value, &Place) -> Output,
    ) -> Output {
        let mut items = Vec::new();
        for (index, item) in value::list(value, &place.field)?.iter().enumerate() {
            let place =
                Place { field: place.field.at(index), target: place.target.at(items.len()) };
            match read(self, item, &place) {
                Ok(item) => items.extend(item),
                Err(fault) => self.faults.push(fault),
            }
        }
        Ok((!items.is_empty()).then(|| items.into()))
    }

    fn list_of(&mut self, type_: Type, value: &Value, place: &Place) -> Output {
        self.list(value, place, |walk, item, place| walk.value(type_, item, place))
    }

    fn table(
        &mut self,
        value: &Value,
        place: &Place,
        read: impl Fn(&mut Self, &Value, &Place) -> Output,
    ) -> Output {
        let mut entries = Map::new();
        for (name, item) in value::mapping(value, &place.field)? {
            let item = read(self, item, &place.entry(name, name))?;
            entries.extend(item.map(|item| (name.clone(), item)));
        }
        Ok((!entries.is_empty()).then(|| entries.into()))
    }

    fn value(&mut self, type_: Type, value: &Value, place: &Place) -> Output {
        let field = &place.field;
        let texts = |walk: &mut Self, read: fn(&Value, &Field) -> Result<String>| {
            walk.list(value, place, |_, item, place| Ok(Some(read(item, &place.field)?.into())))
        };
        Ok(match type_ {
            Type::Text => Some(value::text(value, field)?.into()),
            Type::Texts => texts(self, value::text)?,
            Type::Days => texts(self, value::days)?,
            Type::Matchers => texts(self, matcher::read)?,
            Type::Credentials => {
                self.quotes_credentials = true;
                texts(self, value::text)?
            }
            Type::Flag => Some(value::flag(value, field)?.into()),
            Type::Switch => value::flag(value, field)?.then_some(Value::Bool(true)),
            Type::Integer => {
                Some(json!(value::integer(value, field)?)).filter(|number| number != 0)
            }
            Type::Duration => Some(value::duration(value, true, field)?.into()),
            Type::Period => Some(value::duration(value, false, field)?.into()),
            Type::Pairs => {
                let pairs = value::pairs(value, field)?;
                self.quotes_credentials |= pairs.iter().any(|(key, text)| is_credential(key, text));
                (!pairs.is_empty()).then(|| pairs.into())
            }
            Type::Data => Some(value.clone()),
            Type::ReceiverName => self.define(RECEIVER, value, place)?,
            Type::IntervalName => self.define(INTERVAL, value, place)?,
            Type::Receiver => self.refer(RECEIVER, value, place)?,
            Type::Intervals => {
                self.list(value, place, |walk, item, place| walk.refer(INTERVAL, item, place))?
            }
            Type::Url | Type::SecretUrl if value.is_object() => {
                self.secret(Use::Url, value, place)?
            }
            Type::Url | Type::SecretUrl => {
                self.quotes_credentials |= type_ == Type::SecretUrl;
                Some(url(&value::text(value, field)?, field)?.into())
            }
            Type::TextOrSecret if !value.is_object() => {
                self.quotes_credentials = true;
                Some(value::text(value, field)?.into())
            }
            Type::Secret | Type::TextOrSecret => self.secret(Use::Text, value, place)?,
            Type::PrivateKey => self.secret(Use::Pem, value, place)?,
            Type::Secrets => self.list_of(Type::Secret, value, place)?,
            Type::SecretTable => self
                .table(value, place, |walk, item, place| walk.value(Type::Secrets, item, place))?,
            Type::SecretOrConfigMap => self.either(Use::Text, value, place)?,
            Type::Certificate => self.either(Use::Pem, value, place)?,
            Type::File => {
                self.slot(Source::File, place);
                Some(value::text(value, field)?.into())
            }
            Type::Files => self.list_of(Type::File, value, place)?,
        })
    }

    fn define(&mut self, noun: Noun, value: &Value, place: &Place) -> Output {
        let name = value::text(value, &place.field)?;
        if !self.defined.insert((noun, name.clone())) {
            bail!(place.field, format!("is also the name of an earlier {noun}"), "rename one");
        }
        self.slot(Source::Name, place);
        Ok(Some(name.into()))
    }

    fn refer(&mut self, noun: Noun, value: &Value, place: &Place) -> Output {
        let name = value::text(value, &place.field)?;
        self.used.push(((noun, name.clone()), place.field.clone()));
        self.slot(Source::Name, place);
        Ok(Some(name.into()))
    }

    fn secret(&mut self, use_: Use, value: &Value, place: &Place) -> Output {
        if !value.is_object() {
            bail!(place.field, "must refer to a Secret", "write {name: SECRET, key: KEY}");
        }
        let key: SecretKey = typed(value, &place.field)?;
        Ok(key.is_set().then(|| self.slot(Source::Secret(key, use_), place)))
    }

    fn either(&mut self, use_: Use, value: &Value, place: &Place) -> Output {
        let source: SecretOrConfigMap = typed(value, &place.field)?;
        let is_set = source.secret.iter().chain(&source.config_map).any(SecretKey::is_set);
        Ok(is_set.then(|| self.slot(Source::SecretOrConfigMap(source, use_), place)))
    }

    /// Returns a placeholder for the slot's value.
    fn slot(&mut self, source: Source, place: &Place) -> Value {
        self.slots.push(Slot { source, place: place.clone() });
        Value::Null
    }
}

/// Checks the keys that do not depend on the parent's `global`.
fn check_keys(shape: &Shape, entries: &Map<String, Value>, field: &Field) -> Result<()> {
    let mut exclusive = shape.exclusive.iter().filter(|key| entries.contains_key(*key));
    if let (Some(first), Some(second)) = (exclusive.next(), exclusive.next()) {
        bail!(field, format!("has both `{first}` and `{second}`"), "keep one of the two");
    }
    let is_given =
        |key: &String| shape.globals.contains_key(key) || has(key, |key| entries.contains_key(key));
    match shape.needs.iter().find(|keys| !keys.iter().any(is_given)) {
        Some(keys) => Err(missing(keys, field)),
        None => Ok(()),
    }
}

/// Newer releases take a template for a URL.
pub(super) fn url<'a>(text: &'a str, field: &Field) -> Result<&'a str> {
    if text.contains("{{") { Ok(text) } else { syntax::url(text, field) }
}

fn is_credential(key: &str, value: &Value) -> bool {
    value.as_str().is_some_and(|text| !in_setting(key, text).is_empty())
}
