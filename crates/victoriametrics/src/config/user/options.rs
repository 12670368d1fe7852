//! How vmauth passes requests on, for a whole user or for one route.

use std::collections::BTreeMap;

use portwarden_workload::Fault;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::config::{
    Texts,
    field::{Field, given},
    mapping::join,
    syntax,
    version::Version,
};

/// What a user and a route can both set.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Forwarding {
    /// Headers to set on the request, each as `Name: value`.
    headers: Vec<String>,
    /// Headers to set on the response, each as `Name: value`.
    response_headers: Vec<String>,
    /// Spreads requests over all the addresses of a backend's name.
    discover_backend_ips: Option<bool>,
    /// The statuses after which another backend is tried.
    retry_status_codes: Vec<u32>,
    /// `least_loaded` or `first_available`.
    load_balancing_policy: Option<String>,
    /// How many leading parts of the path to drop.
    drop_src_path_prefix_parts: Option<u32>,
}

/// What only a user can set.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct UserOptions {
    /// The backends of requests that match no route.
    default_url: Texts,
    /// How many requests may run at once.
    max_concurrent_requests: Option<u32>,
    /// Further labels for the user's metrics.
    metric_labels: BTreeMap<String, String>,
    #[serde(flatten)]
    forwarding: Forwarding,
}

impl Forwarding {
    pub fn build(&self, version: Version, field: &Field) -> Result<Value, Fault> {
        let policy = given(&self.load_balancing_policy);
        if !matches!(policy, None | Some("least_loaded" | "first_available")) {
            return Err(field
                .at("load_balancing_policy")
                .fault("is not a policy", "write least_loaded or first_available"));
        }
        version.require_fields(
            field,
            &[
                ("response_headers", !self.response_headers.is_empty(), 94),
                ("retry_status_codes", !self.retry_status_codes.is_empty(), 94),
                ("drop_src_path_prefix_parts", self.drop_src_path_prefix_parts.is_some(), 95),
                ("load_balancing_policy", policy.is_some(), 96),
                ("discover_backend_ips", self.discover_backend_ips.is_some(), 100),
            ],
        )?;
        Ok(json!({
            "headers": syntax::headers(&self.headers, &field.at("headers"))?,
            "response_headers": syntax::headers(&self.response_headers, &field.at("response_headers"))?,
            "discover_backend_ips": self.discover_backend_ips,
            "retry_status_codes": self.retry_status_codes,
            "load_balancing_policy": policy,
            "drop_src_path_prefix_parts": self.drop_src_path_prefix_parts,
        }))
    }
}

impl UserOptions {
    pub fn build(&self, version: Version, field: &Field) -> Result<Value, Fault> {
        version.require_fields(
            field,
            &[
                ("max_concurrent_requests", self.max_concurrent_requests.is_some(), 88),
                ("default_url", !self.default_url.0.is_empty(), 91),
                ("metric_labels", !self.metric_labels.is_empty(), 97),
            ],
        )?;
        let is_name = |name: &&String| {
            name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if let Some(name) = self.metric_labels.keys().find(|name| !is_name(name)) {
            return Err(field
                .at("metric_labels")
                .fault(format!("{name:?} is not a label name"), "use letters, digits and `_`"));
        }
        let keys = json!({
            "default_url": urls(&self.default_url.0, &field.at("default_url"))?,
            "max_concurrent_requests": self.max_concurrent_requests,
            "metric_labels": self.metric_labels,
        });
        Ok(join([keys, self.forwarding.build(version, field)?]))
    }
}

pub(super) fn urls<'a>(urls: &'a [String], field: &Field) -> Result<Vec<&'a str>, Fault> {
    urls.iter().map(|url| syntax::url(url, field)).collect()
}
