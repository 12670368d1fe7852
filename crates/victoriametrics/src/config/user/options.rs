//! How vmauth passes requests on, for a whole user or for one route.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{builder::Builder, ip_filters::IpFilters, tls};
use crate::config::{
    Texts, TlsConfig,
    field::{Field, Result, bail, given},
    mapping::{compact, join},
};
use crate::version::Feature;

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
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct UserOptions {
    /// The backends of requests that match no route.
    default_url: Texts,
    /// How many requests may run at once.
    max_concurrent_requests: Option<u32>,
    /// Further labels for the user's metrics.
    metric_labels: BTreeMap<String, String>,
    /// TLS towards the backends.
    #[serde(rename = "tlsConfig")]
    #[schemars(with = "Option<TlsConfig>")]
    tls_config: Option<Value>,
    /// The addresses that may call. It needs vmauth's enterprise build.
    pub ip_filters: IpFilters,
    /// Shows a request that matches no route to its client.
    dump_request_on_errors: bool,
    /// Logs each request.
    access_log: Option<AccessLog>,
    #[serde(flatten)]
    forwarding: Forwarding,
}

/// A log of requests.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct AccessLog {
    /// Which requests to leave out.
    filters: LogFilters,
}

/// The requests that are not logged.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct LogFilters {
    /// Those that are answered with these statuses.
    skip_status_codes: Vec<u32>,
}

/// `own`, unless it is left out.
pub(super) fn or<T: Clone + Default + PartialEq>(own: &T, base: &T) -> T {
    if *own == T::default() { base.clone() } else { own.clone() }
}

impl Forwarding {
    pub fn sets_headers(&self) -> bool {
        !self.headers.is_empty()
    }

    /// Its fields, and where it has none those of `base`.
    pub fn over(&self, base: &Self) -> Self {
        let policy = given(&self.load_balancing_policy).or(given(&base.load_balancing_policy));
        Self {
            headers: or(&self.headers, &base.headers),
            response_headers: or(&self.response_headers, &base.response_headers),
            discover_backend_ips: self.discover_backend_ips.or(base.discover_backend_ips),
            retry_status_codes: or(&self.retry_status_codes, &base.retry_status_codes),
            load_balancing_policy: policy.map(str::to_owned),
            drop_src_path_prefix_parts: self
                .drop_src_path_prefix_parts
                .or(base.drop_src_path_prefix_parts),
        }
    }

    pub fn build(&self, builder: &Builder, field: &Field) -> Result<Value> {
        let policy = given(&self.load_balancing_policy);
        if !matches!(policy, None | Some("least_loaded" | "first_available")) {
            bail!(
                field.at("load_balancing_policy"),
                "is not a policy",
                "write least_loaded or first_available"
            );
        }
        let gate = builder.scope.version.gate(field);
        gate("response_headers", !self.response_headers.is_empty(), Feature::ResponseHeaders)?;
        gate("retry_status_codes", !self.retry_status_codes.is_empty(), Feature::RetryStatusCodes)?;
        let drops_prefix = self.drop_src_path_prefix_parts.is_some();
        gate("drop_src_path_prefix_parts", drops_prefix, Feature::DropPathPrefix)?;
        gate("load_balancing_policy", policy.is_some(), Feature::LoadBalancingPolicy)?;
        let discovers = self.discover_backend_ips.is_some();
        gate("discover_backend_ips", discovers, Feature::DiscoverBackendIps)?;
        Ok(json!({
            "headers": builder.request_headers(&self.headers, &field.at("headers"))?,
            "response_headers": builder.plain_headers(&self.response_headers, &field.at("response_headers"))?,
            "discover_backend_ips": self.discover_backend_ips,
            "retry_status_codes": self.retry_status_codes,
            "load_balancing_policy": policy,
            "drop_src_path_prefix_parts": self.drop_src_path_prefix_parts,
        }))
    }
}

impl UserOptions {
    /// The keys of a user with these `routes`, and with these options on each of them.
    pub fn build<'a>(
        &self,
        mut routes: Value,
        filters_of_routes: impl IntoIterator<Item = (&'a IpFilters, Field)>,
        builder: &mut Builder,
        field: &Field,
    ) -> Result<Value> {
        let version = builder.scope.version;
        let gate = version.gate(field);
        gate("dump_request_on_errors", self.dump_request_on_errors, Feature::DumpRequestOnErrors)?;
        gate("access_log", self.access_log.is_some(), Feature::AccessLog)?;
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
            "default_url": builder.urls(&self.default_url.0, &field.at("default_url"))?,
            "max_concurrent_requests": self.max_concurrent_requests,
            "metric_labels": self.metric_labels,
            "ip_filters": self.ip_filters.with_those_of_routes(filters_of_routes, version, field)?,
            "dump_request_on_errors": self.dump_request_on_errors.then_some(true),
        });
        let tls = tls::keys(self.tls_config.as_ref(), builder.scope, field)?;
        let forwarding = compact(self.forwarding.build(builder, field)?);
        for route in routes.get_mut("url_map").and_then(Value::as_array_mut).into_iter().flatten() {
            inherit(route, &forwarding);
        }
        let mut entry = join([routes, keys, tls, forwarding]);
        // An empty one turns the log on too.
        if let Some(AccessLog { filters }) = &self.access_log {
            let filters = compact(json!({"skip_status_codes": filters.skip_status_codes}));
            entry["access_log"] = compact(json!({"filters": filters}));
        }
        Ok(entry)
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
