//! `redpanda.yaml`, with `$(NAME)` for what `broker.sh` fills in, and the two ConfigMaps of the pods.

use std::fmt::Write;

use serde_json::{Value as Json, json};

use super::{
    accounts,
    context::Context,
    host,
    listeners::{self, Chosen, internal},
    patch,
    properties::{CACHE_DIRECTORY, Properties, is_credential},
    resources,
    storage::DATA_DIRECTORY,
    tls,
};
use crate::{chart::Api, values::Value};

const SCRIPT: &str = include_str!("broker.sh");
const TUNERS: [&str; 6] = [
    "tune_aio_events",
    "tune_clocksource",
    "tune_ballast_file",
    "ballast_file_path",
    "ballast_file_size",
    "well_known_io",
];

/// The config, and the `NAME=VALUE` lines for its variables that are not in the pod's environment.
#[derive(Default)]
pub(super) struct Files {
    config: Json,
    /// Each line starts with an ordinal, or with `any`.
    brokers: String,
    /// The lists that grow with the cluster.
    peers: String,
}

/// The ConfigMap whose change replaces the brokers.
pub(super) fn config_name(context: &Context) -> String {
    format!("{}-config", context.name)
}

/// The ConfigMap of what only a new broker needs. Scaling changes it, and must restart none.
pub(super) fn joining_name(context: &Context) -> String {
    format!("{}-joining", context.name)
}

pub(super) fn files<'a>(
    context: &mut Context<'a>,
    chosen: &[Chosen<'a>],
    cache_directory: Option<&Json>,
) -> Files {
    let node = json!({
        "data_directory": DATA_DIRECTORY,
        "empty_seed_starts_cluster": false,
        "rack": context.values.at("rackAwareness.enabled").is_true().then_some("$(RACK)"),
        CACHE_DIRECTORY: cache_directory,
    });
    let mut files = Files { config: json!({"redpanda": node}), ..Files::default() };
    for one in chosen {
        add_listener(context, one, &mut files);
    }
    add_clients(context, chosen, &mut files);
    files.config["rpk"] = rpk(context, chosen, &mut files.peers);
    add_written(context, &mut files.config);
    portwarden_workload::drop_nulls(&mut files.config);
    files
}

pub(super) fn config_maps(
    context: &mut Context,
    files: &Files,
    properties: &Properties,
) -> Vec<Json> {
    let config = serde_saphyr::to_string(&files.config).unwrap_or_else(|error| {
        context.refuse(context.values, &format!("no YAML can be written: {error}"), "");
        String::new()
    });
    let config_map = |name: String, data| {
        let mut config_map = context.object("v1", "ConfigMap", &name);
        config_map["data"] = data;
        config_map
    };
    let own = json!({"redpanda.yaml": config, "brokers": files.brokers, "broker.sh": SCRIPT});
    let joining = json!({"peers": files.peers, "bootstrap.yaml": properties.bootstrap(false)});
    vec![config_map(config_name(context), own), config_map(joining_name(context), joining)]
}

fn add_listener<'a>(context: &mut Context<'a>, chosen: &Chosen<'a>, files: &mut Files) {
    let listener = chosen.listener;
    let [section, bound_key, tls_key] = listener.api.config_keys();
    let method = accounts::method(context, listener);
    let bound =
        json!({"address": "0.0.0.0", "port": chosen.port(), "authentication_method": method});
    let advertised_key = if listener.api == Api::Rpc {
        "advertised_rpc_api".to_owned()
    } else {
        format!("advertised_{bound_key}")
    };
    for (key, entry) in [
        (bound_key, Some(bound)),
        (tls_key, tls::serve(context, listener).map(|served| served.settings())),
        (&advertised_key, advertised(context, chosen, &mut files.brokers)),
    ] {
        let (Some(mut entry), place) = (entry, &mut files.config[section][key]) else { continue };
        if listener.api == Api::Rpc {
            *place = entry;
            continue;
        }
        entry["name"] = json!(listener.name);
        match place.as_array_mut() {
            Some(list) => list.push(entry),
            None => *place = json!([entry]),
        }
    }
}

fn advertised(context: &mut Context, chosen: &Chosen, brokers: &mut String) -> Option<Json> {
    let listener = chosen.listener;
    if !listener.api.advertises() && listener.api != Api::Rpc {
        return None;
    }
    if !listener.is_external {
        return Some(json!({"address": host::internal(context, host::POD), "port": chosen.port()}));
    }
    let hosts = host::external(context, listener).into_iter().map(Json::from);
    let ports = listeners::advertised_ports(context, listener);
    let ports = ports.iter().map(|number| json!(number.port.get()));
    let variable = |part| portwarden_workload::variable_name(&chosen.name, part);
    Some(json!({
        "address": by_ordinal(&variable("ADVERTISED_HOST"), &hosts.collect::<Vec<_>>(), brokers),
        "port": by_ordinal(&variable("ADVERTISED_PORT"), &ports.collect::<Vec<_>>(), brokers),
    }))
}

/// The one value, or a variable that has another for each broker. One that is leaving may be past the list's end.
fn by_ordinal(variable: &str, values: &[Json], brokers: &mut String) -> Json {
    let [.., _, last] = values else { return values.first().cloned().unwrap_or_default() };
    let ordinals = (0..).map(|ordinal: usize| ordinal.to_string()).zip(values);
    for (ordinal, value) in ordinals.chain([("any".to_owned(), last)]) {
        _ = writeln!(brokers, "{ordinal} {variable}={}", value.to_string().trim_matches('"'));
    }
    json!(format!("$({variable})"))
}

/// Defines a variable as a list with an item for each broker's host, and refers to it.
fn peer_list(
    context: &mut Context,
    variable: &str,
    item: impl Fn(&str) -> String,
    peers: &mut String,
) -> Json {
    let pod = format!("{}-", context.name);
    let hosts =
        (0..context.replicas()).map(|ordinal| host::internal(context, &format!("{pod}{ordinal}")));
    let items: Vec<_> = hosts.map(|host| item(&host)).collect();
    _ = writeln!(peers, "{variable}=[{}]", items.join(", "));
    json!(format!("$({variable})"))
}

/// How brokers find each other, and how the HTTP proxy, the schema registry and the audit log find them.
fn add_clients(context: &mut Context, chosen: &[Chosen], files: &mut Files) {
    let Some((rpc, kafka)) = internal(chosen, Api::Rpc).zip(internal(chosen, Api::Kafka)) else {
        return;
    };
    let address = |host: &str, of: &Chosen| format!("{{address: {host}, port: {}}}", of.port());
    let seed = |host: &str| format!("{{host: {}}}", address(host, rpc));
    files.config["redpanda"]["seed_servers"] = peer_list(context, "SEEDS", seed, &mut files.peers);

    let broker_tls = tls::serve(context, kafka.listener).map(|served| {
        let mut tls = identity(context, &served);
        (tls["enabled"], tls["truststore_file"]) = (json!(true), json!(served.trusted_by()));
        tls
    });
    let brokers = peer_list(context, "BROKERS", |host| address(host, kafka), &mut files.peers);
    let audits = context.merged.has_sasl() && context.values.at("auditLogging.enabled").is_true();
    for (section, is_on) in [
        ("pandaproxy_client", internal(chosen, Api::Http).is_some()),
        ("schema_registry_client", internal(chosen, Api::SchemaRegistry).is_some()),
        ("audit_log_client", audits),
    ] {
        if is_on {
            files.config[section] = json!({"brokers": brokers, "broker_tls": broker_tls});
        }
    }
}

fn identity(context: &mut Context, served: &tls::Served) -> Json {
    served.client(context).map_or(json!({}), |(_, directory)| {
        json!({"cert_file": format!("{directory}/tls.crt"), "key_file": format!("{directory}/tls.key")})
    })
}

/// How rpk starts the broker, and how it reaches the cluster from a shell in the pod.
fn rpk(context: &mut Context, chosen: &[Chosen], peers: &mut String) -> Json {
    let mut rpk = resources::start_settings(context);
    for tuner in TUNERS {
        rpk[tuner] = context.values.get("tuning").get(tuner).to_json();
    }
    for (api, section, list) in [
        (Api::Kafka, "kafka_api", "brokers"),
        (Api::Admin, "admin_api", "addresses"),
        (Api::SchemaRegistry, "schema_registry", "addresses"),
    ] {
        let Some(own) = internal(chosen, api) else { continue };
        let (variable, port) = (format!("RPK_{}", section.to_uppercase()), own.port());
        rpk[section][list] =
            peer_list(context, &variable, |host| format!("\"{host}:{port}\""), peers);
        if let Some(served) = tls::serve(context, own.listener) {
            rpk[section]["tls"] = identity(context, &served);
            rpk[section]["tls"]["ca_file"] = json!(served.trusted_by());
        }
    }
    rpk
}

/// Merges in the sections that the user wrote.
fn add_written(context: &mut Context, config: &mut Json) {
    let written = context.values.get("config");
    for (key, value) in written.get("node").entries() {
        let is_listener = Api::ALL.iter().any(|api| api.config_keys()[1..].contains(&key.as_str()));
        let is_identity =
            ["node_id", "seed_servers", "empty_seed_starts_cluster", "data_directory"];
        if is_listener || key.starts_with("advertised_") || is_identity.contains(&key.as_str()) {
            context.refuse(&value, "Portwarden sets it", "use `listeners`, or remove it");
        }
    }
    for section in ["node", "rpk", "pandaproxy_client", "schema_registry_client"] {
        let value = written.get(section);
        refuse_credentials(context, &value);
        let section = if section == "node" { "redpanda" } else { section };
        // A client's section would start an API that is switched off.
        if let Some(own) = config.get_mut(section) {
            patch::merge(own, value.to_json());
        }
    }
}

fn refuse_credentials(context: &mut Context, mapping: &Value) {
    for (key, value) in mapping.entries() {
        if is_credential(&key) && !value.is_empty() {
            let help = "remove it, and let clients bring their own login";
            context.refuse(&value, "it would put a credential into a ConfigMap", help);
        }
        refuse_credentials(context, &value);
    }
}
