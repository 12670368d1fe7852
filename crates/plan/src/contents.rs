//! ConfigMaps and Secrets as a pod sees them.

use portwarden_manifest::Object;
use portwarden_model::base64;
use portwarden_workload::Contents;

/// The decoded data of a ConfigMap or Secret.
pub fn contents(object: &Object) -> Contents {
    let root = object.root();
    let (encoded, plain) =
        if object.kind() == "Secret" { ("data", "stringData") } else { ("binaryData", "data") };
    let entries = |field| {
        let entries = root.get(field).entries();
        entries.map(|(key, value)| (key.to_owned(), value.as_text().unwrap_or_default()))
    };
    // What is not base64, such as an encrypted value, still counts when it changes.
    let decoded = entries(encoded).map(|(key, text)| {
        (key, base64::decode(&text).unwrap_or_else(|| text.as_bytes().to_vec()))
    });
    let plain = entries(plain).map(|(key, text)| (key, text.as_bytes().to_vec()));
    Contents {
        uid: root.get("metadata").get("uid").as_str().map(str::to_owned),
        data: decoded.chain(plain).collect(),
    }
}
