use portwarden_model::{Finding, Rule};

use super::invalid_chart_value::too_short;
use crate::{Version, chart::Api, listener::Listener, merged::Merged};

portwarden_model::page! {
    /// Redpanda's brokers advertise a port that their Service does not open.
    ///
    /// The chart opens only the first of `advertisedPorts`. With `LoadBalancer`, `nodePort` moves only the Service's port,
    /// and the newest chart defaults to the internal listener's.
    ///
    /// **Error.** **Warning** for a disabled listener, which is still advertised.
    ///
    /// ```yaml
    /// listeners: {kafka: {external: {default: {advertisedPorts: [31092, 31093, 31094]}}}}
    /// ```
    AdvertisedPortMismatch
}

pub(super) fn check(merged: &Merged, findings: &mut Vec<Finding>) {
    findings.extend(too_short(merged, &merged.values.at("external.addresses")));
    for listener in merged.external() {
        findings.extend(wrong_admin_target(merged, listener));
        if listener.is_advertised() {
            findings.extend(too_short(merged, &listener.value.get("advertisedPorts")));
            findings.extend(disabled(merged, listener).or_else(|| closed(merged, listener)));
        }
    }
}

fn disabled(merged: &Merged, listener: &Listener) -> Option<Finding> {
    let number = listener.first_advertised().filter(|_| listener.enabled() == Some(false))?;
    let message = format!(
        "{} is disabled, but brokers still advertise it on {}",
        listener.describe(),
        number.port
    );
    let help = if listener.name != crate::chart::DEFAULT_LISTENER {
        "remove the listener"
    } else if merged.release.object.kind() == "Redpanda" {
        "a Redpanda resource has no way to remove it; ignore this finding if your brokers accept it"
    } else {
        "write `default: null` in its place to remove it everywhere, if another listener stands beside it"
    };
    let finding = merged.warning(RULE, &listener.value.get("enabled"), "", message);
    Some(finding.port(number.port).help(help))
}

fn closed(merged: &Merged, listener: &Listener) -> Option<Finding> {
    let open = merged.node_port(listener).or_else(|| merged.balancer_port(listener))?;
    let listed = listener.advertised_ports();
    let advertised =
        if listed.is_empty() { listener.port().into_iter().collect() } else { listed.clone() };
    let closed: Vec<_> = advertised
        .iter()
        .take(merged.replicas())
        .filter(|number| number.port != open.port)
        .collect();
    let first = closed.first()?;
    let has_node_port = merged.uses_load_balancers() && listener.value.get("nodePort").exists();
    let place = if has_node_port { &open } else { *first };
    let help = if has_node_port {
        "remove nodePort: with LoadBalancer it moves the Service's port, and not what brokers advertise"
    } else if listed.is_empty() {
        "set advertisedPorts: without it the Service takes the port of the internal listener"
    } else {
        "give advertisedPorts one port: the chart opens only the first, for every broker"
    };
    let numbers: Vec<_> = closed.iter().map(|number| number.port.to_string()).collect();
    let message = format!(
        "brokers advertise {} on {}, but its Service opens only {}",
        listener.describe(),
        numbers.join(", "),
        open.port
    );
    let finding = merged.error(RULE, &place.value, "", message).port(open.port).help(help);
    Some(finding.ports(closed.iter().map(|number| number.port)))
}

fn wrong_admin_target(merged: &Merged, listener: &Listener) -> Option<Finding> {
    merged
        .balancer_port(listener)
        .filter(|_| merged.version == Version::V5_7 && listener.api == Api::Admin)?;
    let (own, internal) = (listener.port()?, listener.number(listener.api_value.get("port"))?);
    let message = format!(
        "the load balancers lead to the internal admin listener on {}, not to {} on {}",
        internal.port,
        listener.describe(),
        own.port
    );
    let place = if own.value.is_written() { own.value } else { merged.values.at("external.type") };
    let finding = merged
        .warning(Rule::ServiceTargetMismatch, &place, "", message)
        .ports([own.port, internal.port])
        .note("clients outside then meet the internal listener's certificate");
    Some(
        finding.help(format!("upgrade the chart, or set {}.enabled to false", listener.value.path)),
    )
}
