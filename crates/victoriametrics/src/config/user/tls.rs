//! TLS from vmauth to a user's backends.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::config::{
    TlsConfig, client,
    field::{Field, Result},
    scope::Scope,
};
use crate::version::Feature;

/// The keys for the `tlsConfig` of the user at `user`. It is checked and confined as that of a scrape is.
pub(super) fn keys(written: Option<&Value>, scope: &mut Scope, user: &Field) -> Result<Value> {
    let Some(written) = written else { return Ok(Value::Null) };
    let field = user.at("tlsConfig");
    let config = TlsConfig::deserialize(written)
        .map_err(|_| field.fault("cannot be read", "see the supported fields"))?;
    let mut built = client::tls(Some(&config), scope, &field)?;
    put_files_last(&mut built, scope);
    let keys = built.as_object().into_iter().flatten().map(|(key, value)| {
        let is_early = matches!(key.as_str(), "ca_file" | "insecure_skip_verify");
        let feature = if is_early { Feature::BackendCa } else { Feature::BackendCertificate };
        scope.version.require(feature, &format!("`tls_{key}`"), &field)?;
        Ok((format!("tls_{key}"), value.clone()))
    });
    keys.collect()
}

/// Secrets are filled in the order of their keys, and a revocation looks for the config from the first Secret on.
fn put_files_last(tls: &mut Value, scope: &mut Scope) {
    let directory = scope.parent.directory.trim_end_matches('/');
    for (name, text) in std::mem::take(&mut scope.assets) {
        let (path, later) = (format!("{directory}/{name}"), format!("tls_{name}"));
        let values = tls.as_object_mut().into_iter().flat_map(|keys| keys.values_mut());
        for value in values.filter(|value| **value == path) {
            *value = json!(format!("{directory}/{later}"));
        }
        scope.assets.insert(later, text);
    }
}
