//! Every field that the lowering reads. Any other is refused by name, so that none is dropped in silence.

use portwarden_model::quantity_value;

use super::context::Context;
use crate::{chart::Api, values::Value};

/// What a field must be, or what becomes of it.
#[derive(Clone, Copy)]
enum Shape {
    Text,
    Switch,
    Count,
    Quantity,
    Texts,
    Labels,
    /// A list of mappings that is passed on whole.
    List,
    /// A mapping that is passed on whole.
    Mapping,
    /// The step that reads it checks it.
    Checked,
    /// It may be anything while its `enabled` is false.
    OnlyOff(&'static str),
    /// The same, and otherwise its own fields are listed.
    Part,
    /// It has no effect, for this reason.
    Idle(&'static str),
}

use Shape::{
    Checked, Count, Idle, Labels, List, Mapping, OnlyOff, Part, Quantity, Switch, Text, Texts,
};

const AS_UPSTREAM: Shape = Idle("as under Redpanda's operator");
const OWN_WORK: Shape = Idle("Portwarden needs no such helper");
const BY_HAND: Shape = OnlyOff("set enabled to false, and see the manual for a lost disk");

/// The shape, the parents and their keys. Lists are separated by spaces, and `*` stands for an API or a name.
const FIELDS: &[(Shape, &str, &str)] = &[
    (Text, "", "nameOverride fullnameOverride fullNameOverride clusterDomain license_key"),
    (Labels, "", "commonLabels nodeSelector"),
    (Mapping, "", "affinity"),
    (Checked, "", "tolerations imagePullSecrets"),
    (OWN_WORK, "", "post_install_job post_upgrade_job tests rbac"),
    (AS_UPSTREAM, "", "force global"),
    (OnlyOff("set enabled to false, and run it from its own chart"), "", "connectors"),
    (Text, "image", "repository pullPolicy"),
    (Checked, "image statefulset.initContainerImage", "tag"),
    (Text, "enterprise", "license"),
    (Text, "enterprise.licenseSecretRef", "name key"),
    (Text, "license_secret_ref", "secret_name secret_key"),
    (Switch, "rackAwareness", "enabled"),
    (Text, "rackAwareness", "nodeAnnotation"),
    (Text, "logging", "logLevel"),
    (Switch, "logging.usageStats", "enabled"),
    (Text, "logging.usageStats", "clusterId"),
    (AS_UPSTREAM, "logging.usageStats", "organization"),
    (Switch, "auditLogging", "enabled"),
    (AS_UPSTREAM, "auditLogging", "listener"),
    (Texts, "auditLogging", "enabledEventTypes excludedTopics excludedPrincipals"),
    (Count, "auditLogging", "partitions replicationFactor clientMaxBufferSize"),
    (Count, "auditLogging", "queueDrainIntervalMs queueMaxBufferSizePerShard"),
    (Switch, "monitoring", "enabled enableHttp2"),
    (Text, "monitoring", "scrapeInterval"),
    (Labels, "monitoring", "labels"),
    (Mapping, "monitoring", "tlsConfig"),
    (Switch, "serviceAccount", "create automountServiceAccountToken"),
    (Text, "serviceAccount service", "name"),
    (Labels, "serviceAccount service.internal external statefulset", "annotations"),
    // Accounts and certificates
    (Checked, "auth.sasl", "enabled users"),
    (Text, "auth.sasl", "mechanism secretRef"),
    (Text, "auth.sasl.bootstrapUser", "name mechanism password"),
    (Text, "auth.sasl.bootstrapUser.secretKeyRef", "name key"),
    (Checked, "tls", "enabled"),
    (Switch, "tls.certs.*", "caEnabled applyInternalDNSNames"),
    (AS_UPSTREAM, "tls.certs.*", "enabled"),
    (Text, "tls.certs.*", "duration"),
    (Text, "tls.certs.*.secretRef tls.certs.*.clientSecretRef", "name"),
    (Text, "tls.certs.*.issuerRef", "name kind group"),
    // Listeners
    (Checked, "external", "enabled type"),
    (Switch, "external.service external.externalDns", "enabled"),
    (Text, "external", "domain prefixTemplate"),
    (Texts, "external", "addresses sourceRanges"),
    (OnlyOff("set enabled to false, and route to the Services"), "external", "gateway"),
    (Checked, "listeners.* listeners.*.external.*", "enabled port"),
    (Text, "listeners.* listeners.*.external.*", "authenticationMethod appProtocol"),
    (AS_UPSTREAM, "listeners.*", "prefixTemplate kafkaEndpoint"),
    (Checked, "listeners.*.external.*", "advertisedPorts nodePort type"),
    (Text, "listeners.*.external.*", "prefixTemplate"),
    (Checked, "listeners.*.tls listeners.*.external.*.tls", "enabled requireClientAuth"),
    (Text, "listeners.*.tls listeners.*.external.*.tls", "cert"),
    (Mapping, "listeners.*.tls listeners.*.external.*.tls", "trustStore"),
    // The broker's config
    (Mapping, "config", "cluster tunable node rpk extraClusterConfiguration"),
    (Mapping, "config", "pandaproxy_client schema_registry_client"),
    (Quantity, "resources.cpu", "cores"),
    (Switch, "resources.cpu", "overprovisioned"),
    (Switch, "resources.memory", "enable_memory_locking"),
    (Quantity, "resources.memory.container", "min max"),
    (Quantity, "resources.memory.redpanda", "memory reserveMemory"),
    (Quantity, "resources.requests resources.limits", "*"),
    (Switch, "tuning", "tune_aio_events tune_clocksource tune_ballast_file apply_host_tuners"),
    (Text, "tuning", "ballast_file_path ballast_file_size well_known_io"),
    (AS_UPSTREAM, "tuning", "resources extraVolumeMounts"),
    // Storage
    (Text, "storage storage.tiered", "hostPath"),
    (Text, "storage.tiered", "mountType"),
    (Mapping, "storage.tiered", "config"),
    (Mapping, "storage", "tieredConfig"),
    (OnlyOff("use storage.tiered.mountType"), "storage", "tieredStoragePersistentVolume"),
    (Switch, "storage.persistentVolume", "enabled"),
    (Quantity, "storage.persistentVolume", "size"),
    (Text, "storage.persistentVolume", "storageClass nameOverwrite"),
    (Labels, "storage.persistentVolume storage.tiered.persistentVolume", "labels annotations"),
    (Text, "storage.tiered.persistentVolume", "storageClass"),
    (AS_UPSTREAM, "storage.tiered.persistentVolume", "enabled size"),
    (Text, "storage.tiered.credentialsSecretRef.accessKey", "name key configurationKey"),
    (Text, "storage.tiered.credentialsSecretRef.secretKey", "name key configurationKey"),
    (Text, "statefulset.persistentVolumeClaimRetentionPolicy", "whenDeleted whenScaled"),
    // Pods
    (Labels, "podTemplate statefulset.podTemplate", "labels annotations"),
    (Mapping, "podTemplate statefulset.podTemplate", "spec"),
    (Checked, "statefulset", "replicas tolerations topologySpreadConstraints"),
    (Checked, "statefulset", "extraVolumes extraVolumeMounts"),
    (Labels, "statefulset", "additionalSelectorLabels nodeSelector"),
    (Texts, "statefulset", "additionalRedpandaCmdFlags"),
    (Text, "statefulset", "priorityClassName"),
    (Count, "statefulset", "terminationGracePeriodSeconds"),
    (Mapping, "statefulset", "podAffinity securityContext podSecurityContext"),
    (Mapping, "statefulset", "startupProbe livenessProbe readinessProbe"),
    (AS_UPSTREAM, "statefulset", "updateStrategy skipChown"),
    (Count, "statefulset.budget", "maxUnavailable"),
    (Text, "statefulset.podAntiAffinity", "type topologyKey"),
    (Count, "statefulset.podAntiAffinity", "weight"),
    (Mapping, "statefulset.podAntiAffinity", "custom"),
    (Text, "statefulset.initContainerImage", "repository"),
    (Checked, "statefulset.initContainers", "extraInitContainers"),
    (Switch, "statefulset.initContainers.*", "enabled"),
    (Text, "statefulset.initContainers.*", "expectedFS"),
    (Mapping, "statefulset.initContainers.*", "resources"),
    (Checked, "statefulset.initContainers.*", "extraVolumeMounts"),
    (OWN_WORK, "statefulset.initContainers.*", "additionalCLIArgs"),
    (OWN_WORK, "statefulset.sideCars", "image args resources securityContext extraVolumeMounts"),
    (OWN_WORK, "statefulset.sideCars", "configWatcher rpkProfileWatcher rpkStatus"),
    (BY_HAND, "statefulset.sideCars", "controllers pvcUnbinder brokerDecommissioner"),
    // Console
    (Part, "", "console"),
    (Switch, "console", "enabled automountServiceAccountToken"),
    (Count, "console", "replicaCount"),
    (Text, "console", "nameOverride fullnameOverride priorityClassName"),
    (Labels, "console", "commonLabels podLabels podAnnotations nodeSelector"),
    (Labels, "console console.service console.ingress console.serviceAccount", "annotations"),
    (Mapping, "console", "config resources affinity securityContext podSecurityContext"),
    (Mapping, "console", "livenessProbe readinessProbe"),
    (List, "console", "imagePullSecrets tolerations topologySpreadConstraints extraContainers"),
    (List, "console", "extraEnv extraEnvFrom extraVolumes extraVolumeMounts"),
    (Text, "console.image", "registry repository tag pullPolicy"),
    (Texts, "console.deployment", "command extraArgs"),
    (Switch, "console.serviceAccount", "create"),
    (Text, "console.serviceAccount", "name"),
    (Text, "console.service", "type"),
    (Count, "console.service", "port targetPort nodePort"),
    (Switch, "console.ingress", "enabled"),
    (Text, "console.ingress", "className"),
    (List, "console.ingress", "hosts tls"),
    (Checked, "console.configmap console.deployment console.secret", "create"),
    (OWN_WORK, "console", "tests"),
    (
        OnlyOff("set enabled to false, and make that object yourself"),
        "console",
        "autoscaling gateway monitoring",
    ),
];

/// The mappings whose keys are the user's own.
const OPEN: [&str; 4] =
    ["tls.certs", "listeners.*.external", "resources.requests", "resources.limits"];

pub(super) fn check(context: &mut Context) {
    let mut walk = Walk { context, unsupported: Vec::new(), idle: Vec::new() };
    walk.mapping(walk.context.values, "");
    let Walk { unsupported, mut idle, .. } = walk;
    idle.sort();
    for group in idle.chunk_by(|one, next| one.0 == next.0) {
        let paths: Vec<_> = group.iter().map(|(_, path)| path.as_str()).collect();
        context.note(format!("no effect, {}: {}", group[0].0, paths.join(", ")));
    }
    if !unsupported.is_empty() {
        context.note(format!("left out: {}", unsupported.join(", ")));
    }
}

struct Walk<'c, 'a> {
    context: &'c mut Context<'a>,
    unsupported: Vec<String>,
    /// The reason and the path.
    idle: Vec<(&'static str, String)>,
}

impl Walk<'_, '_> {
    fn mapping(&mut self, mapping: &Value, pattern: &str) {
        for (key, value) in mapping.entries() {
            if !value.is_written() || value.is_empty() {
                continue;
            }
            let key = if is_wild(pattern, &key) { "*" } else { &key };
            let inner = [pattern, key].join(if pattern.is_empty() { "" } else { "." });
            match shape_of(pattern, key) {
                Some(Part) if value.get("enabled").as_bool() == Some(false) => {}
                Some(Part) if value.is_mapping() => self.mapping(&value, &inner),
                Some(shape) => self.field(&value, shape),
                None if key.contains('.') || !is_parent(&inner) => {
                    self.unsupported(&value, "remove it, or correct its name");
                }
                None if value.is_mapping() => self.mapping(&value, &inner),
                None => self.field(&value, Mapping),
            }
        }
    }

    fn field(&mut self, value: &Value, shape: Shape) {
        let is_text = |value: &Value| value.as_text().is_some();
        let (fits, expected) = match shape {
            Text => (value.as_str().is_some(), "a string"),
            Switch => (value.as_bool().is_some(), "true or false"),
            Count => (value.as_i64() >= Some(0), "a whole number"),
            Quantity => {
                let amount = value.as_text().and_then(|text| quantity_value(&text));
                (amount.is_some_and(|amount| amount >= 0.0), "a quantity, such as 2 or 20Gi")
            }
            Texts => (value.is_list() && value.items().iter().all(is_text), "a list of strings"),
            Labels => {
                let is_flat = value.entries().iter().all(|(_, value)| is_text(value));
                (value.is_mapping() && is_flat, "a mapping of strings")
            }
            Mapping | Part => (value.is_mapping(), "a mapping"),
            List => (
                value.is_list() && value.items().iter().all(Value::is_mapping),
                "a list of mappings",
            ),
            Checked => return,
            OnlyOff(_) if !value.get("enabled").is_true() && value.is_mapping() => return,
            OnlyOff(help) => return self.unsupported(value, help),
            Idle(why) => return self.idle.push((why, value.path.clone())),
        };
        if !fits {
            self.context.refuse(value, "it has the wrong type", &format!("it must be {expected}"));
        }
    }

    fn unsupported(&mut self, value: &Value, help: &str) {
        if self.context.options.is_import {
            self.unsupported.push(value.path.clone());
        } else {
            self.context.refuse(value, "Portwarden does not support it", help);
        }
    }
}

fn is_wild(pattern: &str, key: &str) -> bool {
    match pattern {
        "listeners" => Api::ALL.iter().any(|api| api.key() == key),
        "statefulset.initContainers" => super::init::SETTINGS.contains(&key),
        _ => OPEN.contains(&pattern),
    }
}

fn shape_of(pattern: &str, key: &str) -> Option<Shape> {
    let has = |list: &str, item| list.split(' ').any(|listed| listed == item);
    let row = FIELDS.iter().find(|(_, parents, keys)| has(parents, pattern) && has(keys, key));
    row.map(|(shape, ..)| *shape)
}

fn is_parent(pattern: &str) -> bool {
    let mut parents = FIELDS.iter().flat_map(|(_, parents, _)| parents.split(' '));
    parents.any(|parent| {
        parent.strip_prefix(pattern).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    })
}
