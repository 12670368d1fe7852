//! Reads a resource against its schema, so that no field is dropped silently.

use std::{
    any::TypeId,
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
};

use jsonptr::Token;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Fault, Workload, WorkloadSpec, decode, items_of};

impl Workload {
    /// Reads a `Workload`, refusing a field of its spec that has the wrong type or does not exist.
    pub fn from_json(json: &Value) -> Result<Self, Vec<Fault>> {
        let reader = Reader {
            unknown: |_| Some("there is no such field"),
            same_name: |_, _| false,
            help: "see `kubectl explain workload.spec --recursive`",
        };
        let mut json = json.clone();
        if let Some(spec) = json.get_mut("spec") {
            reader.normalize(&schema_of::<WorkloadSpec>(), spec)?;
        }
        decode(&json).map_err(|error| vec![reader.fault(&error.field, error.message)])
    }
}

/// Reads resources, checking their `spec` against the schema of their type. A null counts as left out.
///
/// Serde alone cannot tell an unknown field beside a flattened one, and its errors quote the value.
#[derive(Clone, Copy, Debug)]
pub struct Reader {
    /// What is wrong with a field that the schema lacks, given its value. `None` lets it pass.
    pub unknown: fn(&Value) -> Option<&'static str>,
    /// Whether a name that the schema lacks is another spelling of one that it has.
    pub same_name: fn(&str, &str) -> bool,
    /// The help of every fault.
    pub help: &'static str,
}

impl Reader {
    /// Reads an object's `spec`, or names every field at fault. An absent one is empty.
    pub fn read_spec<T>(&self, spec: Option<&Value>) -> Result<T, Vec<Fault>>
    where
        T: DeserializeOwned + JsonSchema + 'static,
    {
        let mut spec = spec.cloned().unwrap_or_else(|| Map::new().into());
        self.normalize(&schema_of::<T>(), &mut spec)?;
        decode(&spec)
            .map_err(|error| vec![self.fault(&format!("/spec{}", error.field), error.message)])
    }

    /// Checks `spec` against its schema, drops its nulls, and spells its names as the schema does.
    fn normalize(&self, schema: &Schema, spec: &mut Value) -> Result<(), Vec<Fault>> {
        let mut walk = Walk { reader: self, root: schema.as_value(), faults: Vec::new() };
        walk.value(schema.as_value(), spec, "/spec");
        if walk.faults.is_empty() { Ok(()) } else { Err(walk.faults) }
    }

    fn fault(&self, field: &str, message: impl Into<String>) -> Fault {
        Fault::invalid(field, message, self.help)
    }
}

/// Deriving a schema that embeds a pod template costs far more than reading an object.
fn schema_of<T: JsonSchema + 'static>() -> Arc<Schema> {
    static SCHEMAS: Mutex<BTreeMap<TypeId, Arc<Schema>>> = Mutex::new(BTreeMap::new());
    let mut schemas = SCHEMAS.lock().unwrap_or_else(PoisonError::into_inner);
    schemas.entry(TypeId::of::<T>()).or_insert_with(|| Arc::new(schemars::schema_for!(T))).clone()
}

struct Walk<'a> {
    reader: &'a Reader,
    root: &'a Value,
    faults: Vec<Fault>,
}

impl<'a> Walk<'a> {
    fn value(&mut self, schema: &'a Value, value: &mut Value, field: &str) {
        let schema = self.resolve(schema);
        if let Some(expected) = mismatch(schema, value) {
            self.faults.push(self.reader.fault(field, format!("must be {expected}")));
            return;
        }
        match value {
            Value::Object(entries) => self.object(schema, entries, field),
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.value(&schema["items"], item, &format!("{field}/{index}"));
                }
            }
            _ => {}
        }
    }

    fn object(&mut self, schema: &'a Value, entries: &mut Map<String, Value>, field: &str) {
        let (properties, others) =
            (schema["properties"].as_object(), &schema["additionalProperties"]);
        if properties.is_none() && !others.is_object() {
            return;
        }
        for (written, mut value) in std::mem::take(entries) {
            if value.is_null() {
                continue;
            }
            let field = format!("{field}/{}", Token::from(&written).encoded());
            let property = properties.and_then(|properties| {
                let respelt =
                    || properties.iter().find(|(name, _)| (self.reader.same_name)(name, &written));
                properties.get_key_value(&written).or_else(respelt)
            });
            let Some((name, schema)) =
                property.or((!others.is_null()).then_some((&written, others)))
            else {
                let message = (self.reader.unknown)(&value);
                self.faults.extend(message.map(|message| self.reader.fault(&field, message)));
                continue;
            };
            self.value(schema, &mut value, &field);
            if entries.get(name).is_some_and(|earlier| *earlier != value) {
                let message = "is given in two spellings, with different values";
                self.faults.push(self.reader.fault(&field, message));
            }
            entries.insert(name.clone(), value);
        }
    }

    /// Looks through references and through the wrapping of an `Option`.
    fn resolve(&self, schema: &'a Value) -> &'a Value {
        let target =
            schema["$ref"].as_str().and_then(|to| self.root.pointer(to.strip_prefix('#')?));
        let wrapped = match items_of(&schema["anyOf"]).as_slice() {
            [some, none] if none["type"] == "null" => Some(some),
            _ => None,
        };
        target.or(wrapped).map_or(schema, |inner| self.resolve(inner))
    }
}

/// What the schema wants, if `value` is something else.
fn mismatch(schema: &Value, value: &Value) -> Option<String> {
    let kind = schema["type"].as_str().or_else(|| schema["type"][0].as_str());
    let (fits, expected) = match kind.unwrap_or_default() {
        "object" => (value.is_object(), "a mapping"),
        "array" => (value.is_array(), "a list"),
        "string" => (value.is_string(), "a string"),
        "boolean" => (value.is_boolean(), "true or false"),
        "number" => (value.is_number(), "a number"),
        "integer" if schema["minimum"] == 0 => (value.is_u64(), "a whole number, 0 or more"),
        "integer" => (value.is_i64(), "a whole number"),
        _ => (true, ""),
    };
    if !fits {
        return Some(expected.to_owned());
    }
    let variants = items_of(&schema["oneOf"]).chain([schema]);
    let names = variants.flat_map(|variant| items_of(&variant["enum"]).chain(variant.get("const")));
    let names: Vec<_> = names.filter_map(Value::as_str).collect();
    let is_other = value.as_str().is_some_and(|name| !names.is_empty() && !names.contains(&name));
    is_other.then(|| format!("one of {}", names.join(", ")))
}
