//! Authentication and TLS for a scrape.

use rustls::{
    Error, InconsistentKeys, RootCertStore,
    crypto::ring::sign::any_supported_type,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Authorization, BasicAuth, OAuth2, SecretKey, TlsConfig,
    field::{Field, Result, bail, given},
    mapping::compact,
    scope::Scope,
    syntax,
};

/// How a scrape authenticates.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Client {
    /// TLS towards the target.
    pub tls_config: Option<Box<TlsConfig>>,
    /// A file in the agent's container that holds a bearer token.
    pub bearer_token_file: Option<String>,
    /// The Secret key that holds a bearer token.
    pub bearer_token_secret: Option<SecretKey>,
    /// A user name and password.
    pub basic_auth: Option<Box<BasicAuth>>,
    /// An `Authorization` header of any scheme.
    pub authorization: Option<Box<Authorization>>,
    /// A token from an OAuth 2 server.
    pub oauth2: Option<Box<OAuth2>>,
}

/// How a scrape authenticates to its proxy.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct ProxyClient {
    /// TLS towards the proxy.
    tls_config: Option<Box<TlsConfig>>,
    /// A file in the agent's container that holds a bearer token.
    bearer_token_file: Option<String>,
    /// The Secret key that holds a bearer token.
    bearer_token: Option<SecretKey>,
    /// A user name and password.
    basic_auth: Option<Box<BasicAuth>>,
    /// An `Authorization` header of any scheme.
    authorization: Option<Box<Authorization>>,
    /// A token from an OAuth 2 server.
    oauth2: Option<Box<OAuth2>>,
}

impl ProxyClient {
    pub fn build(&self, scope: &mut Scope, field: &Field) -> Result<Value> {
        let client = Client {
            tls_config: self.tls_config.clone(),
            bearer_token_file: self.bearer_token_file.clone(),
            bearer_token_secret: self.bearer_token.clone(),
            basic_auth: self.basic_auth.clone(),
            authorization: self.authorization.clone(),
            oauth2: self.oauth2.clone(),
        };
        let names = ["bearer_token", "bearer_token_file", "basic_auth", "tls_config"];
        let keys = client.keys(names, scope, field)?;
        let keys = keys.as_object().into_iter().flatten();
        Ok(keys.map(|(key, value)| (format!("proxy_{key}"), value.clone())).collect())
    }
}

impl Client {
    pub fn build(&self, scope: &mut Scope, field: &Field) -> Result<Value> {
        self.keys(["bearerTokenSecret", "bearerTokenFile", "basicAuth", "tlsConfig"], scope, field)
    }

    /// `names` are those of the fields that a [`ProxyClient`] spells differently.
    fn keys(&self, names: [&str; 4], scope: &mut Scope, field: &Field) -> Result<Value> {
        let [token_secret, token_file, basic, tls_config] = names.map(|name| field.at(name));
        let token = scope.secret(self.bearer_token_secret.as_ref(), &token_secret)?;
        let mut keys = compact(json!({
            "bearer_token_file": scope.token_path(token, given(&self.bearer_token_file), &token_file)?,
            "basic_auth": self.basic_auth.as_ref().map(|auth| basic_auth(auth, scope, &basic)).transpose()?,
            "authorization": self.authorization.as_ref().map(|auth| authorization(auth, scope, &field.at("authorization"))).transpose()?,
            "oauth2": self.oauth2.as_ref().map(|auth| oauth2(auth, scope, &field.at("oauth2"))).transpose()?,
        }));
        if keys.as_object().is_some_and(|ways| ways.len() > 1) {
            let help = "keep one of the bearer token, `basicAuth`, `authorization` and `oauth2`";
            bail!(field, "authenticates in more than one way", help);
        }
        keys["tls_config"] = tls(self.tls_config.as_deref(), scope, &tls_config)?;
        Ok(keys)
    }
}

fn basic_auth(auth: &BasicAuth, scope: &mut Scope, field: &Field) -> Result<Value> {
    let username =
        scope.secret(auth.username.as_ref(), &field.at("username"))?.map(|name| name.text.trim());
    let password = scope.secret(auth.password.as_ref(), &field.at("password"))?;
    let password = scope.path(password, given(&auth.password_file), &field.at("password_file"))?;
    let username = username.filter(|name| !name.is_empty());
    if username.is_none() && password.is_some() {
        bail!(field.at("username"), "is missing or empty", "refer to a Secret key that holds it");
    }
    Ok(compact(json!({"username": username, "password_file": password})))
}

fn authorization(auth: &Authorization, scope: &mut Scope, field: &Field) -> Result<Value> {
    let credentials = scope.secret(auth.credentials.as_ref(), &field.at("credentials"))?;
    let path = scope.token_path(
        credentials,
        given(&auth.credentials_file),
        &field.at("credentialsFile"),
    )?;
    if given(&auth.r#type).is_some_and(|scheme| !scheme.bytes().all(|byte| byte.is_ascii_graphic()))
    {
        bail!(field.at("type"), "is not one word", "write a scheme such as Bearer");
    }
    Ok(path
        .map(|path| compact(json!({"type": given(&auth.r#type), "credentials_file": path})))
        .into())
}

fn oauth2(auth: &OAuth2, scope: &mut Scope, field: &Field) -> Result<Value> {
    let missing =
        |name| field.at(name).fault("is missing or empty", "refer to the key that holds it");
    let id = scope.secret_or_config_map(auth.client_id.as_ref(), &field.at("client_id"))?;
    let secret = scope.secret(auth.client_secret.as_ref(), &field.at("client_secret"))?;
    let secret =
        scope.path(secret, given(&auth.client_secret_file), &field.at("client_secret_file"))?;
    Ok(compact(json!({
        "client_id": id.map(|id| id.text.trim()).filter(|id| !id.is_empty()).ok_or_else(|| missing("client_id"))?,
        "client_secret_file": secret.ok_or_else(|| missing("client_secret"))?,
        "token_url": syntax::url(&auth.token_url, &field.at("token_url"))?,
        "scopes": auth.scopes,
        "endpoint_params": auth.endpoint_params,
        "proxy_url": syntax::proxy_url(given(&auth.proxy_url), &field.at("proxy_url"))?,
        "tls_config": tls(auth.tls_config.as_ref(), scope, &field.at("tls_config"))?,
    })))
}

pub(super) fn tls(config: Option<&TlsConfig>, scope: &mut Scope, field: &Field) -> Result<Value> {
    let Some(config) = config else { return Ok(Value::Null) };
    let ca = scope.secret_or_config_map(config.ca.as_ref(), &field.at("ca"))?;
    let cert = scope.secret_or_config_map(config.cert.as_ref(), &field.at("cert"))?;
    let key = scope.secret(config.key_secret.as_ref(), &field.at("keySecret"))?;
    if !scope.incomplete {
        let [ca, cert, key] =
            [&ca, &cert, &key].map(|value| value.as_ref().map(|value| value.text));
        ca.map(|pem| certificates(pem, &field.at("ca"))).transpose()?;
        let chain = cert.map(|pem| certificates(pem, &field.at("cert"))).transpose()?;
        key.map(|pem| check_key(pem, chain, &field.at("keySecret"))).transpose()?;
    }
    let cert = scope.path(cert, given(&config.cert_file), &field.at("certFile"))?;
    let key = scope.path(key, given(&config.key_file), &field.at("keyFile"))?;
    if cert.is_some() != key.is_some() {
        bail!(field, "has only one of a client certificate and its key", "give both or neither");
    }
    Ok(compact(json!({
        "ca_file": scope.local_path(ca, given(&config.ca_file), &field.at("caFile"))?,
        "cert_file": cert,
        "key_file": key,
        "server_name": given(&config.server_name),
        "insecure_skip_verify": config.insecure_skip_verify.then_some(true),
    })))
}

fn certificates(pem: &str, field: &Field) -> Result<Vec<CertificateDer<'static>>> {
    let chain: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().collect();
    if chain.iter().any(|certificate| RootCertStore::empty().add(certificate.clone()).is_ok()) {
        return Ok(chain);
    }
    Err(field.fault("holds no certificate", "store it as PEM"))
}

/// Go knows more algorithms than rustls, so a key that cannot be compared passes.
fn check_key(pem: &str, chain: Option<Vec<CertificateDer<'static>>>, field: &Field) -> Result<()> {
    let key = PrivateKeyDer::from_pem_slice(pem.as_bytes())
        .map_err(|_| field.fault("holds no private key", "store it as unencrypted PEM"))?;
    let pair = chain.zip(any_supported_type(&key).ok());
    match pair.map(|(chain, key)| CertifiedKey::new(chain, key).keys_match()) {
        Some(Err(Error::InconsistentKeys(InconsistentKeys::KeyMismatch))) => {
            Err(field.fault("is not the key of the certificate", "refer to a matching pair"))
        }
        _ => Ok(()),
    }
}
