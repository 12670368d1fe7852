//! One listener of a release, and the numbers that the chart takes from it.

use portwarden_model::Port;

use crate::{
    Version,
    chart::{Api, DEFAULT_LISTENER},
    values::Value,
};

/// How much of a listener's name is left in its container port's.
const KEPT_CHARACTERS: usize = 8;

/// A port number, and who chose it.
#[derive(Clone)]
pub(crate) struct Number<'a> {
    pub port: Port,
    pub value: Value<'a>,
    pub is_yours: bool,
}

impl Number<'_> {
    pub fn owner(&self) -> &'static str {
        if self.is_yours { "yours" } else { "chart default" }
    }
}

pub(crate) struct Listener<'a> {
    pub api: Api,
    /// As in `redpanda.yaml`.
    pub name: String,
    pub is_external: bool,
    pub value: Value<'a>,
    /// The API's own settings, which are those of its internal listener.
    pub api_value: Value<'a>,
    /// The values spell the chart's defaults out, so writing one does not mean choosing it.
    pub among_defaults: bool,
    pub version: Version,
}

impl<'a> Listener<'a> {
    /// Whether it is the chart's `default`, with nothing changed except that it may be switched off.
    pub fn is_chart_default(&self) -> bool {
        self.is_external && self.name == DEFAULT_LISTENER && {
            let mut json = self.value.to_json();
            if let Some(entries) = json.as_object_mut().filter(|_| self.enabled() == Some(false)) {
                entries.remove("enabled");
            }
            json == *self.value.charts_own()
        }
    }

    /// Such as `your listeners.kafka.external.public`.
    pub fn describe(&self) -> String {
        let is_the_charts = if self.is_external {
            self.is_chart_default()
        } else {
            self.port().is_some_and(|number| !number.is_yours)
        };
        format!("{} {}", if is_the_charts { "the chart default" } else { "your" }, self.value.path)
    }

    pub fn enabled(&self) -> Option<bool> {
        self.value.get("enabled").as_bool().filter(|_| self.is_external)
    }

    pub fn api_is_on(&self) -> bool {
        !self.api.is_optional() || self.api_value.get("enabled").as_bool() != Some(false)
    }

    /// The newest chart configures an API even when it is switched off.
    fn api_is_configured(&self) -> bool {
        self.api_is_on() || self.version == Version::Newest
    }

    pub fn is_bound(&self) -> bool {
        self.api_is_configured() && self.enabled() != Some(false)
    }

    /// Whether brokers tell clients of it, which they do even when it is disabled.
    pub fn is_advertised(&self) -> bool {
        self.is_external && self.api.advertises() && self.api_is_configured()
    }

    pub fn number(&self, value: Value<'a>) -> Option<Number<'a>> {
        let may_be_copied = self.among_defaults || self.is_chart_default();
        let is_yours = value.is_written() && !(may_be_copied && value.is_the_charts());
        Some(Number { port: Port::new(value.as_i64()?)?, value, is_yours })
    }

    pub fn port(&self) -> Option<Number<'a>> {
        self.number(self.value.get("port"))
    }

    pub fn bound_port(&self) -> Option<Number<'a>> {
        self.port().filter(|_| self.is_bound())
    }

    pub fn advertised_ports(&self) -> Vec<Number<'a>> {
        let items = self.value.get("advertisedPorts").items();
        items.into_iter().filter_map(|item| self.number(item)).collect()
    }

    /// What the first broker advertises, which is also the node port.
    pub fn first_advertised(&self) -> Option<Number<'a>> {
        self.advertised_ports().into_iter().next().or_else(|| self.port())
    }

    /// Such as `kafka.default`.
    pub fn key(&self) -> String {
        format!("{}.{}", self.api.key(), self.name)
    }

    /// What the chart calls an external listener's port in the pod.
    pub fn container_port_name(&self) -> String {
        let kept: String = self.name.to_lowercase().chars().take(KEPT_CHARACTERS).collect();
        format!("{}-{kept}", self.api.prefix())
    }

    /// In its Service.
    pub fn service_port_name(&self) -> String {
        format!("{}-{}", self.api.prefix(), self.name)
    }
}
