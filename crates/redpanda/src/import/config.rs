//! The listener sections of `redpanda.yaml`.

use serde_json::{Value as Json, json};

use super::{
    host,
    importer::Importer,
    listeners::Chosen,
    pod::{DATA_DIRECTORY, NAMESPACE_MARK},
    security,
};
use crate::chart::Api;

/// The section of an API, and the keys of its listeners and of their TLS settings.
fn keys(api: Api) -> [&'static str; 3] {
    match api {
        Api::Admin => ["redpanda", "admin", "admin_api_tls"],
        Api::Kafka => ["redpanda", "kafka_api", "kafka_api_tls"],
        Api::Http => ["pandaproxy", "pandaproxy_api", "pandaproxy_api_tls"],
        Api::SchemaRegistry => {
            ["schema_registry", "schema_registry_api", "schema_registry_api_tls"]
        }
        Api::Rpc => ["redpanda", "rpc_server", "rpc_server_tls"],
    }
}

/// The ConfigMap's data.
pub(super) fn files(importer: &mut Importer, chosen: &[Chosen]) -> Json {
    let mut config =
        json!({"redpanda": {"data_directory": DATA_DIRECTORY, "empty_seed_starts_cluster": false}});
    for one in chosen {
        add_listener(importer, one, &mut config);
    }
    add_peers(importer, chosen, &mut config);
    portwarden_workload::drop_nulls(&mut config);
    let properties = security::cluster_properties(importer);
    let mut text = |json: &Json| {
        serde_saphyr::to_string(json).unwrap_or_else(|error| {
            let why = format!("no YAML can be written: {error}");
            importer.refuse(&importer.merged.values, &why, "");
            String::new()
        })
    };
    json!({"redpanda.yaml": text(&config), "bootstrap.yaml": text(&properties)})
}

fn add_listener(importer: &mut Importer, chosen: &Chosen, config: &mut Json) {
    let listener = chosen.listener;
    let [section, bound_key, tls_key] = keys(listener.api);
    let address = |prefix: &str| {
        let [address, port] =
            ["HOST", "PORT"].map(|part| chosen.variable(&format!("{prefix}{part}")));
        json!({"address": address, "port": port})
    };
    let mut bound = address("");
    bound["authentication_method"] = security::authentication(importer, listener);
    let advertised_key = if listener.api == Api::Rpc {
        "advertised_rpc_api".to_owned()
    } else {
        format!("advertised_{bound_key}")
    };
    for (key, entry) in [
        (bound_key, Some(bound)),
        (tls_key, security::tls(importer, listener)),
        (&advertised_key, chosen.is_advertised().then(|| address("ADVERTISED_"))),
    ] {
        let (Some(mut entry), place) = (entry, &mut config[section][key]) else { continue };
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

/// How brokers find each other, and how the HTTP proxy and the schema registry find them.
fn add_peers(importer: &mut Importer, chosen: &[Chosen], config: &mut Json) {
    let merged = importer.merged;
    let internal =
        |api| chosen.iter().find(|one| one.listener.api == api && !one.listener.is_external);
    let (Some(rpc), Some(kafka)) = (internal(Api::Rpc), internal(Api::Kafka)) else { return };
    let pods = (0..merged.replicas()).map(|ordinal| format!("{}-{ordinal}", merged.full_name()));
    let hosts: Vec<_> = pods.map(|pod| host::internal(importer, &pod, NAMESPACE_MARK)).collect();
    let address =
        |host: &String, of: &Chosen| json!({"address": host, "port": of.variable("PORT")});
    config["redpanda"]["seed_servers"] =
        hosts.iter().map(|host| json!({"host": address(host, rpc)})).collect();

    let mut secured = config["redpanda"]["kafka_api_tls"].as_array().into_iter().flatten();
    let tls = secured.find(|tls| tls["name"] == kafka.listener.name).cloned();
    let client = json!({
        "brokers": hosts.iter().map(|host| address(host, kafka)).collect::<Json>(),
        "broker_tls": tls.as_ref().map(|tls| json!({"enabled": true, "truststore_file": tls["truststore_file"]})),
    });
    for api in [Api::Http, Api::SchemaRegistry].into_iter().filter(|api| internal(*api).is_some()) {
        config[format!("{}_client", keys(api)[0])] = client.clone();
        if tls.as_ref().is_some_and(|tls| tls["require_client_auth"] == true) {
            let why = "the HTTP proxy and the schema registry would need a client certificate";
            let help = "disable those two, or import without it and then add their broker_tls to the ConfigMap";
            importer.refuse(&kafka.listener.value.at("tls.requireClientAuth"), why, help);
        }
    }
}
