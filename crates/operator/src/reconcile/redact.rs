//! Takes credentials out of the API server's errors, which go into statuses, Events and the log.
//!
//! An admission webhook or policy may quote any part of the object that it refuses.

use portwarden_model::{base64, credentials::redact};
use serde_json::Value;

/// Replacing a shorter value would garble the message, and so give the value away.
const SHORTEST_VALUE: usize = 4;

pub(super) fn without_credentials(mut error: kube::Error, object: &Value) -> kube::Error {
    if let kube::Error::Api(status) = &mut error {
        let (status, values) = (&mut **status, secret_values(object));
        let causes = status.details.iter_mut().flat_map(|details| &mut details.causes);
        for message in causes.map(|cause| &mut cause.message).chain([&mut status.message]) {
            let hide = |message: String, value: &String| message.replace(value, "***");
            *message = redact(values.iter().fold(std::mem::take(message), hide));
        }
    }
    error
}

/// Encoded and decoded, the longest first.
fn secret_values(object: &Value) -> Vec<String> {
    let data = object["data"].as_object().filter(|_| object["kind"] == "Secret");
    let encoded = data.into_iter().flatten().filter_map(|(_, value)| value.as_str());
    let decoded = encoded.clone().filter_map(base64::decode);
    let decoded = decoded.filter_map(|bytes| String::from_utf8(bytes).ok());
    let mut values: Vec<_> = encoded.map(str::to_owned).chain(decoded).collect();
    values.retain(|value| value.len() >= SHORTEST_VALUE);
    values.sort_by_key(|value| std::cmp::Reverse(value.len()));
    values
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_refusal_keeps_its_reason_and_loses_what_it_quotes() {
        let secret = json!({"kind": "Secret", "data": {"a": base64::encode("hunter2")}});
        let message = "denied: hunter2 (aHVudGVyMg==) and http://me:pw@a are weak";
        let status =
            json!({"code": 403, "message": message, "details": {"causes": [{"message": message}]}});
        let error = kube::Error::Api(serde_json::from_value(status).unwrap());
        let shown = format!("{:?}", without_credentials(error, &secret));
        assert_eq!(
            shown.matches("denied: *** (***) and http://***:***@a are weak").count(),
            2,
            "{shown}"
        );
    }
}
