//! Cluster properties. A new cluster reads them from `.bootstrap.yaml`, and a running one gets them through its admin API.

use std::collections::BTreeMap;

use portwarden_model::{base64, names::CREDENTIALS_ANNOTATION};
use serde_json::{Value as Json, json};

use super::{accounts::Accounts, context::Context, first, is_plain_name, storage};
use crate::{key::Key, values::Value};

const GIB: u64 = 1 << 30;
/// It stands among the tiered storage's properties, but is one of the node.
pub(super) const CACHE_DIRECTORY: &str = "cloud_storage_cache_directory";
const ADMIN_LOGIN: &str = "admin_api_require_auth";
/// Where the chart departs from the broker's own defaults.
const TUNED: [(&str, u64); 5] = [
    ("log_segment_size_min", 16 << 20),
    ("log_segment_size_max", 256 << 20),
    ("compacted_log_segment_size", 64 << 20),
    ("max_compacted_log_segment_size", 512 << 20),
    ("kafka_connection_rate_limit", 1000),
];
const AUDIT: [(&str, &str); 8] = [
    ("partitions", "audit_log_num_partitions"),
    ("replicationFactor", "audit_log_replication_factor"),
    ("clientMaxBufferSize", "audit_client_max_buffer_size"),
    ("queueDrainIntervalMs", "audit_queue_drain_interval_ms"),
    ("queueMaxBufferSizePerShard", "audit_queue_max_buffer_size_per_shard"),
    ("enabledEventTypes", "audit_enabled_event_types"),
    ("excludedTopics", "audit_excluded_topics"),
    ("excludedPrincipals", "audit_excluded_principals"),
];

/// What the cluster is to be told. It has no `Debug`, as it holds credentials.
#[derive(Default)]
pub(crate) struct Properties {
    pub values: BTreeMap<String, Source>,
    pub license: Option<Source>,
}

/// Where a value is.
pub(crate) enum Source {
    Written(Json),
    Kept {
        key: Key,
        /// Whether it is YAML, and not one string.
        is_yaml: bool,
        is_optional: bool,
    },
}

impl Source {
    fn secret(key: Key) -> Self {
        Self::Kept { key, is_yaml: false, is_optional: false }
    }
}

impl Properties {
    fn set(&mut self, name: &str, value: Json) {
        self.values.insert(name.to_owned(), Source::Written(value));
    }

    fn set_all(&mut self, context: &mut Context, mapping: &Value) {
        for (name, value) in mapping.entries() {
            check_name(context, &name, &value);
            if value.to_json() != "" {
                self.set(&name, value.to_json());
            }
        }
    }

    /// Whether the admin API answers only a superuser.
    pub fn requires_login(&self) -> bool {
        matches!(self.values.get(ADMIN_LOGIN), Some(Source::Written(Json::Bool(true))))
    }

    /// The lines of `.bootstrap.yaml` for the written values that are credentials, or for those that are not.
    pub fn bootstrap(&self, of_credentials: bool) -> String {
        let line = |(name, source): (&String, &Source)| match source {
            Source::Written(value) if is_credential(name) == of_credentials => {
                Some(format!("{name}: {value}\n"))
            }
            _ => None,
        };
        self.values.iter().filter_map(line).collect()
    }

    pub(super) fn secret(&self, context: &Context) -> Option<Json> {
        let lines = Some(self.bootstrap(true)).filter(|lines| !lines.is_empty())?;
        Some(credentials(context, &secret_name(context), "bootstrap.yaml", &lines))
    }

    /// The projected volume from which `broker.sh` adds credentials to `.bootstrap.yaml`.
    pub(super) fn volume(&self, context: &Context) -> Json {
        let kept = self.values.iter().filter_map(|(name, source)| match source {
            Source::Written(_) => None,
            Source::Kept { key, is_yaml, is_optional } => {
                let form = if *is_yaml { "yaml" } else { "text" };
                Some(key.projected(&format!("{form}/{name}"), *is_optional))
            }
        });
        // It is there even when empty, so that the first credential restarts no broker.
        let written = json!({"secret": {"name": secret_name(context), "optional": true}});
        let sources: Json = [written].into_iter().chain(kept).collect();
        json!({"sources": sources})
    }
}

fn secret_name(context: &Context) -> String {
    format!("{}-properties", context.name)
}

/// A Secret that is never printed.
pub(super) fn credentials(context: &Context, name: &str, key: &str, text: &str) -> Json {
    let mut secret = context.object("v1", "Secret", name);
    secret["metadata"]["annotations"] = json!({CREDENTIALS_ANNOTATION: "true"});
    secret["data"] = json!({key: base64::encode(text)});
    secret
}

pub(crate) fn is_credential(name: &str) -> bool {
    let last = name.rsplit(['_', '.']).next().unwrap_or_default();
    ["key", "token", "secret", "password", "pass", "credentials"].contains(&last)
}

fn check_name(context: &mut Context, name: &str, value: &Value) {
    if !is_plain_name(name) {
        context.refuse(value, "no property has such a name", "correct it");
    }
}

/// The cluster's properties, and the node's cache directory if the values put it among them. Later ones win.
pub(super) fn of(context: &mut Context, accounts: Option<&Accounts>) -> (Properties, Option<Json>) {
    let (values, mut properties) = (context.values, Properties::default());
    implied(context, &mut properties);
    tiered(context, &mut properties);
    for section in ["cluster", "tunable"] {
        properties.set_all(context, &values.get("config").get(section));
    }
    if let Some(accounts) = accounts {
        secure(context, accounts, &mut properties);
    }
    for (name, value) in values.at("config.extraClusterConfiguration").entries() {
        check_name(context, &name, &value);
        properties.values.extend(extra(context, &value).map(|source| (name, source)));
    }
    properties.license = license(values);
    let cache_directory = match properties.values.remove(CACHE_DIRECTORY) {
        Some(Source::Written(directory)) => Some(directory),
        _ => None,
    };
    (properties, cache_directory)
}

/// Those that follow from other values.
fn implied(context: &Context, properties: &mut Properties) {
    let values = context.values;
    for (name, value) in TUNED {
        properties.set(name, json!(value));
    }
    // Left on from a time with SASL, it would shut everyone out.
    if !context.merged.has_sasl() {
        properties.set(ADMIN_LOGIN, json!(false));
    }
    properties.set("enable_sasl", json!(false));
    properties.set("kafka_enable_authorization", json!(false));
    properties.set("enable_rack_awareness", json!(values.at("rackAwareness.enabled").is_true()));
    let volume = values.at("storage.persistentVolume");
    let size = volume.get("size").bytes().filter(|_| volume.get("enabled").is_true());
    properties.set(
        "storage_min_free_bytes",
        json!(size.map_or(5 * GIB, |size| (size / 20).min(5 * GIB))),
    );
    if context.replicas() >= 3 {
        properties.set("default_topic_replications", json!(3));
    }
    for (key, name) in [("enabled", "enable_metrics_reporter"), ("clusterId", "cluster_id")] {
        let value = values.at("logging.usageStats").get(key);
        if !value.is_empty() {
            properties.set(name, value.to_json());
        }
    }
    let audit = values.get("auditLogging");
    if let Some(is_on) = audit.get("enabled").as_bool() {
        properties.set("audit_enabled", json!(is_on && context.merged.has_sasl()));
        let settings = AUDIT.map(|(key, name)| (audit.get(key), name));
        for (value, name) in settings.iter().filter(|(value, _)| is_on && !value.is_empty()) {
            properties.set(name, value.to_json());
        }
    }
}

fn tiered(context: &mut Context, properties: &mut Properties) {
    let (tiered, config) = (context.values.at("storage.tiered"), storage::tiered_config(context));
    properties.set_all(context, &config);
    if config.get("cloud_storage_enabled").exists() {
        properties.set("cloud_storage_enabled", json!(storage::is_tiered(context)));
    }
    if let Some(bytes) = config.get("cloud_storage_cache_size").bytes() {
        properties.set("cloud_storage_cache_size", json!(bytes));
    }
    let is_azure = !config.get("cloud_storage_azure_container").is_empty();
    let secret_key =
        if is_azure { "cloud_storage_azure_shared_key" } else { "cloud_storage_secret_key" };
    for (field, name) in [("accessKey", "cloud_storage_access_key"), ("secretKey", secret_key)] {
        let reference = tiered.get("credentialsSecretRef").get(field);
        let Some(key) = Key::named(&reference) else { continue };
        // Copies of the chart's values spell out the name for S3, even on Azure.
        let stated = reference.get("configurationKey").as_str().filter(|_| !is_azure);
        let name = stated.unwrap_or(name);
        check_name(context, name, &reference.get("configurationKey"));
        properties.values.entry(name.to_owned()).or_insert(Source::secret(key));
    }
}

fn secure(context: &mut Context, accounts: &Accounts, properties: &mut Properties) {
    for name in ["enable_sasl", "kafka_enable_authorization"] {
        let stated = context.values.at("config.cluster").get(name);
        if stated.as_bool() == Some(false) {
            context.note(format!("no effect while auth.sasl.enabled is true: {}", stated.path));
        }
        properties.set(name, json!(true));
    }
    let stated = context.values.at("config.cluster.superusers").items();
    let mut names = vec![accounts.bootstrap.name.clone()];
    names.extend(accounts.listed.iter().map(|user| user.name.clone()));
    names.extend(stated.iter().filter_map(Value::as_text));
    properties.set("superusers", json!(std::collections::BTreeSet::from_iter(names)));
}

fn extra(context: &mut Context, value: &Value) -> Option<Source> {
    let source = match value.get("repr").as_text() {
        Some(yaml) => serde_saphyr::from_str(&yaml).ok().map(Source::Written),
        None => Key::selected_by(value).map(|key| {
            let mut references = ["secretKeyRef", "configMapKeyRef"].into_iter();
            let is_optional = references.any(|field| value.get(field).get("optional").is_true());
            Source::Kept { key, is_yaml: value.get("useRawValue").is_true(), is_optional }
        }),
    };
    if source.is_none() {
        let help = "give YAML as repr, or a configMapKeyRef or secretKeyRef";
        context.refuse(value, "its value cannot be read", help);
    }
    source
}

fn license(values: &Value) -> Option<Source> {
    let written = first(values, &["enterprise.license", "license_key"]);
    let older = values.get("license_secret_ref");
    let older = older.get("secret_name").as_str().zip(older.get("secret_key").as_str());
    let kept = Key::named(&values.at("enterprise.licenseSecretRef"))
        .or(older.map(|(name, key)| Key::secret(name, key)));
    written.map(|license| Source::Written(license.to_json())).or(kept.map(Source::secret))
}
