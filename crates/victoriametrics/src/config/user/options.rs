//! How vmauth passes requests on, for a whole user or for one route.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::config::{
    Texts,
    field::{Field, Result, bail, given},
    mapping::{compact, join},
    syntax,
};
use crate::version::{Feature, Version};

/// What a user and a route can both set.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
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
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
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
    pub fn build(&self, version: Version, field: &Field) -> Result<Value> {
        let policy = given(&self.load_balancing_policy);
        if !matches!(policy, None | Some("least_loaded" | "first_available")) {
            bail!(
                field.at("load_balancing_policy"),
                "is not a policy",
                "write least_loaded or first_available"
            );
        }
        let gate = version.gate(field);
        gate("response_headers", !self.response_headers.is_empty(), Feature::ResponseHeaders)?;
        gate("retry_status_codes", !self.retry_status_codes.is_empty(), Feature::RetryStatusCodes)?;
        let drops_prefix = self.drop_src_path_prefix_parts.is_some();
        gate("drop_src_path_prefix_parts", drops_prefix, Feature::DropPathPrefix)?;
        gate("load_balancing_policy", policy.is_some(), Feature::LoadBalancingPolicy)?;
        let discovers = self.discover_backend_ips.is_some();
        gate("discover_backend_ips", discovers, Feature::DiscoverBackendIps)?;
        Ok(json!({
            "headers": headers(&self.headers, version, &field.at("headers"))?,
            "response_headers": headers(&self.response_headers, version, &field.at("response_headers"))?,
            "discover_backend_ips": self.discover_backend_ips,
            "retry_status_codes": self.retry_status_codes,
            "load_balancing_policy": policy,
            "drop_src_path_prefix_parts": self.drop_src_path_prefix_parts,
        }))
    }
}

impl UserOptions {
    /// The keys of a user with these `routes`, and with these options on each of them.
    pub fn build(&self, mut routes: Value, version: Version, field: &Field) -> Result<Value> {
        let gate = version.gate(field);
        let is_limited = self.max_concurrent_requests.is_some();
        gate("max_concurrent_requests", is_limited, Feature::MaxConcurrentRequests)?;
        gate("default_url", !self.default_url.0.is_empty(), Feature::DefaultUrl)?;
        gate("metric_labels", !self.metric_labels.is_empty(), Feature::UserMetricLabels)?;
        let is_name = |name: &&String| {
            name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "_:.".contains(c))
        };
        if let Some(name) = self.metric_labels.keys().find(|name| !is_name(name)) {
            bail!(
                field.at("metric_labels"),
                format!("{name:?} is not a label name"),
                "use letters, digits and `_`"
            );
        }
        let keys = json!({
            "default_url": urls(&self.default_url.0, version, &field.at("default_url"))?,
            "max_concurrent_requests": self.max_concurrent_requests,
            "metric_labels": self.metric_labels,
        });
        let forwarding = compact(self.forwarding.build(version, field)?);
        for route in routes.get_mut("url_map").and_then(Value::as_array_mut).into_iter().flatten() {
            inherit(route, &forwarding);
        }
        Ok(join([routes, keys, forwarding]))
    }
}

/// vmauth applies none of a user's headers under `url_map`, and in some releases no other option either.
/// A route's own value wins: of two headers with one name, vmauth keeps the later.
fn inherit(route: &mut Value, forwarding: &Value) {
    for (key, inherited) in forwarding.as_object().into_iter().flatten() {
        match (&mut route[key], inherited) {
            (own @ Value::Null, _) => own.clone_from(inherited),
            (Value::Array(own), Value::Array(inherited)) if key.ends_with("headers") => {
                own.splice(..0, inherited.iter().cloned());
            }
            _ => {}
        }
    }
}

pub(super) fn urls<'a>(
    urls: &'a [String],
    version: Version,
    field: &Field,
) -> Result<&'a [String]> {
    for url in urls {
        syntax::url(url, field)?;
        let after_host = url.splitn(3, '/').last().and_then(|rest| rest.split_once(['/', '?']));
        let path_and_query = percent_decode_str(after_host.unwrap_or_default().1);
        refuse_placeholder(&path_and_query.decode_utf8_lossy(), version, field)?;
    }
    Ok(urls)
}

fn headers<'a>(lines: &'a [String], version: Version, list: &Field) -> Result<&'a [String]> {
    for (index, line) in lines.iter().enumerate() {
        refuse_placeholder(line, version, &list.at(index))?;
    }
    syntax::headers(lines, list)
}

/// From v1.137 on, vmauth refuses its whole file for any `{{`. Before, it would send a `{{.Claim}}` as it stands.
fn refuse_placeholder(text: &str, version: Version, field: &Field) -> Result<()> {
    let opening = if version.certainly_has(Feature::RejectsPlaceholders) { "{{" } else { "{{." };
    if text.contains(opening) {
        bail!(
            field,
            "has a `{{`, which vmauth fills in only for a user with a JWT",
            "write the value out"
        );
    }
    Ok(())
}
