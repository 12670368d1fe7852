//! Nothing is ignored: a field either changes the output or is refused.

use std::{collections::BTreeSet, fs};

use portwarden_model::ObjectRef;
use portwarden_victoriametrics::config::{Child, Kind, Outcome};
use portwarden_workload::Input;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Cluster, describe, object, parse};

/// The objects of `every_field.yaml`, and all that they refer to.
pub struct Samples {
    pub objects: Vec<Value>,
    pub cluster: Cluster,
    pub directory: TempDir,
}

pub fn samples() -> Samples {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().to_str().unwrap();
    let pair = rcgen::generate_simple_self_signed(["example.test".into()]).unwrap();
    let [cert, key] = [
        pem("CERTIFICATE", pair.cert.der()),
        pem("PRIVATE KEY", &pair.signing_key.serialize_der()),
    ];
    let data = [
        ("token", "hunter2"),
        ("cert", cert.as_str()),
        ("key", key.as_str()),
        ("public", "-----BEGIN PUBLIC KEY-----"),
    ];
    for (name, text) in data {
        fs::write(directory.path().join(name), text).unwrap();
    }
    let mut cluster = Cluster::with(&[])
        .secret("monitoring/keys", &data)
        .input(Input::config_map, "monitoring/keys", Some(&data))
        .input(Input::secret, "monitoring/vmuser-sample", None);
    cluster.directory = path.into();
    let store = ObjectRef::new("VMSingle", Some("elsewhere"), "store");
    cluster.observed.backends.insert(store, "http://store.invalid:8429".into());

    let fixture = parse(&include_str!("every_field.yaml").replace("DIRECTORY", path));
    let mut requests = fixture["requests"].as_array().unwrap().clone();
    requests.push(json!({"followRedirects": false}));
    let proxies = fixture["proxies"]
        .as_array()
        .unwrap()
        .iter()
        .map(|proxy| json!({"proxyURL": "http://proxy.invalid", "proxy_client_config": proxy}));
    let mut objects =
        discoveries(&fixture["sources"], &[requests.clone(), proxies.clone().collect()].concat());
    requests.extend(proxies.map(|mut request| {
        let proxy = remove(&mut request, "/proxy_client_config");
        request["vm_scrape_params"] = json!({"proxy_client_config": proxy});
        request
    }));
    for (kind, entry) in fixture["kinds"].as_object().unwrap() {
        let mut specs = entry["specs"].as_array().unwrap().clone();
        for request in &requests {
            let Some(place) = entry["request"].as_str() else { break };
            let mut spec = specs[0].clone();
            spec.pointer_mut(place)
                .unwrap()
                .as_object_mut()
                .unwrap()
                .extend(request.as_object().unwrap().clone());
            specs.push(spec);
        }
        objects
            .extend(specs.iter().map(|spec| object(kind, "monitoring/sample", &spec.to_string())));
    }
    Samples { objects, cluster, directory }
}

/// For each kind of discovery, a scrape config with each of the `connections` that it can have.
fn discoveries(sources: &Value, connections: &[Value]) -> Vec<Value> {
    let schema = Kind::VMScrapeConfig.spec_schema().unwrap().to_value();
    let mut specs = Vec::new();
    for (name, entries) in sources.as_object().unwrap() {
        let known = &schema["properties"][name]["items"]["properties"];
        for connection in connections {
            let mut entries = entries.clone();
            let fields = connection.as_object().unwrap().clone().into_iter();
            entries[0]
                .as_object_mut()
                .unwrap()
                .extend(fields.filter(|(key, _)| known[key].is_object()));
            specs.push(json!({name: entries}));
        }
    }
    specs.dedup();
    specs
        .iter()
        .map(|spec| object("VMScrapeConfig", "monitoring/sample", &spec.to_string()))
        .collect()
}

pub fn pem(label: &str, der: &[u8]) -> String {
    use base64::{Engine, prelude::BASE64_STANDARD};
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", BASE64_STANDARD.encode(der))
}

pub fn remove(object: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, key) = pointer.rsplit_once('/')?;
    object.pointer_mut(parent)?.as_object_mut()?.remove(key)
}

/// The pointers of the fields that have none below them, with `*` for an index.
fn leaves(schema: &Value, pointer: String, found: &mut Vec<String>) {
    if let Some(properties) = schema["properties"].as_object() {
        for (name, schema) in properties {
            assert!(schema["description"].is_string(), "{pointer}/{name} has no description");
            leaves(schema, format!("{pointer}/{name}"), found);
        }
    } else if schema["items"]["properties"].is_object() {
        leaves(&schema["items"], pointer + "/*", found);
    } else {
        found.push(pointer);
    }
}

/// Where `object` has the field `leaf`.
fn places(object: &Value, leaf: &str) -> Vec<String> {
    let Some((list, rest)) = leaf.split_once("/*") else {
        return object.pointer(leaf).map(|_| leaf.into()).into_iter().collect();
    };
    let length = object.pointer(list).and_then(Value::as_array).map_or(0, Vec::len);
    (0..length).flat_map(|index| places(object, &format!("{list}/{index}{rest}"))).collect()
}

#[test]
fn every_field_of_every_kind_changes_the_output() {
    let Samples { objects, mut cluster, directory: _directory } = samples();
    let mut output = |object: &Value| {
        cluster.replace_children(std::slice::from_ref(object));
        let generated = cluster.generate();
        let files: Vec<_> = generated.files().map(|(_, text)| text.to_owned()).collect();
        (generated.verdicts[0].outcome.clone(), files, generated.user_secrets)
    };
    let outputs: Vec<_> = objects.iter().map(&mut output).collect();
    for (object, (outcome, ..)) in objects.iter().zip(&outputs) {
        assert_eq!(*outcome, Outcome::Applied, "{object}");
    }
    let mut idle = BTreeSet::new();
    // `alertmanager.rs` tries the fields of its kind.
    for &kind in Kind::ALL.iter().filter(|kind| **kind != Kind::VMAlertmanagerConfig) {
        let mut fields = Vec::new();
        kind.spec_schema().inspect(|schema| leaves(schema.as_value(), "/spec".into(), &mut fields));
        // `optional` acts only on a missing key, which `tenants.rs` tries. `discovery.rs` has agents with classes.
        // `users/routes.rs` has a VMAuth with named routes.
        let needs_parent = ["/spec/scrapeClass", "/spec/targetRefs/*/name"];
        fields
            .retain(|leaf| !leaf.ends_with("/optional") && !needs_parent.contains(&leaf.as_str()));
        for leaf in &fields {
            let mut samples =
                objects.iter().zip(&outputs).filter(|(object, _)| object["kind"] == kind.as_str());
            let matters = samples.any(|(object, whole)| {
                places(object, leaf).iter().any(|place| {
                    let mut without = object.clone();
                    remove(&mut without, place);
                    output(&without) != *whole
                })
            });
            idle.extend((!matters).then(|| format!("{} {leaf}", kind.as_str())));
        }
    }
    assert_eq!(idle, BTreeSet::new());
}

fn faults(kind: &str, spec: &str) -> Vec<String> {
    Child::from_json(&object(kind, "shop/web", spec))
        .unwrap()
        .faults()
        .iter()
        .map(describe)
        .collect()
}

#[test]
fn an_unsupported_field_is_refused_by_its_path() {
    let spec = "{targetLimit: 1, endpoints: [{port: web}, {enableHttp2: false, tlsConfig: {minVersion: TLS13}}]}";
    let lacking = [
        "spec.endpoints[1].enableHttp2",
        "spec.endpoints[1].tlsConfig.minVersion",
        "spec.targetLimit",
    ];
    assert_eq!(
        faults("VMServiceScrape", spec),
        lacking.map(|field| format!("{field}: Portwarden does not implement this field"))
    );
}

#[test]
fn empty_values_from_charts_and_go_clients_count_as_unset() {
    let endpoint = "{port: web, interval: '', params: null, tlsConfig: {ca: {}}, bearerTokenSecret: {key: ''}, basicAuth: {}}";
    assert_eq!(
        faults(
            "VMServiceScrape",
            &format!("{{scrapeClass: '', bodySizeLimit: '', endpoints: [{endpoint}]}}")
        ),
        [""; 0]
    );
}

#[test]
fn both_spellings_of_a_field_are_one_field() {
    let with = |rule| faults("VMNodeScrape", &format!("relabelConfigs: [{{{rule}}}]"));
    assert_eq!(with("action: keep, source_labels: [a]"), [""; 0]);
    assert_eq!(with("target_label: a, targetLabel: a"), [""; 0]);
    assert_eq!(
        with("target_label: a, targetLabel: b"),
        ["spec.relabelConfigs[0].target_label: is given in two spellings, with different values"]
    );
}

#[test]
fn a_wrong_type_is_named_without_its_value() {
    assert_eq!(faults("VMUser", "password: 123456"), ["spec.password: must be a string"]);
    assert_eq!(
        faults("VMNodeScrape", "sampleLimit: -1"),
        ["spec.sampleLimit: must be a whole number, 0 or more"]
    );
    assert_eq!(
        faults("VMServiceScrape", "discoveryRole: pods"),
        ["spec.discoveryRole: must be one of endpoints, service, endpointslice, endpointslices"]
    );
}
