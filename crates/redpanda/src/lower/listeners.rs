//! Which listeners open, and their entries in the `Workload`.

use portwarden_model::dns::{MAX_PORT_NAME_LENGTH, is_port_name};
use portwarden_product::Reach;
use serde_json::{Value as Json, json};

use super::{context::Context, is_plain_name, unless_empty};
use crate::{
    chart::{Api, DEFAULT_LISTENER, INTERNAL_LISTENER},
    listener::{Listener, Number},
    rules::{clashes, invalid_chart_value::too_short},
};

/// The monitor finds the headless Service by it.
pub(super) const MONITORED_LABEL: &str = "monitoring.redpanda.com/enabled";

/// Which of the chart's `default` external listeners open.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Defaults {
    None,
    /// Those of the APIs for which the user wrote no external listener.
    WhereNoneIsWritten,
    All,
}

/// A listener that opens.
pub(crate) struct Chosen<'a> {
    pub listener: &'a Listener<'a>,
    /// In the `Workload`.
    pub name: String,
}

/// A listener's entry in `spec.listeners`, and the way back from there.
pub(crate) struct Declared {
    pub json: Json,
    /// Such as `kafka.default`.
    pub key: String,
    /// What the chart calls its port in an external Service.
    pub service_port_name: String,
    /// The paths of the listener, and of the port that its Service opens.
    pub path: String,
    pub exposed_path: String,
}

impl Chosen<'_> {
    /// A reference to the variable that holds its port.
    pub fn port(&self) -> String {
        format!("$({})", portwarden_workload::variable_name(&self.name, "PORT"))
    }
}

/// An API's own listener, if the API is on.
pub(crate) fn internal<'c, 'a>(chosen: &'c [Chosen<'a>], api: Api) -> Option<&'c Chosen<'a>> {
    chosen.iter().find(|one| one.listener.api == api && !one.listener.is_external)
}

pub(super) fn choose<'a>(context: &mut Context<'a>) -> Vec<Chosen<'a>> {
    let mut chosen = Vec::<Chosen>::new();
    for listener in &context.merged.listeners {
        if opens(context, listener) {
            let name = name_of(context, listener);
            check_name(context, listener, chosen.iter().find(|other| other.name == name));
            chosen.push(Chosen { listener, name });
        }
    }
    let merged = context.merged;
    let port = |listener: &Listener<'a>, reach| match reach {
        Reach::Pod => listener.port().into_iter().collect(),
        _ if !merged.is_in_service(listener) => Vec::new(),
        Reach::NodePort if !merged.uses_load_balancers() => node_ports(listener),
        Reach::LoadBalancer if merged.uses_load_balancers() => {
            balancer_port(listener).into_iter().collect()
        }
        _ => Vec::new(),
    };
    let open: Vec<_> = chosen.iter().map(|one| one.listener).collect();
    clashes::among(merged, &open, port, &mut context.refusals);
    chosen
}

fn opens(context: &mut Context, listener: &Listener) -> bool {
    if !listener.api_is_on() || listener.enabled() == Some(false) {
        return false;
    }
    match context.options.defaults {
        Defaults::None if listener.is_chart_default() => {
            context.note(format!("left out: {}; --with-defaults keeps it", listener.describe()));
            false
        }
        Defaults::WhereNoneIsWritten if listener.is_external && !listener.value.is_written() => {
            default_opens(context, listener)
        }
        _ => true,
    }
}

fn default_opens(context: &mut Context, default: &Listener) -> bool {
    let mut siblings = context.merged.external().filter(|other| other.api == default.api);
    let is_replaced = siblings.any(|other| other.name != DEFAULT_LISTENER);
    if !is_replaced && context.values.at("external.enabled").is_true() {
        return true;
    }
    let is_kept = context.options.running.inherited(default).is_some_and(|was| was.is_in_use);
    if is_kept {
        let path = &default.value.path;
        context.note(format!(
            "{path} stays open, as clients may use it; set {path}.enabled to false to close it"
        ));
    }
    is_kept
}

fn name_of(context: &Context, listener: &Listener) -> String {
    if !listener.is_external {
        return listener.api.key().to_lowercase();
    }
    // Services target ports by name, and must reach the pods that upstream made until the last is replaced.
    let upstream = listener.container_port_name();
    if context.options.running.inherited.is_some() && is_port_name(&upstream) {
        return upstream;
    }
    let (own, prefix) = (listener.name.to_lowercase(), listener.api.prefix());
    let mut words: Vec<_> = own.split(['-', '_']).filter(|word| !word.is_empty()).collect();
    if words.len() < 2 || words.first() != Some(&prefix) {
        words.insert(0, prefix);
    }
    let cut: String = words.join("-").chars().take(MAX_PORT_NAME_LENGTH).collect();
    cut.trim_end_matches('-').to_owned()
}

fn check_name(context: &mut Context, listener: &Listener, namesake: Option<&Chosen>) {
    let Listener { value, name, .. } = listener;
    if let Some(Chosen { listener: other, name }) = namesake {
        let why = format!("it and {} would both be shortened to the name {name}", other.value.path);
        context.refuse(value, &why, "rename one");
    } else if listener.is_external && name == INTERNAL_LISTENER {
        context.refuse(value, "it repeats the name of the API's own listener", "rename it");
    } else if !is_plain_name(name) {
        context.refuse(value, "its name cannot name a port", "use letters, digits and hyphens");
    } else if value.get("type").exists() {
        let help = "remove it, and route to the Services";
        context.refuse(&value.get("type"), "Portwarden makes no Gateway routes", help);
    }
}

/// One for all brokers, or one for each. Clients of an API that is not advertised need only one.
fn node_ports<'a>(listener: &Listener<'a>) -> Vec<Number<'a>> {
    let mut ports = listener.advertised_ports();
    if !listener.api.advertises() || ports.array_windows().all(|[a, b]| a.port == b.port) {
        ports = listener.first_advertised().into_iter().collect();
    }
    ports
}

/// What clients are told must be what is open, so `nodePort` counts only where they are told nothing.
fn balancer_port<'a>(listener: &Listener<'a>) -> Option<Number<'a>> {
    let stated = listener.number(listener.value.get("nodePort"));
    stated.filter(|_| !listener.api.advertises()).or_else(|| listener.first_advertised())
}

/// The ports that brokers tell clients: one for all, or one for each.
pub(super) fn advertised_ports<'a>(context: &Context, listener: &Listener<'a>) -> Vec<Number<'a>> {
    if context.merged.is_in_service(listener) && context.merged.uses_load_balancers() {
        return balancer_port(listener).into_iter().collect();
    }
    node_ports(listener)
}

pub(super) fn declare(context: &mut Context, chosen: &Chosen) -> Declared {
    let (listener, values) = (chosen.listener, context.values);
    let port = listener.port().map(|number| number.port.to_string()).unwrap_or_default();
    let mut json = json!({"name": chosen.name, "address": format!("0.0.0.0:{port}")});
    let app_protocol = [&listener.value, &listener.api_value]
        .into_iter()
        .find_map(|value| value.get("appProtocol").as_str());
    if !listener.is_external {
        let is_monitored = values.at("monitoring.enabled").is_true();
        json["service"] = json!({
            "type": "Headless",
            "appProtocol": app_protocol,
            "labels": is_monitored.then(|| json!({MONITORED_LABEL: "true"})),
            "annotations": unless_empty(json!(values.at("service.internal.annotations").labels())),
        });
    } else if context.merged.is_in_service(listener) {
        json["external"] = json!({
            "externalTrafficPolicy": "Local",
            "publishNotReadyAddresses": true,
            "appProtocol": app_protocol,
            "annotations": unless_empty(json!(values.at("external.annotations").labels())),
        });
        if context.merged.uses_load_balancers() {
            through_load_balancers(context, listener, &mut json["external"]);
        } else {
            through_node_ports(context, listener, &mut json["external"]);
        }
    }
    if listener.is_external && listener.api.advertises() {
        context.refusals.extend(too_short(context.merged, &listener.value.get("advertisedPorts")));
    }
    let exposed = listener.first_advertised().map(|number| number.value.path);
    Declared {
        json,
        key: listener.key(),
        service_port_name: listener.service_port_name(),
        path: listener.value.path.clone(),
        exposed_path: exposed.unwrap_or_default(),
    }
}

fn through_load_balancers(context: &mut Context, listener: &Listener, external: &mut Json) {
    let (settings, path) = (context.values.get("external"), &listener.value.path);
    external["type"] = json!("LoadBalancer");
    external["services"] = json!("PerReplica");
    external["name"] = json!(format!("lb-{}", context.name));
    external["port"] = json!(balancer_port(listener).map(|number| number.port.get()));
    external["sourceRanges"] = json!(unless_empty(settings.get("sourceRanges").to_json()));
    if listener.advertised_ports().len() > 1 {
        context.note(format!(
            "no effect after its first port, which each load balancer opens: {path}.advertisedPorts"
        ));
    }
    if listener.api.advertises() && listener.value.get("nodePort").exists() {
        context.note(format!("no effect, as the advertised port is opened: {path}.nodePort"));
    }
}

fn through_node_ports(context: &mut Context, listener: &Listener, external: &mut Json) {
    external["type"] = json!("NodePort");
    external["name"] = json!(format!("{}-external", context.merged.service_name()));
    match &node_ports(listener).iter().map(|number| number.port.get()).collect::<Vec<_>>()[..] {
        [shared] => external["nodePort"] = json!(shared),
        each => {
            external["services"] = json!("PerReplica");
            external["nodePorts"] = json!(each);
        }
    }
    let settings = context.values.get("external");
    for idle in [
        settings.get("sourceRanges"),
        settings.at("externalDns.enabled"),
        listener.value.get("nodePort"),
    ] {
        if !idle.is_empty() && idle.as_bool() != Some(false) {
            context.note(format!("no effect with NodePort: {}", idle.path));
        }
    }
}
