//! From JSON values to types, with the path of the field that is wrong.

use jsonptr::{PointerBuf, Token};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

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
    serde_path_to_error::deserialize(json).map_err(|error| Undecodable {
        field: PointerBuf::from_tokens(error.path().iter().map_while(token)).to_string(),
        message: error.inner().to_string(),
    })
}

fn token(segment: &Segment) -> Option<Token<'_>> {
    match segment {
        Segment::Seq { index } => Some(Token::from(*index)),
        Segment::Map { key } | Segment::Enum { variant: key } => Some(Token::from(key.as_str())),
        Segment::Unknown => None,
    }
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
