//! The schema of the table, by which the reader checks types and spellings and finds unknown fields.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

use super::{
    Connection, Sources,
    table::{Keys, SOURCES, Shape, key_of},
};
use crate::config::{SecretKey, Texts};

impl JsonSchema for Sources {
    fn schema_name() -> Cow<'static, str> {
        "Sources".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let connection = Connection::json_schema(generator).to_value();
        let mut lists = Map::new();
        for source in &SOURCES {
            let mut entry = mapping(source.keys, generator);
            for name in source.connection {
                entry["properties"][name] = connection["properties"][name].clone();
            }
            let list = json!({"type": "array", "items": entry});
            lists.insert(source.field.to_owned(), described(list, source.key));
        }
        json_schema!({"type": "object", "properties": lists})
    }
}

fn described(mut schema: Value, key: &str) -> Value {
    schema["description"] = json!(format!("Becomes vmagent's `{key}`."));
    schema
}

fn mapping(keys: Keys, generator: &mut SchemaGenerator) -> Value {
    let properties = keys.iter().map(|(name, shape)| {
        ((*name).to_owned(), described(schema(shape, generator), &key_of(name)))
    });
    json!({"type": "object", "properties": properties.collect::<Map<_, _>>()})
}

fn schema(shape: &Shape, generator: &mut SchemaGenerator) -> Value {
    match shape {
        Shape::Text | Shape::Choice(_) | Shape::Address | Shape::Files => json!({"type": "string"}),
        Shape::TextOrList => generator.subschema_for::<Texts>().to_value(),
        Shape::Number => json!({"type": "integer", "minimum": 0}),
        Shape::Flag | Shape::IfTrue => json!({"type": "boolean"}),
        Shape::Labels => json!({"type": "object", "additionalProperties": {"type": "string"}}),
        Shape::Secret => generator.subschema_for::<SecretKey>().to_value(),
        Shape::List(item) => json!({"type": "array", "items": schema(item, generator)}),
        Shape::Mapping(keys) => mapping(keys, generator),
    }
}
