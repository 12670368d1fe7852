//! From JSON values to types, by way of text.
//!
//! Each deserializer gets its own copy of the code for a pod's hundred types. kube needs the one for text anyway, so
//! any other, such as `serde_json::from_value` or one that tracks the path, only adds to the build.

use jsonptr::Token;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Why a value is not of the type asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Undecodable {
    /// Where in the value, as a JSON pointer.
    pub field: String,
    /// What is wrong there.
    pub message: String,
}

/// Like `serde_json::from_value`, but says where the fault is.
pub fn decode<T: DeserializeOwned>(json: &Value) -> Result<T, Undecodable> {
    // Indented, the text has each value on a line of its own.
    let indented = |_| serde_json::from_str(&format!("{json:#}"));
    serde_json::from_str(&json.to_string()).or_else(indented).map_err(|error| locate(json, &error))
}

fn locate(json: &Value, error: &serde_json::Error) -> Undecodable {
    let field = lines(json, "").into_iter().nth(error.line().saturating_sub(1)).unwrap_or_default();
    let position = format!(" at line {} column {}", error.line(), error.column());
    Undecodable { field, message: error.to_string().trim_end_matches(&position).to_owned() }
}

/// The place of the value that each line of the indented text opens, holds or closes.
fn lines(json: &Value, place: &str) -> Vec<String> {
    let below = |(step, child): (Token, _)| lines(child, &format!("{place}/{}", step.encoded()));
    let inner: Vec<_> = match json {
        Value::Object(entries) => {
            entries.keys().map(Token::from).zip(entries.values()).flat_map(below).collect()
        }
        Value::Array(items) => (0_usize..).map(Token::from).zip(items).flat_map(below).collect(),
        _ => Vec::new(),
    };
    let closing = (!inner.is_empty()).then(|| place.to_owned());
    [place.to_owned()].into_iter().chain(inner).chain(closing).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::WorkloadSpec;

    #[test]
    fn an_error_names_its_field() {
        const TOO_LARGE: &str = "invalid value: integer `4294967296`, expected i32";
        let large = 1_i64 << 32;
        let pod =
            |container| json!({"spec": {"containers": [{"args": [], "name": "a\nb"}, container]}});
        for (json, field, message) in [
            (json!({}), "", "missing field `template`"),
            (json!({"replicas": large, "template": {}}), "/replicas", TOO_LARGE),
            (json!({"listeners": [{"name": "a"}, {}]}), "/listeners/1", "missing field `name`"),
            (
                json!({"config": {"secret": "a"}, "template": {}}),
                "/config",
                "missing field `mountPath`",
            ),
            (
                json!({"template": pod(json!({"ports": [{"containerPort": large}]}))}),
                "/template/spec/containers/1/ports/0/containerPort",
                TOO_LARGE,
            ),
            (
                json!({"template": {"metadata": {"labels": {"a/b": [1]}}}}),
                "/template/metadata/labels/a~1b",
                "invalid type: sequence, expected a string",
            ),
        ] {
            let fault = decode::<WorkloadSpec>(&json).unwrap_err();
            assert_eq!((fault.field.as_str(), fault.message.as_str()), (field, message));
        }
    }
}
