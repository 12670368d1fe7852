//! The flags with which a program authenticates to another. Passwords, tokens and keys travel as files.

use std::collections::BTreeMap;

use portwarden_workload::InputKind;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Component, Row, if_true};
use crate::config::{BasicAuth, SecretKey, SecretOrConfigMap, TlsConfig};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Client {
    basic_auth: BasicAuth,
    bearer_token_secret: Option<SecretKey>,
    bearer_token_file: Option<String>,
    tls_config: TlsConfig,
    oauth2: OAuth2,
    /// Each is `Name: value`.
    headers: Vec<String>,
}

/// The OAuth 2 settings that flags support.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct OAuth2 {
    client_id: Option<SecretOrConfigMap>,
    client_secret: Option<SecretKey>,
    client_secret_file: Option<String>,
    token_url: String,
    scopes: Vec<String>,
    endpoint_params: BTreeMap<String, String>,
}

/// The same as a VLAgent spells it.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LogClient {
    basic_auth: BasicAuth,
    bearer_token_secret: Option<SecretKey>,
    bearer_token_path: Option<String>,
    tls_config: LogTls,
    oauth2: LogOAuth2,
    headers: Vec<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct LogTls {
    ca_secret_key_ref: Option<SecretKey>,
    ca_file: Option<String>,
    cert_secret_key_ref: Option<SecretKey>,
    cert_file: Option<String>,
    key_secret_key_ref: Option<SecretKey>,
    key_file: Option<String>,
    server_name: Option<String>,
    insecure_skip_verify: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct LogOAuth2 {
    #[serde(rename = "clientIDSecret")]
    client_id_secret: Option<SecretKey>,
    client_secret: Option<SecretKey>,
    client_secret_file: Option<String>,
    #[serde(rename = "tokenURL")]
    token_url: String,
    scopes: Vec<String>,
    endpoint_params: BTreeMap<String, String>,
}

impl From<LogClient> for Client {
    fn from(client: LogClient) -> Self {
        let LogClient { tls_config: tls, oauth2, .. } = client;
        let in_secret = |secret| Some(SecretOrConfigMap { secret, config_map: None });
        Self {
            basic_auth: client.basic_auth,
            bearer_token_secret: client.bearer_token_secret,
            bearer_token_file: client.bearer_token_path,
            tls_config: TlsConfig {
                ca: in_secret(tls.ca_secret_key_ref),
                ca_file: tls.ca_file,
                cert: in_secret(tls.cert_secret_key_ref),
                cert_file: tls.cert_file,
                key_secret: tls.key_secret_key_ref,
                key_file: tls.key_file,
                server_name: tls.server_name,
                insecure_skip_verify: tls.insecure_skip_verify,
            },
            oauth2: OAuth2 {
                client_id: in_secret(oauth2.client_id_secret),
                client_secret: oauth2.client_secret,
                client_secret_file: oauth2.client_secret_file,
                token_url: oauth2.token_url,
                scopes: oauth2.scopes,
                endpoint_params: oauth2.endpoint_params,
            },
            headers: client.headers,
        }
    }
}

const INSECURE: &str = "tlsInsecureSkipVerify";

impl Component {
    /// Adds the flags under `prefix` for several servers, lined up with their URLs.
    pub fn add_clients<'a>(&mut self, prefix: &str, clients: impl IntoIterator<Item = &'a Client>) {
        let rows: Vec<_> = clients.into_iter().map(|client| self.client_flags(client)).collect();
        self.flags.list_rows(prefix, &rows, &[(INSECURE, "false")]);
    }

    pub fn client_flags(&mut self, client: &Client) -> Row {
        let Client { basic_auth: basic, tls_config: tls, oauth2, .. } = client;
        let secret = |key: &Option<SecretKey>| {
            key.clone().filter(SecretKey::is_set).map(|key| (InputKind::Secret, key))
        };
        let either = |value: &Option<SecretOrConfigMap>| {
            let value = value.as_ref()?;
            secret(&value.secret)
                .or_else(|| Some((InputKind::ConfigMap, secret(&value.config_map)?.1)))
        };
        let [username, client_id] = [secret(&basic.username), either(&oauth2.client_id)]
            .map(|key| key.map(|(kind, key)| self.variable(kind, &key)).unwrap_or_default());
        let parameters = Some(&oauth2.endpoint_params).filter(|all| !all.is_empty());
        let (token, headers) = self.split_bearer_token(client);
        let mut file = |key: Option<(InputKind, SecretKey)>, path: &Option<String>| {
            key.map(|(kind, key)| self.file(kind, &key))
                .or_else(|| path.clone())
                .unwrap_or_default()
        };
        vec![
            ("basicAuth.username", username),
            ("basicAuth.passwordFile", file(secret(&basic.password), &basic.password_file)),
            (
                "bearerTokenFile",
                file(secret(&client.bearer_token_secret), &client.bearer_token_file),
            ),
            ("tlsCAFile", file(either(&tls.ca), &tls.ca_file)),
            ("tlsCertFile", file(either(&tls.cert), &tls.cert_file)),
            ("tlsKeyFile", file(secret(&tls.key_secret), &tls.key_file)),
            ("tlsServerName", tls.server_name.clone().unwrap_or_default()),
            (INSECURE, if_true(tls.insecure_skip_verify)),
            ("oauth2.clientID", client_id),
            (
                "oauth2.clientSecretFile",
                file(secret(&oauth2.client_secret), &oauth2.client_secret_file),
            ),
            ("oauth2.tokenUrl", oauth2.token_url.clone()),
            ("oauth2.scopes", oauth2.scopes.join(";")),
            (
                "oauth2.endpointParams",
                parameters.map(|all| json!(all).to_string()).unwrap_or_default(),
            ),
            ("bearerToken", token.to_owned()),
            ("headers", headers.join("^^")),
        ]
    }

    /// Every version masks the flag for a token, but not that for headers. The programs refuse a token beside
    /// another way to authenticate, so it then stays a header.
    fn split_bearer_token<'a>(&self, client: &'a Client) -> (&'a str, Vec<&'a str>) {
        let mut headers: Vec<_> = client.headers.iter().map(String::as_str).collect();
        let variables = self.common.extra_envs.iter().map(|variable| &variable.name);
        let is_overridden = self.common.extra_args.keys().chain(variables).any(|name| {
            ["basicAuth", "bearerToken", "oauth2", "headers"].iter().any(|word| name.contains(word))
        });
        let has_other_way = client.basic_auth != BasicAuth::default()
            || client.bearer_token_secret.is_some()
            || client.bearer_token_file.is_some()
            || !client.oauth2.token_url.is_empty();
        let found = headers.iter().enumerate().find_map(|(index, header)| {
            let (name, value) = header.split_once(':')?;
            let token = value.trim().strip_prefix("Bearer ")?;
            name.eq_ignore_ascii_case("authorization").then_some((index, token.trim()))
        });
        let Some((index, token)) = found.filter(|_| !is_overridden && !has_other_way) else {
            return ("", headers);
        };
        headers.remove(index);
        (token, headers)
    }
}
