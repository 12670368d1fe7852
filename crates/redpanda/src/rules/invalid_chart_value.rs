use portwarden_model::{Finding, Port, Rule};

use crate::{chart::Api, listener::Listener, merged::Merged, values::Value};

portwarden_model::page! {
    /// Redpanda's chart, or Portwarden in its place, cannot use a value.
    ///
    /// **Error** for a missing or mistyped value, a list with fewer items than brokers, or a listener named `internal`.
    /// Where Portwarden runs the resource, also for a field that it does not support.
    ///
    /// ```yaml
    /// statefulset: {replicas: 3}
    /// external: {addresses: [one, two]}
    /// ```
    InvalidChartValue
}

const MAX_LISTENERS: usize = 256;

struct Validator<'a> {
    merged: &'a Merged<'a>,
    findings: Vec<Finding>,
    is_templated: bool,
}

/// `None` if a value that matters is still a template.
pub(crate) fn check(merged: &Merged) -> Option<Vec<Finding>> {
    let mut validator = Validator { merged, findings: Vec::new(), is_templated: false };
    if let Some(root) = merged.release.malformed_layer() {
        let finding = Finding::error(RULE, "the values are not a mapping");
        let finding = finding.at(merged.release.object.reference(), root.span(), "");
        return Some(vec![finding.help("give the file that you give to `helm --values`")]);
    }
    let values = &merged.values;
    for path in ["listeners", "external"] {
        validator.require(&values.get(path), "a mapping", Value::is_mapping);
    }
    for path in ["external.enabled", "external.service.enabled", "tls.enabled", "auth.sasl.enabled"]
    {
        validator.switch(&values.at(path));
    }
    validator.allow(&values.at("external.addresses"), "a list", Value::is_list);
    validator.allow(&values.at("external.type"), "NodePort or LoadBalancer", |value| {
        matches!(value.as_str(), Some("NodePort" | "LoadBalancer"))
    });
    validator.allow(&values.at("statefulset.replicas"), "a whole number", |value| {
        value.as_i64().is_some_and(|count| count >= 0 && i32::try_from(count).is_ok())
    });
    if merged.listeners.len() > MAX_LISTENERS {
        let expected = format!("at most {MAX_LISTENERS} listeners");
        validator.require(&values.get("listeners"), &expected, |_| false);
    } else if values.get("listeners").is_mapping() {
        merged.listeners.iter().for_each(|listener| validator.listener(listener));
    }
    (!validator.is_templated).then_some(validator.findings)
}

/// One item serves every broker; several must be one for each.
pub(crate) fn too_short(merged: &Merged, list: &Value) -> Option<Finding> {
    let (length, replicas) = (list.items().len(), merged.replicas());
    (2..replicas).contains(&length).then(|| {
        let message = format!("{} covers {length} of {replicas} brokers", list.path);
        merged
            .error(RULE, list, "", message)
            .note("Helm stops with an index error")
            .help("give one item for all brokers, or one for each")
    })
}

impl<'a> Validator<'a> {
    fn listener(&mut self, listener: &Listener<'a>) {
        let value = &listener.value;
        if !self.require(value, "a mapping", Value::is_mapping) {
            return;
        }
        for path in ["enabled", "tls.enabled", "tls.requireClientAuth"] {
            self.switch(&value.at(path));
        }
        self.allow(&value.get("tls"), "a mapping", Value::is_mapping);
        if listener.enabled() != Some(false) {
            self.port(&value.get("port"));
        }
        if listener.is_external {
            let (advertised, node_port) = (value.get("advertisedPorts"), value.get("nodePort"));
            self.allow(&advertised, "a list of at least one port", |list| !list.items().is_empty());
            let given =
                advertised.items().into_iter().chain(node_port.exists().then_some(node_port));
            given.for_each(|port| self.port(&port));
        } else if listener.api != Api::Rpc && value.get("external").exists() {
            let expected = "a mapping of at least one listener; set `enabled: false` on the last";
            self.require(&value.get("external"), expected, |map| !map.entries().is_empty());
        }
    }

    fn switch(&mut self, value: &Value<'a>) {
        self.allow(value, "true or false", |value| value.as_bool().is_some());
    }

    fn port(&mut self, value: &Value<'a>) {
        let is_port = |value: &Value| value.as_i64().and_then(Port::new).is_some();
        if !self.require(value, "a port number from 1 to 65535", is_port)
            && let Some((number, finding)) = value.as_i64().zip(self.findings.last_mut())
        {
            finding.rule = Rule::InvalidPort;
            finding.ports.push(number);
        }
    }

    fn allow(&mut self, value: &Value<'a>, expected: &str, fits: fn(&Value<'a>) -> bool) {
        if value.exists() {
            self.require(value, expected, fits);
        }
    }

    fn require(&mut self, value: &Value<'a>, expected: &str, fits: fn(&Value<'a>) -> bool) -> bool {
        if fits(value) {
            return true;
        }
        self.is_templated |=
            value.is_placeholder() || value.as_str().is_some_and(|text| text.contains("{{"));
        let fault = if value.exists() { "is not what the chart takes" } else { "is missing" };
        let finding = self.merged.error(RULE, value, "", format!("{} {fault}", value.path));
        self.findings.push(finding.help(format!("it must be {expected}")));
        false
    }
}
