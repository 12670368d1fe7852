//! Reads an object without `metadata.managedFields`, which holds more values than the rest of it.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::{Map, Value};

pub(super) fn strip_managed_fields<'de, D: Deserializer<'de>>(json: D) -> Result<Value, D::Error> {
    Without(&["metadata", "managedFields"]).deserialize(json)
}

/// An object, less the field at this path.
struct Without(&'static [&'static str]);

impl<'de> DeserializeSeed<'de> for Without {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Value, D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Without {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut kept = Map::new();
        while let Some(key) = fields.next_key::<String>()? {
            let value = match self.0 {
                [last] if *last == key => fields.next_value::<IgnoredAny>().map(|_| None)?,
                [next, rest @ ..] if *next == key => Some(fields.next_value_seed(Self(rest))?),
                _ => Some(fields.next_value()?),
            };
            kept.extend(value.map(|value| (key, value)));
        }
        Ok(Value::Object(kept))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_field_in_the_metadata_is_left_out() {
        let data = json!({"managedFields": "a key of a ConfigMap"});
        let whole = json!({"metadata": {"managedFields": [{"a": {}}], "name": "a"}, "data": data});
        let stripped = json!({"metadata": {"name": "a"}, "data": data});
        assert_eq!(strip_managed_fields(whole).unwrap(), stripped);
    }
}
