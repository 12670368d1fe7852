//! Strings that may be unquoted, and lists that may be a single string.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::Value;

/// A string that may be written without quotes, as a number or a boolean.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(inline, extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct Text(#[schemars(with = "Value")] pub String);

/// A list of strings, or a single one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(inline, extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct Texts(#[schemars(with = "Value")] pub Vec<String>);

fn scalar<E: Error>(value: Value) -> Result<String, E> {
    match value {
        Value::String(text) => Ok(text),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(E::custom("must be a string")),
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        scalar(Value::deserialize(deserializer)?).map(Self)
    }
}

impl<'de> Deserialize<'de> for Texts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items = match Value::deserialize(deserializer)? {
            Value::Array(items) => items,
            single => vec![single],
        };
        items.into_iter().map(scalar).collect::<Result<_, _>>().map(Self)
    }
}
