//! TLS and authentication. What cannot be carried over is refused, as dropping it would open the cluster.

use serde_json::{Value as Json, json};

use super::importer::{Importer, is_plain_name};
use crate::{Version, listener::Listener, values::Value};

const SYSTEM_TRUST_STORE: &str = "/etc/ssl/certs/ca-certificates.crt";
/// A property with one of these in its name decides who may connect, or how.
const ACCESS_WORDS: [&str; 6] = ["sasl", "auth", "tls", "oidc", "superusers", "crl"];
/// Such a property needs a credential, or a file that the import does not mount.
const UNPORTABLE_WORDS: [&str; 4] = ["kerberos", "password", "secret", "file"];

/// Defaults to 5.7, which encrypts and authenticates where the versions differ.
fn version(importer: &Importer) -> Version {
    importer.merged.release.version.unwrap_or(Version::V5_7)
}

/// The listener's TLS settings in `redpanda.yaml`, if it has TLS.
pub(super) fn tls(importer: &mut Importer, listener: &Listener) -> Option<Json> {
    let merged = importer.merged;
    let tls = merged.tls(listener, version(importer));
    if merged.tls(listener, Version::V5_7).is_some()
        && merged.tls(listener, Version::Newest).is_none()
    {
        let outcome = if tls.is_some() {
            "has TLS, as in chart 5.7"
        } else {
            "is plaintext, as in the newest chart"
        };
        let path = &listener.value.path;
        importer.note(format!("{path} has no tls block, and {outcome}; --chart-version decides"));
    }
    let tls = tls?;
    let cert = merged.values.at("tls.certs").get(tls.cert);
    if !cert.is_mapping() || !is_plain_name(tls.cert) {
        let name = listener.value.at("tls.cert");
        importer.refuse(&name, "tls.certs has no such certificate", "define it there");
    }
    let secret = cert
        .at("secretRef.name")
        .as_str()
        .map_or_else(|| format!("{}-{}-cert", merged.full_name(), tls.cert), str::to_owned);
    importer.note(format!("needed: the Secret {secret}, with a certificate; nothing here issues it, and brokers do not start without"));
    let directory = format!("/etc/tls/certs/{}", tls.cert);
    // Optional, so that the Services exist, and their addresses are known, before the certificate is.
    importer
        .mounts
        .insert(directory.clone(), json!({"secret": {"secretName": secret, "optional": true}}));

    let store = listener.value.at("tls.trustStore");
    let trusted = if store.exists() {
        trust_store(importer, &store)
    } else if cert.get("caEnabled").is_true() {
        format!("{directory}/ca.crt")
    } else {
        SYSTEM_TRUST_STORE.to_owned()
    };
    Some(json!({
        "enabled": true,
        "cert_file": format!("{directory}/tls.crt"),
        "key_file": format!("{directory}/tls.key"),
        "require_client_auth": tls.requires_client_auth,
        "truststore_file": trusted,
    }))
}

fn trust_store(importer: &mut Importer, store: &Value) -> String {
    let kinds =
        [("configMapKeyRef", "configMap", "name"), ("secretKeyRef", "secret", "secretName")];
    let source = kinds.into_iter().find_map(|(reference, kind, name_field)| {
        let (name, key) =
            (store.get(reference).get("name").as_str()?, store.get(reference).get("key").as_str()?);
        Some(json!({kind: {name_field: name, "items": [{"key": key, "path": "ca.crt"}]}}))
    });
    let directory = format!("/etc/truststores/{}", importer.mounts.len());
    if source.is_none() {
        let why = "it names no key of a ConfigMap or Secret";
        importer.refuse(store, why, "set configMapKeyRef or secretKeyRef");
    }
    importer.mounts.extend(source.map(|source| (directory.clone(), source)));
    format!("{directory}/ca.crt")
}

pub(super) fn authentication(importer: &mut Importer, listener: &Listener) -> Json {
    let stated = listener.value.get("authenticationMethod");
    let method = importer.merged.authentication(listener, version(importer));
    let known = [
        listener.api.sasl_method(),
        Some("none"),
        listener.api.advertises().then_some("mtls_identity"),
    ];
    if stated.exists()
        && stated.as_str() != Some("none")
        && !(method.is_some() && known.contains(&method))
    {
        importer.refuse(&stated, "this API has no such method", "correct it, or remove it");
    }
    if method.is_some_and(|method| ["sasl", "http_basic"].contains(&method)) {
        importer.note(
            "needed: the accounts that clients log in with; no user or password is carried over",
        );
    }
    json!(method)
}

pub(super) fn controls_access(property: &str) -> bool {
    ACCESS_WORDS.iter().any(|word| property.contains(word))
        && !property.starts_with("cloud_storage")
}

/// The cluster properties that guard the listeners, for `.bootstrap.yaml`.
pub(super) fn cluster_properties(importer: &mut Importer) -> Json {
    let (values, mut properties) = (&importer.merged.values, json!({}));
    if importer.merged.has_sasl() {
        properties = json!({"enable_sasl": true, "kafka_enable_authorization": true});
    }
    for section in ["cluster", "tunable", "node", "extraClusterConfiguration"] {
        for (name, value) in values.get("config").get(section).entries() {
            let sets_listeners = section == "node"
                && (name.ends_with("_api") || ["admin", "rpc_server"].contains(&name.as_str()));
            let is_portable = ["cluster", "tunable"].contains(&section)
                && !UNPORTABLE_WORDS.iter().any(|word| name.contains(word))
                && !name.ends_with("_token")
                && !name.ends_with("_key");
            if controls_access(&name) && is_portable {
                properties[name] = value.to_json();
            } else if controls_access(&name) || sets_listeners {
                let why = "it decides who may connect, and cannot be carried over";
                importer.refuse(&value, why, "import without it, then add it to the ConfigMap");
            }
        }
    }
    let users =
        values.at("auth.sasl.users").items().into_iter().filter(|_| importer.merged.has_sasl());
    let mut superusers: Vec<_> =
        users.filter_map(|user| user.get("name").as_str().map(Json::from)).collect();
    superusers.extend(properties["superusers"].as_array().into_iter().flatten().cloned());
    if !superusers.is_empty() {
        properties["superusers"] = json!(superusers);
    }
    properties
}
