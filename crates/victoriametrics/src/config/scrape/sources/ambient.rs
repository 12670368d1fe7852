//! The credentials that vmagent takes from its machine or environment, and that a discovery could send elsewhere.

use portwarden_workload::text_of;
use serde_json::Value;

use super::table::key_of;
use crate::config::{
    field::{Field, Result},
    scope::Scope,
};

const CLOUD_IDENTITY: &str = "the cloud identity";
const CONSUL_TOKENS: [&str; 2] = ["CONSUL_HTTP_TOKEN", "CONSUL_HTTP_TOKEN_FILE"];

/// Refuses an entry of `source` that chooses who gets such a credential, unless its namespace may.
pub(super) fn confine(source: &str, entry: &Value, scope: &Scope, field: &Field) -> Result<()> {
    let has = |name: &str| entry.get(key_of(name)).is_some_and(|value| value != "");
    let may_have = |variable| scope.parent.environment.may_have(variable);
    // The credential, and the fields that say where it goes.
    let (credential, receivers): (_, &[_]) = match source {
        "azureSDConfigs" if entry["authentication_method"] == "ManagedIdentity" => {
            (CLOUD_IDENTITY, &["proxyURL"])
        }
        "yandexCloudSDConfigs" if !has("yandexPassportOAuthToken") => {
            (CLOUD_IDENTITY, &["apiEndpoint"])
        }
        "ec2SDConfigs" if leaves_aws(text_of(&entry["region"])) => (CLOUD_IDENTITY, &["region"]),
        "consulSDConfigs" | "consulAgentSDConfigs"
            if !has("tokenRef") && CONSUL_TOKENS.into_iter().any(may_have) =>
        {
            ("any CONSUL_HTTP_TOKEN", &["server", "proxyURL"])
        }
        "nomadSDConfigs" if may_have("NOMAD_TOKEN") => ("any NOMAD_TOKEN", &["server", "proxyURL"]),
        _ => return Ok(()),
    };
    let mut chosen = receivers.iter().filter(|name| has(name));
    chosen.try_for_each(|name| scope.allow_sending(credential, &field.at(name)))
}

/// vmagent pastes the region into the host names of EC2 and STS.
fn leaves_aws(region: &str) -> bool {
    !region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}
