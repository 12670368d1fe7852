//! TLS from vmauth to a user's backends.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::config::{
    client::Client,
    field::{Field, Result},
    scope::Scope,
};
use crate::version::Feature;

/// The keys for the `tlsConfig` of the user at `user`. It is checked and confined as that of a scrape is.
pub(super) fn keys(written: Option<&Value>, scope: &mut Scope, user: &Field) -> Result<Value> {
    let Some(written) = written else { return Ok(Value::Null) };
    let field = user.at("tlsConfig");
    let client = Client::deserialize(json!({"tlsConfig": written}))
        .map_err(|_| field.fault("cannot be read", "see the supported fields"))?;
    let built = client.build(scope, user)?;
    let keys = built["tls_config"].as_object().into_iter().flatten().map(|(key, value)| {
        let is_early = matches!(key.as_str(), "ca_file" | "insecure_skip_verify");
        let feature = if is_early { Feature::BackendCa } else { Feature::BackendCertificate };
        scope.version.require(feature, &format!("`tls_{key}`"), &field)?;
        Ok((format!("tls_{key}"), value.clone()))
    });
    keys.collect()
}
