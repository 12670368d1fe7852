//! How a target is scraped, which is the same in every kind.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::class::Class;
use crate::config::{
    RelabelConfig, SecretKey, Text, Texts,
    client::{Client, ProxyClient},
    field::{Field, Result, given},
    mapping::join,
    relabel,
    scope::Scope,
    syntax,
};
use crate::names::SECRET_REFERENCE;
use crate::version::{Feature, Version};

/// The request of a scrape.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Request {
    /// `http` or `https`. Defaults to `http`.
    scheme: Option<String>,
    /// The path. Defaults to `/metrics`.
    path: Option<String>,
    /// The parameters of the query.
    params: BTreeMap<String, Texts>,
    /// How often to scrape. Defaults to the agent's `scrapeInterval`.
    interval: Option<Text>,
    /// Another name of `interval`, which it overrides.
    #[serde(rename = "scrape_interval")]
    scrape_interval: Option<Text>,
    /// How long a scrape may take.
    scrape_timeout: Option<Text>,
    /// Lets the scraped labels win over the target's.
    honor_labels: bool,
    /// Keeps the scraped timestamps.
    honor_timestamps: Option<bool>,
    /// Follows redirects. Defaults to true.
    #[serde(rename = "follow_redirects")]
    follow_redirects: Option<bool>,
    /// A proxy to scrape through.
    #[serde(rename = "proxyURL")]
    proxy_url: Option<String>,
    /// The largest response to accept.
    #[serde(rename = "max_scrape_size")]
    max_scrape_size: Option<Text>,
    /// Settings that only vmagent has.
    #[serde(rename = "vm_scrape_params")]
    tuning: Tuning,
    #[serde(flatten)]
    limits: Limits,
    #[serde(flatten)]
    client: Client,
}

/// How much one target may yield.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Limits {
    /// Fails a scrape that has more samples.
    sample_limit: u32,
    /// Drops a target's series beyond this many in a day.
    series_limit: u32,
}

/// Settings that only vmagent has.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Tuning {
    /// Asks for an uncompressed response.
    disable_compression: Option<bool>,
    /// Opens a new connection for each scrape.
    disable_keep_alive: Option<bool>,
    /// Writes no staleness markers.
    no_stale_markers: Option<bool>,
    /// Parses the response as it arrives.
    stream_parse: Option<bool>,
    /// Starts scrapes at multiples of this duration.
    scrape_align_interval: Option<Text>,
    /// Starts scrapes this long into each interval.
    scrape_offset: Option<Text>,
    /// Further headers, each as `Name: value`.
    headers: Vec<String>,
    /// Authentication and TLS towards the proxy.
    proxy_client_config: Option<Box<ProxyClient>>,
}

/// The user's relabeling, which follows the generated steps.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Relabeling {
    /// Relabels the targets.
    relabel_configs: Vec<RelabelConfig>,
    /// Relabels the scraped series.
    metric_relabel_configs: Vec<RelabelConfig>,
    /// The name that ServiceMonitor and PodMonitor have for `relabelConfigs`.
    relabelings: Vec<RelabelConfig>,
    /// The name that ServiceMonitor and PodMonitor have for `metricRelabelConfigs`.
    metric_relabelings: Vec<RelabelConfig>,
}

impl Request {
    /// The keys of a job. `defaults` are the limits of the whole object.
    pub fn build(
        &self,
        defaults: Limits,
        class: Option<&Class>,
        scope: &mut Scope,
        field: &Field,
    ) -> Result<Value> {
        let limit = |own, default| [own, default].into_iter().find(|limit| *limit > 0);
        let sample_limit = limit(self.limits.sample_limit, defaults.sample_limit);
        let series_limit = limit(self.limits.series_limit, defaults.series_limit);
        if self.tuning.stream_parse == Some(true) && sample_limit.or(series_limit).is_some() {
            let (what, field) = ("this field together with a limit", field.at("vm_scrape_params"));
            scope.version.require(
                Feature::StreamParseWithLimits,
                what,
                &field.at("stream_parse"),
            )?;
        }
        let max_size = syntax::size(self.max_scrape_size.as_ref(), &field.at("max_scrape_size"))?;
        scope.version.gate(field)("max_scrape_size", max_size.is_some(), Feature::MaxScrapeSize)?;
        let interval = syntax::duration(self.interval.as_ref(), &field.at("interval"))?;
        let keys = json!({
            "scheme": scheme(given(&self.scheme), &field.at("scheme"))?,
            "metrics_path": given(&self.path),
            "params": self.params(scope, field)?,
            "scrape_interval": syntax::duration(self.scrape_interval.as_ref(), &field.at("scrape_interval"))?.or(interval),
            "scrape_timeout": syntax::duration(self.scrape_timeout.as_ref(), &field.at("scrapeTimeout"))?,
            "honor_labels": self.honor_labels.then_some(true),
            "honor_timestamps": self.honor_timestamps,
            "follow_redirects": self.follow_redirects,
            "proxy_url": syntax::proxy_url(given(&self.proxy_url), &field.at("proxyURL"))?,
            "max_scrape_size": max_size,
            "sample_limit": sample_limit,
            "series_limit": series_limit,
        });
        let tuning = self.tuning.build(scope.version, &field.at("vm_scrape_params"))?;
        let proxy = self
            .tuning
            .proxy_client_config
            .as_ref()
            .map(|proxy| proxy.build(scope, &field.at("vm_scrape_params/proxy_client_config")));
        let client = match class {
            Some(class) => class.authenticate(&self.client, scope, field)?,
            None => self.client.build(scope, field)?,
        };
        Ok(join([keys, tuning, proxy.transpose()?.unwrap_or_default(), client]))
    }

    /// Upstream has no field that takes an `authKey` from a Secret, so the value itself names one.
    fn params(&self, scope: &mut Scope, field: &Field) -> Result<Value> {
        let mut params = json!(self.params);
        let reference = params["authKey"][0].as_str().and_then(|value| {
            let (name, key) = value.strip_prefix(SECRET_REFERENCE)?.split_once('/')?;
            Some(SecretKey { name: name.to_owned(), key: key.to_owned(), optional: false })
        });
        if let Some(key) = scope.secret(reference.as_ref(), &field.at("params/authKey"))? {
            params["authKey"] = json!([key.text]);
        }
        Ok(params)
    }
}

pub(super) fn scheme(scheme: Option<&str>, field: &Field) -> Result<Option<String>> {
    match scheme.map(str::to_lowercase) {
        Some(other) if other != "http" && other != "https" => {
            Err(field.fault("is not a scheme", "write http or https"))
        }
        scheme => Ok(scheme),
    }
}

impl Tuning {
    fn build(&self, version: Version, field: &Field) -> Result<Value> {
        version.gate(field)(
            "no_stale_markers",
            self.no_stale_markers.is_some(),
            Feature::NoStaleMarkers,
        )?;
        Ok(json!({
            "disable_compression": self.disable_compression,
            "disable_keepalive": self.disable_keep_alive,
            "no_stale_markers": self.no_stale_markers,
            "stream_parse": self.stream_parse,
            "scrape_align_interval": syntax::duration(self.scrape_align_interval.as_ref(), &field.at("scrape_align_interval"))?,
            "scrape_offset": syntax::duration(self.scrape_offset.as_ref(), &field.at("scrape_offset"))?,
            "headers": syntax::headers(&self.headers, &field.at("headers"))?,
        }))
    }
}

impl Relabeling {
    /// The keys of a job whose targets pass through `generated` first.
    pub fn build(
        &self,
        generated: Vec<Value>,
        class: Option<&Class>,
        version: Version,
        field: &Field,
    ) -> Result<Value> {
        let steps = |rules, name| relabel::steps(rules, version, &field.at(name));
        let targets = [
            generated,
            class.map(|class| class.target_steps.clone()).unwrap_or_default(),
            steps(&self.relabel_configs, "relabelConfigs")?,
            steps(&self.relabelings, "relabelings")?,
        ];
        let series = [
            class.map(|class| class.series_steps.clone()).unwrap_or_default(),
            steps(&self.metric_relabel_configs, "metricRelabelConfigs")?,
            steps(&self.metric_relabelings, "metricRelabelings")?,
        ];
        Ok(json!({"relabel_configs": targets.concat(), "metric_relabel_configs": series.concat()}))
    }
}
