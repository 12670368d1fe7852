//! TLS and headers on Alertmanager's web port.

use std::collections::BTreeMap;

use portwarden_workload::InputKind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    component::{Component, Files, Tls},
    config::{self, SecretKey, compact},
    context::Context,
};

const TLS_FIELD: &str = "/spec/webConfig/tls_server_config";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct WebConfig {
    tls_server_config: Option<ServerTls>,
    http_server_config: Option<Http>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct ServerTls {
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
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
enum ClientAuth {
    NoClientCert,
    RequestClientCert,
    RequireAnyClientCert,
    VerifyClientCertIfGiven,
    RequireAndVerifyClientCert,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Http {
    http2: Option<bool>,
    headers: BTreeMap<String, String>,
}

impl WebConfig {
    pub fn apply(&self, context: &mut Context, manager: &mut Component, files: &mut Files) {
        let config = compact(json!({
            "tls_server_config": self.tls_server_config.as_ref().map(|tls| tls.apply(context, manager)),
            "http_server_config": compact(json!(self.http_server_config)),
        }));
        if config != json!({}) {
            manager.flags.push("web.config.file", files.add("web.yaml", config::yaml(&config)));
        }
    }
}

impl ServerTls {
    fn apply(&self, context: &mut Context, manager: &mut Component) -> Value {
        let sources = [
            (&self.cert_secret_ref, &self.cert_file),
            (&self.key_secret_ref, &self.key_file),
            (&self.client_ca_secret_ref, &self.client_ca_file),
        ];
        let [cert, key, client_ca] = sources.map(|(secret, path)| {
            let secret = secret.as_ref().filter(|secret| secret.is_set());
            secret.map(|secret| manager.file(InputKind::Secret, secret)).or_else(|| path.clone())
        });
        if cert.is_none() || key.is_none() {
            context.invalid(
                TLS_FIELD,
                "the certificate or its key is missing",
                "set cert_secret_ref and key_secret_ref",
            );
        }
        manager.tls = match self.client_auth_type {
            Some(ClientAuth::RequireAnyClientCert | ClientAuth::RequireAndVerifyClientCert) => {
                Tls::Mutual
            }
            _ => Tls::On,
        };
        if manager.tls == Tls::Mutual
            && !manager.reloader.extra_args.contains_key("reload.tlsCertFile")
        {
            context.warn("no config can be reloaded until configReloaderExtraArgs has reload.tlsCertFile and reload.tlsKeyFile");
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
        }))
    }
}
