//! What the chart makes of a release's values.

use portwarden_model::{Finding, Rule, Severity};
use portwarden_product::Reach;

use crate::{
    Release, Version,
    chart::{Api, DEFAULT_LISTENER, INTERNAL_LISTENER},
    listener::{Listener, Number},
    values::Value,
};

const MAX_NAME_LENGTH: usize = 63;

pub(crate) struct Merged<'a> {
    pub release: &'a Release<'a>,
    pub version: Version,
    pub values: Value<'a>,
    /// In the order of the Service's ports: an API's internal listener, then its external ones by name.
    pub listeners: Vec<Listener<'a>>,
}

/// How a listener is encrypted.
pub(crate) struct Tls<'a> {
    pub cert: &'a str,
    pub requires_client_auth: bool,
}

impl<'a> Merged<'a> {
    pub fn of(release: &'a Release<'a>) -> Self {
        let values = release.values();
        let (listeners, version) = (values.get("listeners"), release.version.unwrap_or_default());
        // As in the output of `helm get values --all`, or a copy of the chart's own file.
        let among_defaults = Api::ALL.into_iter().any(|api| {
            let default = listeners.get(api.key()).get("external").get(DEFAULT_LISTENER);
            let ports = ["port", "advertisedPorts"].map(|key| default.get(key));
            ports.iter().all(|port| port.is_written() && port.is_the_charts())
        });
        let mut all = Vec::new();
        for api in Api::ALL {
            let own = listeners.get(api.key());
            let mut add = |name, is_external, value| {
                let api_value = own.clone();
                all.push(Listener {
                    api,
                    name,
                    is_external,
                    value,
                    api_value,
                    among_defaults,
                    version,
                });
            };
            add(INTERNAL_LISTENER.to_owned(), false, own.clone());
            let external = own.get("external").entries().into_iter().filter(|_| api != Api::Rpc);
            external.for_each(|(name, value)| add(name, true, value));
        }
        Self { release, version, listeners: all, values }
    }

    pub fn external(&self) -> impl Iterator<Item = &Listener<'a>> {
        self.listeners.iter().filter(|listener| listener.is_external)
    }

    pub fn replicas(&self) -> usize {
        let replicas = self.values.at("statefulset.replicas").as_i64();
        replicas.and_then(|count| count.try_into().ok()).unwrap_or(0)
    }

    pub fn full_name(&self) -> String {
        let given = ["fullnameOverride", "fullNameOverride"]
            .into_iter()
            .find_map(|key| self.values.get(key).as_str());
        cut(given.unwrap_or(&self.release.name))
    }

    /// The value of its `app.kubernetes.io/name` label.
    pub fn app_name(&self) -> String {
        cut(self.values.get("nameOverride").as_str().unwrap_or("redpanda"))
    }

    pub fn service_name(&self) -> String {
        self.values.at("service.name").as_str().map_or_else(|| self.full_name(), str::to_owned)
    }

    pub fn uses_load_balancers(&self) -> bool {
        self.values.at("external.type").as_str() == Some("LoadBalancer")
    }

    /// Whether it has a port in the NodePort Service or in the load balancers. Its API need not be on.
    pub fn is_in_service(&self, listener: &Listener) -> bool {
        let is_open = self.values.at("external.enabled").is_true();
        let is_routed = self.version == Version::Newest
            && listener.value.get("type").as_str() == Some("tlsroute");
        listener.is_external
            && self.values.at("external.service.enabled").as_bool() != Some(false)
            && !is_routed
            && listener.enabled().unwrap_or(is_open)
            && (is_open || self.version == Version::V5_7)
    }

    /// Whether its container declares a port for it.
    pub fn is_declared(&self, listener: &Listener) -> bool {
        let by_default =
            self.version == Version::Newest || self.values.at("external.enabled").is_true();
        listener.enabled().unwrap_or(by_default)
    }

    pub fn node_port(&self, listener: &Listener<'a>) -> Option<Number<'a>> {
        listener
            .first_advertised()
            .filter(|_| self.is_in_service(listener) && !self.uses_load_balancers())
    }

    pub fn balancer_port(&self, listener: &Listener<'a>) -> Option<Number<'a>> {
        let falls_back_to_internal = self.version == Version::Newest || listener.api == Api::Admin;
        let fallback = if falls_back_to_internal { &listener.api_value } else { &listener.value };
        let port = listener
            .number(listener.value.get("nodePort"))
            .or_else(|| listener.advertised_ports().into_iter().next())
            .or_else(|| listener.number(fallback.get("port")));
        port.filter(|_| self.is_in_service(listener) && self.uses_load_balancers())
    }

    pub fn port(&self, listener: &Listener<'a>, reach: Reach) -> Option<Number<'a>> {
        match reach {
            Reach::Pod => listener.bound_port(),
            Reach::NodePort => self.node_port(listener),
            Reach::LoadBalancer => self.balancer_port(listener),
        }
    }

    pub fn has_sasl(&self) -> bool {
        self.values.at("auth.sasl.enabled").is_true()
    }

    /// Its `authentication_method`, which may be `none`, as that version of the chart would have it.
    pub fn authentication(&self, listener: &Listener<'a>, version: Version) -> Option<&'a str> {
        let by_sasl = listener.api.sasl_method()?;
        let follows_sasl = listener.api != Api::SchemaRegistry || version == Version::V5_7;
        let stated = listener.value.get("authenticationMethod").as_str();
        stated.or((self.has_sasl() && follows_sasl).then_some(by_sasl))
    }

    /// As that version of the chart would have it.
    pub fn tls(&self, listener: &Listener<'a>, version: Version) -> Option<Tls<'a>> {
        let (own, internal) = (listener.value.get("tls"), listener.api_value.get("tls"));
        let is_inherited = internal.get("cert").as_str().is_some()
            && internal.get("enabled").as_bool().unwrap_or(self.values.at("tls.enabled").is_true());
        let is_on = own.get("enabled").as_bool().unwrap_or(is_inherited)
            && (own.exists() || version == Version::V5_7);
        let cert = if own.get("cert").exists() { own.get("cert") } else { internal.get("cert") };
        let cert = cert.as_str().filter(|_| is_on)?;
        Some(Tls { cert, requires_client_auth: own.get("requireClientAuth").is_true() })
    }

    /// An error whose first place is `value`.
    pub fn error(&self, rule: Rule, value: &Value, label: &str, message: String) -> Finding {
        Finding::error(rule, message).at(self.release.object.reference(), value.span(), label)
    }

    pub fn warning(&self, rule: Rule, value: &Value, label: &str, message: String) -> Finding {
        Finding { severity: Severity::Warning, ..self.error(rule, value, label, message) }
    }
}

fn cut(name: &str) -> String {
    let cut: String = name.chars().take(MAX_NAME_LENGTH).collect();
    cut.strip_suffix('-').unwrap_or(&cut).to_owned()
}
