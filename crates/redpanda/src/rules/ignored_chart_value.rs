use portwarden_model::Finding;

use crate::{Version, chart::Api, listener::Listener, merged::Merged, values::Value};

portwarden_model::page! {
    /// The Redpanda chart ignores a setting.
    ///
    /// **Warning** for a misspelt key, `nodePort` or `sourceRanges` with `NodePort`, an unused `prefixTemplate`, or a disabled
    /// API that keeps its node port.
    ///
    /// ```yaml
    /// listeners: {kafka: {external: {default: {nodePort: 32000}}}}
    /// ```
    IgnoredChartValue
}

const EXTERNAL_KEYS: &str =
    "enabled type service domain addresses prefixTemplate annotations sourceRanges externalDns";
const LISTENER_KEYS: &str =
    "enabled port advertisedPorts nodePort prefixTemplate authenticationMethod tls";
const API_KEYS: &str = "enabled port tls external authenticationMethod kafkaEndpoint";
const RPC_KEYS: &str = "port tls";

struct Ignored<'a> {
    merged: &'a Merged<'a>,
    findings: Vec<Finding>,
}

pub(super) fn check(merged: &Merged) -> Vec<Finding> {
    let mut ignored = Ignored { merged, findings: Vec::new() };
    let external = merged.values.get("external");
    ignored.unknown_keys(&merged.values.get("listeners"), &Api::ALL.map(Api::key).join(" "), "");
    ignored.unknown_keys(&external, EXTERNAL_KEYS, "gateway");
    ignored.prefix(&external);
    if !merged.uses_load_balancers() {
        let (ranges, dns) = (external.get("sourceRanges"), external.at("externalDns.enabled"));
        if !ranges.items().is_empty() {
            let fault = "is ignored with NodePort, so every client is admitted";
            ignored.add(&ranges, fault, "use type LoadBalancer, or a firewall");
        }
        if dns.is_true() {
            let help = "use type LoadBalancer, or publish the brokers' names yourself";
            ignored.add(&dns, "is ignored with NodePort", help);
        }
    }
    for listener in &merged.listeners {
        if listener.is_external {
            ignored.external(listener);
        } else {
            ignored.api(listener);
        }
    }
    ignored.findings
}

impl<'a> Ignored<'a> {
    fn add(&mut self, value: &Value, fault: &str, help: &str) -> &mut Finding {
        let finding = Finding::warning(RULE, format!("{} {fault}", value.path)).help(help);
        let object = self.merged.release.object.reference();
        self.findings.push_mut(finding.at(object, value.key_span(), ""))
    }

    /// The lists of keys are separated by spaces.
    fn unknown_keys(&mut self, mapping: &Value, known: &str, known_to_newest: &str) {
        let is_newest = self.merged.version == Version::Newest;
        let newer = if is_newest { known_to_newest } else { "" };
        let keys: Vec<_> = known.split_whitespace().chain(newer.split_whitespace()).collect();
        for (key, value) in
            mapping.entries().into_iter().filter(|(key, _)| !keys.contains(&key.as_str()))
        {
            let help = if key == "prefixTemplate" {
                "move it to `external`, or to one of the API's external listeners".to_owned()
            } else {
                format!("the chart reads only these here: {}", keys.join(", "))
            };
            let finding = self.add(&value, "is ignored where it stands", &help);
            let note = "the newest chart's schema refuses most keys that it does not know";
            finding.notes.extend(is_newest.then(|| note.to_owned()));
        }
    }

    fn prefix(&mut self, holder: &Value) {
        let addresses = self.merged.values.at("external.addresses").items();
        let mut addresses = addresses.iter().filter_map(Value::as_str);
        let is_used = addresses.any(|address| address.contains("PREFIX_TEMPLATE"));
        let template = holder.get("prefixTemplate");
        if template.as_str().is_some() && !is_used {
            let fault = "is ignored, as no address uses it";
            self.add(&template, fault, "put $PREFIX_TEMPLATE in external.addresses");
        }
    }

    fn api(&mut self, listener: &Listener<'a>) {
        let value = &listener.value;
        if listener.api == Api::Rpc {
            return self.unknown_keys(value, RPC_KEYS, "");
        }
        self.unknown_keys(value, API_KEYS, "appProtocol");
        self.authentication(listener);
        if !listener.api.is_optional() && value.get("enabled").as_bool() == Some(false) {
            let fault = "is ignored, as this API cannot be switched off";
            self.add(&value.get("enabled"), fault, "disable its external listeners");
        }
        if let Some(number) = listener.bound_port().filter(|_| !listener.api_is_on()) {
            let fault = format!("is false, but the newest chart still binds port {}", number.port);
            let help =
                "give the API an authenticationMethod, or keep clients away with a NetworkPolicy";
            self.add(&value.get("enabled"), &fault, help).ports = vec![number.port.into()];
        }
        if value.get("external").is_written_empty() {
            let fault = "is empty, which leaves the chart's default listener in place";
            self.add(&value.get("external"), fault, "set `default: {enabled: false}` in it");
        }
    }

    fn authentication(&mut self, listener: &Listener<'a>) {
        let method = listener.value.get("authenticationMethod");
        if listener.api == Api::Admin && method.exists() {
            let fault = "does not protect the admin API";
            self.add(&method, fault, "set config.cluster.admin_api_require_auth");
        }
    }

    fn external(&mut self, listener: &Listener<'a>) {
        let (merged, value) = (self.merged, &listener.value);
        self.unknown_keys(value, LISTENER_KEYS, "type host hostTemplate");
        self.authentication(listener);
        if listener.api.advertises() {
            self.prefix(value);
        } else if value.get("prefixTemplate").as_str().is_some() {
            let fault = "is ignored, as this API is not advertised";
            self.add(&value.get("prefixTemplate"), fault, "remove it");
        }
        let stated = value.get("nodePort");
        if let Some((open, stated_port)) = merged.node_port(listener).zip(stated.as_i64())
            && i64::from(open.port) != stated_port
        {
            let fault = format!("is ignored: the node port is {}", open.port);
            let help = "give the node port as advertisedPorts";
            self.add(&stated, &fault, help).ports = vec![stated_port, open.port.into()];
        }
        let Some(open) = merged.node_port(listener).or_else(|| merged.balancer_port(listener))
        else {
            return;
        };
        if !listener.api.advertises() && listener.advertised_ports().len() > 1 {
            let fault = "is ignored after its first port";
            self.add(&value.get("advertisedPorts"), fault, "give it one port");
        }
        let switch = if listener.api_is_on() {
            merged.values.at("external.enabled")
        } else {
            listener.api_value.get("enabled")
        };
        if !switch.is_true() {
            let fault = format!(
                "is false, but the Service still opens port {} for {}",
                open.port,
                listener.describe()
            );
            let help = format!("set {}.enabled to false", value.path);
            self.add(&switch, &fault, &help).ports = vec![open.port.into()];
        }
    }
}
