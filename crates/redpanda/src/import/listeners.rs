//! The `Workload`'s listeners.

use serde_json::{Value as Json, json};

use super::{
    host,
    importer::{Importer, is_plain_name, unless_empty},
};
use crate::{
    chart::{Api, INTERNAL_LISTENER},
    listener::Listener,
    rules::invalid_chart_value::too_short,
};

const MAX_NAME_LENGTH: usize = 15;

/// A listener that is carried over.
pub(super) struct Chosen<'a> {
    pub listener: &'a Listener<'a>,
    /// In the `Workload`.
    pub name: String,
}

impl Chosen<'_> {
    /// A reference to one of its variables.
    pub fn variable(&self, suffix: &str) -> String {
        format!("$({})", portwarden_workload::variable_name(&self.name, suffix))
    }

    pub fn is_advertised(&self) -> bool {
        self.listener.api.advertises() || self.listener.api == Api::Rpc
    }
}

pub(super) fn choose<'a>(importer: &mut Importer<'a>, with_defaults: bool) -> Vec<Chosen<'a>> {
    let mut chosen = Vec::<Chosen>::new();
    for listener in &importer.merged.listeners {
        if !listener.is_bound() || !listener.api_is_on() {
            importer.note(format!("left out: {}, which is disabled", listener.describe()));
            continue;
        }
        if listener.is_chart_default() && !with_defaults {
            importer.note(format!("left out: {}; --with-defaults keeps it", listener.describe()));
            continue;
        }
        let name = name_of(listener);
        let Listener { value, name: own_name, .. } = listener;
        if let Some(other) = chosen.iter().find(|other| other.name == name) {
            let other = &other.listener.value.path;
            let why = format!("it and {other} would both be shortened to the name {name}");
            importer.refuse(value, &why, "rename one");
        } else if listener.is_external && own_name == INTERNAL_LISTENER {
            importer.refuse(value, "it repeats the name of the API's own listener", "rename it");
        } else if !is_plain_name(own_name) {
            let help = "use letters, digits and hyphens";
            importer.refuse(value, "its name cannot name a port", help);
        } else if value.get("type").exists() {
            let help = "remove it, and route to the Workload's Services";
            importer.refuse(&value.get("type"), "a Workload has no Gateway routes", help);
        }
        chosen.push(Chosen { listener, name });
    }
    chosen
}

fn name_of(listener: &Listener) -> String {
    if !listener.is_external {
        return listener.api.key().to_lowercase();
    }
    let (own, prefix) = (listener.name.to_lowercase(), listener.api.prefix());
    let mut words: Vec<_> = own.split(['-', '_']).filter(|word| !word.is_empty()).collect();
    if words.len() < 2 || words.first() != Some(&prefix) {
        words.insert(0, prefix);
    }
    let cut: String = words.join("-").chars().take(MAX_NAME_LENGTH).collect();
    cut.trim_end_matches('-').to_owned()
}

/// Its entry in `spec.listeners`.
pub(super) fn declare(importer: &mut Importer, chosen: &Chosen) -> Json {
    let listener = chosen.listener;
    let port = listener.port().map(|number| number.port.to_string()).unwrap_or_default();
    let mut json = json!({"name": chosen.name, "address": format!("0.0.0.0:{port}")});
    if listener.is_external {
        expose(importer, listener, &mut json);
        return json;
    }
    json["service"] =
        json!({"type": "Headless", "appProtocol": listener.value.get("appProtocol").as_str()});
    if listener.api == Api::Admin {
        json["probes"] = json!({"readiness": {}});
    }
    if chosen.is_advertised() {
        json["advertise"] =
            json!({"hostTemplate": host::internal(importer, "{pod}", "{namespace}")});
    }
    json
}

fn expose(importer: &mut Importer, listener: &Listener, json: &mut Json) {
    let merged = importer.merged;
    let (settings, list) = (merged.values.get("external"), listener.value.get("advertisedPorts"));
    importer.refusals.extend(too_short(merged, &list));
    let ports: Vec<_> =
        listener.advertised_ports().iter().map(|number| number.port.get()).collect();
    let (path, list_path) = (&listener.value.path, &list.path);
    let first = listener.first_advertised().map(|number| number.port.get());
    let has_service = merged.is_in_service(listener);
    let mut advertise = listener.api.advertises().then(|| host::external(importer, listener));
    let mut external = json!({
        "externalTrafficPolicy": "Local",
        "publishNotReadyAddresses": true,
        "createServices": (!has_service).then_some(false),
        "annotations": unless_empty(settings.get("annotations").to_json()),
    });
    if merged.uses_load_balancers() {
        external["type"] = json!("LoadBalancer");
        external["services"] = json!("PerReplica");
        external["name"] = json!(format!("lb-{}", merged.full_name()));
        external["port"] = json!(first);
        external["sourceRanges"] = json!(unless_empty(settings.get("sourceRanges").to_json()));
        external["appProtocol"] = json!(listener.api_value.get("appProtocol").as_str());
        let wants_dns = has_service && settings.at("externalDns.enabled").is_true();
        if wants_dns && advertise.is_some() {
            external["externalDns"] = json!(true);
        } else if wants_dns {
            importer.note(format!(
                "left out: external.externalDns for {path}, which advertises no host"
            ));
        }
        if let Some(advertise) = advertise.as_mut().filter(|_| ports.len() > 1 && !has_service) {
            advertise["ports"] = json!(ports);
        } else if ports.len() > 1 {
            importer.note(format!(
                "left out: {list_path} after its first port, which each load balancer opens"
            ));
        }
        if listener.value.get("nodePort").exists() {
            importer.note(format!(
                "left out: {path}.nodePort; the load balancers open the advertised port"
            ));
        }
    } else {
        external["type"] = json!("NodePort");
        external["name"] = json!(format!("{}-external", merged.service_name()));
        if ports.len() > 1 {
            external["services"] = json!("PerReplica");
            external["nodePorts"] = json!(ports);
            importer.note(format!(
                "changed: each port of {list_path} is open, in a Service of its broker"
            ));
        } else {
            external["nodePort"] = json!(first);
        }
    }
    json["external"] = external;
    json["advertise"] = json!(advertise);
}
