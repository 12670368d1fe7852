//! A login by a signed token.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::config::{
    SecretKey, Text,
    emit::has_variable,
    field::{Field, Result, bail},
    mapping::compact,
    scope::Scope,
    syntax,
};
use crate::version::Feature;

/// The key in the spec and in vmauth's config.
pub(super) const JWT: &str = "jwt";

/// Which tokens are this user's, and how they are verified.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Jwt {
    /// Takes a token whoever signed it.
    skip_verify: bool,
    /// The keys that may sign, as PEM.
    public_keys: Vec<String>,
    /// The Secret keys that hold further ones.
    pub public_key_refs: Vec<SecretKey>,
    /// Gets the keys from an identity provider.
    oidc: Option<Oidc>,
    /// The claims that a token must have, as regular expressions.
    match_claims: BTreeMap<String, Text>,
    /// Stands in for the claim `vm_access`. Without it, a token must have that claim.
    #[serde(rename = "defaultVMAccessClaim")]
    default_access: Option<AccessClaim>,
}

/// An identity provider.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Oidc {
    /// Its URL, as tokens name it.
    issuer: String,
}

/// The values of the placeholders in a user's URLs and headers.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct AccessClaim {
    /// For `{{.MetricsAccountID}}` and `{{.MetricsTenant}}`.
    #[serde(rename = "metricsAccountID")]
    metrics_account_id: Option<u32>,
    /// For `{{.MetricsProjectID}}` and `{{.MetricsTenant}}`.
    #[serde(rename = "metricsProjectID")]
    metrics_project_id: Option<u32>,
    /// For `{{.MetricsExtraFilters}}`.
    metrics_extra_filters: Vec<String>,
    /// For `{{.MetricsExtraLabels}}`.
    metrics_extra_labels: Vec<String>,
    /// For `{{.LogsAccountID}}`.
    #[serde(rename = "logsAccountID")]
    logs_account_id: Option<u32>,
    /// For `{{.LogsProjectID}}`.
    #[serde(rename = "logsProjectID")]
    logs_project_id: Option<u32>,
    /// For `{{.LogsExtraFilters}}`.
    logs_extra_filters: Vec<String>,
    /// For `{{.LogsExtraStreamFilters}}`.
    logs_extra_stream_filters: Vec<String>,
}

impl Jwt {
    pub fn build(&self, scope: &mut Scope) -> Result<Value> {
        let field = Field::spec().at(JWT);
        scope.version.require(Feature::Jwt, "this field", &field)?;
        let gate = scope.version.gate(&field);
        gate("oidc", self.oidc.is_some(), Feature::JwtIssuersAndClaims)?;
        gate("matchClaims", !self.match_claims.is_empty(), Feature::JwtIssuersAndClaims)?;
        gate("defaultVMAccessClaim", self.default_access.is_some(), Feature::JwtDefaultAccess)?;
        let keys = self.keys(scope, &field)?;
        let ways = [self.skip_verify, !keys.is_empty(), self.oidc.is_some()];
        if ways.into_iter().filter(|is_used| *is_used).count() != 1 {
            bail!(
                field,
                "must have exactly one of public keys, `oidc` and `skipVerify`",
                "keep or add one"
            );
        }
        for (claim, pattern) in &self.match_claims {
            syntax::regex(&pattern.0, &field.at("matchClaims").entry(claim))?;
        }
        let mut jwt = compact(json!({
            "skip_verify": self.skip_verify.then_some(true),
            "public_keys": keys,
            "match_claims": self.match_claims,
        }));
        if let Some(Oidc { issuer }) = &self.oidc {
            jwt["oidc"] = json!({"issuer": syntax::url(issuer, &field.at("oidc/issuer"))?});
        }
        // An empty one counts too.
        if let Some(access) = &self.default_access {
            jwt["default_vm_access_claim"] = access.build();
        }
        Ok(jwt)
    }

    fn keys<'a: 'b, 'b>(&'b self, scope: &mut Scope<'a>, field: &Field) -> Result<Vec<&'b str>> {
        let mut keys = Vec::new();
        for (key, field) in field.each("publicKeys", &self.public_keys) {
            keys.push(if has_variable(key) { key } else { public_key(key, &field)? });
        }
        for (reference, field) in field.each("publicKeyRefs", &self.public_key_refs) {
            let Some(key) = scope.secret(Some(reference), &field)? else { continue };
            keys.push(if scope.incomplete { key.text } else { public_key(key.text, &field)? });
        }
        Ok(keys)
    }
}

/// vmauth writes a key that it cannot read to its log.
fn public_key<'a>(pem: &'a str, field: &Field) -> Result<&'a str> {
    if !pem.contains("PUBLIC KEY-----") || pem.contains("PRIVATE KEY-----") {
        bail!(field, "is not a public key", "store the public key alone, as PEM");
    }
    Ok(pem)
}

impl AccessClaim {
    fn build(&self) -> Value {
        compact(json!({
            "metrics_account_id": self.metrics_account_id,
            "metrics_project_id": self.metrics_project_id,
            "metrics_extra_filters": self.metrics_extra_filters,
            "metrics_extra_labels": self.metrics_extra_labels,
            "logs_account_id": self.logs_account_id,
            "logs_project_id": self.logs_project_id,
            "logs_extra_filters": self.logs_extra_filters,
            "logs_extra_stream_filters": self.logs_extra_stream_filters,
        }))
    }
}
