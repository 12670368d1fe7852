//! The two sides of TLS, as Alertmanager's web port, gossip and tracing take them.

use portwarden_workload::InputKind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    component::Component,
    config::{SecretKey, compact},
    context::Context,
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct ServerTls {
    cert_secret_ref: Option<SecretKey>,
    cert_file: Option<String>,
    key_secret_ref: Option<SecretKey>,
    key_file: Option<String>,
    client_ca_secret_ref: Option<SecretKey>,
    client_ca_file: Option<String>,
    client_auth_type: Option<ClientAuth>,
    min_version: Option<String>,
    max_version: Option<String>,
    cipher_suites: Vec<String>,
    curve_preferences: Vec<String>,
    prefer_server_cipher_suites: Option<bool>,
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
enum ClientAuth {
    NoClientCert,
    RequestClientCert,
    RequireAnyClientCert,
    VerifyClientCertIfGiven,
    RequireAndVerifyClientCert,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct ClientTls {
    cert_secret_ref: Option<SecretKey>,
    cert_file: Option<String>,
    key_secret_ref: Option<SecretKey>,
    key_file: Option<String>,
    ca_secret_ref: Option<SecretKey>,
    ca_file: Option<String>,
    server_name: Option<String>,
    insecure_skip_verify: bool,
}

impl ServerTls {
    pub fn is_mutual(&self) -> bool {
        matches!(
            self.client_auth_type,
            Some(ClientAuth::RequireAnyClientCert | ClientAuth::RequireAndVerifyClientCert)
        )
    }

    pub fn config(&self, context: &mut Context, manager: &mut Component, field: &str) -> Value {
        let sources = [
            (&self.cert_secret_ref, &self.cert_file),
            (&self.key_secret_ref, &self.key_file),
            (&self.client_ca_secret_ref, &self.client_ca_file),
        ];
        let [cert, key, client_ca] = paths(manager, sources);
        if cert.is_none() || key.is_none() {
            refuse_half_a_pair(context, field);
        }
        compact(json!({
            "cert_file": cert,
            "key_file": key,
            "client_ca_file": client_ca,
            "client_auth_type": self.client_auth_type,
            "min_version": self.min_version,
            "max_version": self.max_version,
            "cipher_suites": self.cipher_suites,
            "curve_preferences": self.curve_preferences,
            "prefer_server_cipher_suites": self.prefer_server_cipher_suites,
        }))
    }
}

impl ClientTls {
    pub fn config(&self, context: &mut Context, manager: &mut Component, field: &str) -> Value {
        let sources = [
            (&self.cert_secret_ref, &self.cert_file),
            (&self.key_secret_ref, &self.key_file),
            (&self.ca_secret_ref, &self.ca_file),
        ];
        let [cert, key, ca] = paths(manager, sources);
        if cert.is_some() != key.is_some() {
            refuse_half_a_pair(context, field);
        }
        compact(json!({
            "cert_file": cert,
            "key_file": key,
            "ca_file": ca,
            "server_name": self.server_name,
            "insecure_skip_verify": self.insecure_skip_verify.then_some(true),
        }))
    }
}

/// For each, the path at which the Secret's key is mounted, or else the path that is given.
fn paths(
    manager: &mut Component,
    sources: [(&Option<SecretKey>, &Option<String>); 3],
) -> [Option<String>; 3] {
    sources.map(|(secret, path)| {
        let secret = secret.as_ref().filter(|secret| secret.is_set());
        secret.map(|secret| manager.file(InputKind::Secret, secret)).or_else(|| path.clone())
    })
}

fn refuse_half_a_pair(context: &mut Context, field: &str) {
    let help = "set cert_secret_ref and key_secret_ref";
    context.invalid(field, "the certificate or its key is missing", help);
}
