//! How the kinds refer to credentials and certificates.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

/// One key of a Secret or ConfigMap in the object's own namespace.
#[derive(Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SecretKey {
    /// The name of the Secret or ConfigMap.
    pub name: String,
    /// The key.
    pub key: String,
    /// Goes on without the value if there is none.
    pub optional: bool,
}

impl SecretKey {
    /// Whether it names anything. Go clients write `{key: ""}` for one that is left out.
    pub fn is_set(&self) -> bool {
        !self.name.is_empty() || !self.key.is_empty()
    }
}

/// A value from a Secret or from a ConfigMap.
#[derive(Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SecretOrConfigMap {
    /// The key of a Secret.
    pub secret: Option<SecretKey>,
    /// The key of a ConfigMap.
    pub config_map: Option<SecretKey>,
}

/// HTTP basic authentication.
#[derive(Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BasicAuth {
    /// The Secret key that holds the user name.
    pub username: Option<SecretKey>,
    /// The Secret key that holds the password.
    pub password: Option<SecretKey>,
    /// A file in the program's container that holds the password.
    pub password_file: Option<String>,
}

/// An `Authorization` header.
#[derive(Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Authorization {
    /// The scheme. Defaults to `Bearer`.
    pub r#type: Option<String>,
    /// The Secret key that holds the credentials.
    pub credentials: Option<SecretKey>,
    /// A file in the program's container that holds the credentials.
    pub credentials_file: Option<String>,
}

/// The client's side of TLS.
#[derive(Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TlsConfig {
    /// The certificates that the server's must chain to, as PEM.
    pub ca: Option<SecretOrConfigMap>,
    /// A file in the program's container that holds those certificates.
    pub ca_file: Option<String>,
    /// The client's certificate, as PEM.
    pub cert: Option<SecretOrConfigMap>,
    /// A file in the program's container that holds the client's certificate.
    pub cert_file: Option<String>,
    /// The Secret key that holds the client's private key, as PEM.
    pub key_secret: Option<SecretKey>,
    /// A file in the program's container that holds the client's private key.
    pub key_file: Option<String>,
    /// The name that the server's certificate must have.
    pub server_name: Option<String>,
    /// Accepts any certificate from the server.
    pub insecure_skip_verify: bool,
}

/// The client credentials flow of OAuth 2.
#[derive(Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OAuth2 {
    /// The client's ID.
    pub client_id: Option<SecretOrConfigMap>,
    /// The Secret key that holds the client's secret.
    pub client_secret: Option<SecretKey>,
    /// A file in the program's container that holds the client's secret.
    pub client_secret_file: Option<String>,
    /// Where tokens come from.
    pub token_url: String,
    /// The scopes to ask for.
    pub scopes: Vec<String>,
    /// Further parameters of the token request.
    pub endpoint_params: BTreeMap<String, String>,
    /// A proxy for the token request.
    pub proxy_url: Option<String>,
    /// TLS for the token request.
    pub tls_config: Option<TlsConfig>,
}
