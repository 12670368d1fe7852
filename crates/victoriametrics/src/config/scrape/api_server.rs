//! The API server that an agent discovers in, if it is not its own.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::config::{
    Authorization, BasicAuth, TlsConfig,
    client::Client,
    field::{Field, Result, bail, given},
    mapping::join,
    scope::Scope,
};

/// An API server, and how to log in to it.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ApiServer {
    /// Its address or URL.
    host: String,
    /// A bearer token, unless `bearerTokenFile` is set.
    bearer_token: Option<String>,
    /// A file in the agent's container that holds a bearer token.
    bearer_token_file: Option<String>,
    /// A user name and password.
    basic_auth: Option<Box<BasicAuth>>,
    /// An `Authorization` header of any scheme.
    authorization: Option<Box<Authorization>>,
    /// TLS towards it.
    tls_config: Option<Box<TlsConfig>>,
}

impl ApiServer {
    /// The keys of an entry of `kubernetes_sd_configs`.
    pub fn build(&self, scope: &mut Scope, field: &Field) -> Result<Value> {
        let client = Client {
            bearer_token_file: self.bearer_token_file.clone(),
            basic_auth: self.basic_auth.clone(),
            authorization: self.authorization.clone(),
            tls_config: self.tls_config.clone(),
            ..Client::default()
        };
        let keys = client.build(scope, field)?;
        let token = given(&self.bearer_token).filter(|_| given(&self.bearer_token_file).is_none());
        if token.is_some() && keys.get("basic_auth").or(keys.get("authorization")).is_some() {
            let help = "keep one of the bearer token, `basicAuth` and `authorization`";
            bail!(field, "authenticates in more than one way", help);
        }
        let host = Some(&self.host).filter(|host| !host.is_empty());
        Ok(join([keys, json!({"api_server": host, "bearer_token": token})]))
    }
}
