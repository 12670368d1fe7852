//! Fills in what a scrape's authentication leaves out from that of its class.

use crate::config::{
    Authorization, BasicAuth, OAuth2, SecretKey, SecretOrConfigMap, TlsConfig, client::Client,
    field::given,
};

/// vmagent takes one way of logging in, so an object that has chosen its way inherits no other.
pub(super) fn client(own: &Client, class: &Client) -> Client {
    let has_token = is_set(&own.bearer_token_secret, &own.bearer_token_file);
    let basic = own.basic_auth.as_deref().filter(|auth| {
        is_set(&auth.username, &None) || is_set(&auth.password, &auth.password_file)
    });
    let header = own.authorization.as_deref().filter(|auth| {
        given(&auth.r#type).is_some() || is_set(&auth.credentials, &auth.credentials_file)
    });
    let tls_config = merge(own.tls_config.as_deref(), class.tls_config.as_deref(), tls);
    let tls_config = tls_config.map(Box::new).or_else(|| class.tls_config.clone());
    if !has_token && basic.is_none() && header.is_none() && own.oauth2.is_none() {
        return Client { tls_config, ..class.clone() };
    }
    Client {
        tls_config,
        bearer_token_file: own.bearer_token_file.clone(),
        bearer_token_secret: own.bearer_token_secret.clone(),
        basic_auth: merge(basic, class.basic_auth.as_deref(), basic_auth).map(Box::new),
        authorization: merge(header, class.authorization.as_deref(), authorization).map(Box::new),
        oauth2: merge(own.oauth2.as_deref(), class.oauth2.as_deref(), oauth2).map(Box::new),
    }
}

/// The files that a client names, each with its place.
pub(super) fn files(client: &Client) -> Vec<(String, &str)> {
    let (basic, header) = (client.basic_auth.as_deref(), client.authorization.as_deref());
    let oauth2 = client.oauth2.as_deref();
    let mut files = vec![
        ("bearerTokenFile".to_owned(), Some(&client.bearer_token_file)),
        ("basicAuth/password_file".to_owned(), basic.map(|auth| &auth.password_file)),
        ("authorization/credentialsFile".to_owned(), header.map(|auth| &auth.credentials_file)),
        ("oauth2/client_secret_file".to_owned(), oauth2.map(|auth| &auth.client_secret_file)),
    ];
    for (place, tls) in [
        ("tlsConfig", client.tls_config.as_deref()),
        ("oauth2/tls_config", oauth2.and_then(|auth| auth.tls_config.as_ref())),
    ] {
        files.extend([
            (format!("{place}/caFile"), tls.map(|tls| &tls.ca_file)),
            (format!("{place}/certFile"), tls.map(|tls| &tls.cert_file)),
            (format!("{place}/keyFile"), tls.map(|tls| &tls.key_file)),
        ]);
    }
    files.into_iter().filter_map(|(place, file)| Some((place, given(file?)?))).collect()
}

/// The files of `merged` that the agent chose, and so allows. An object with its own `oauth2` could send the class's
/// secret to any token server, so it gets no such permission.
pub(super) fn granted_files<'a>(own: &Client, merged: &'a Client) -> Vec<(String, &'a str)> {
    let (named, mut granted) = (files(own), files(merged));
    granted.retain(|(place, _)| {
        named.iter().all(|(own_place, _)| own_place != place)
            && !(own.oauth2.is_some() && place.starts_with("oauth2/"))
    });
    granted
}

fn merge<T: Clone>(own: Option<&T>, class: Option<&T>, fill: fn(&mut T, &T)) -> Option<T> {
    let mut merged = own?.clone();
    if let Some(class) = class {
        fill(&mut merged, class);
    }
    Some(merged)
}

#[expect(clippy::ref_option, reason = "spares every caller an `as_ref`")]
fn is_set(reference: &Option<SecretKey>, file: &Option<String>) -> bool {
    reference.as_ref().is_some_and(SecretKey::is_set) || given(file).is_some()
}

#[expect(clippy::ref_option, reason = "spares every caller an `as_ref`")]
fn is_either_set(source: &Option<SecretOrConfigMap>, file: &Option<String>) -> bool {
    source.iter().any(|source| is_set(&source.secret, &None) || is_set(&source.config_map, &None))
        || given(file).is_some()
}

/// Copies these fields from the class if the condition holds.
macro_rules! inherit {
    ($own:ident, $class:ident, $($field:ident),+ if $condition:expr) => {
        if $condition {
            $($own.$field.clone_from(&$class.$field);)+
        }
    };
}

fn basic_auth(own: &mut BasicAuth, class: &BasicAuth) {
    inherit!(own, class, username if !is_set(&own.username, &None));
    inherit!(own, class, password, password_file if !is_set(&own.password, &own.password_file));
}

fn authorization(own: &mut Authorization, class: &Authorization) {
    inherit!(own, class, credentials, credentials_file if !is_set(&own.credentials, &own.credentials_file));
}

fn oauth2(own: &mut OAuth2, class: &OAuth2) {
    inherit!(own, class, client_id if !is_either_set(&own.client_id, &None));
    inherit!(own, class, client_secret, client_secret_file if !is_set(&own.client_secret, &own.client_secret_file));
    inherit!(own, class, token_url if own.token_url.is_empty());
    inherit!(own, class, scopes if own.scopes.is_empty());
    inherit!(own, class, endpoint_params if own.endpoint_params.is_empty());
    inherit!(own, class, proxy_url if given(&own.proxy_url).is_none());
    own.tls_config = merge(own.tls_config.as_ref(), class.tls_config.as_ref(), tls)
        .or_else(|| class.tls_config.clone());
}

fn tls(own: &mut TlsConfig, class: &TlsConfig) {
    inherit!(own, class, ca, ca_file if !is_either_set(&own.ca, &own.ca_file));
    inherit!(own, class, cert, cert_file if !is_either_set(&own.cert, &own.cert_file));
    inherit!(own, class, key_secret, key_file if !is_set(&own.key_secret, &own.key_file));
    inherit!(own, class, server_name if given(&own.server_name).is_none());
}
