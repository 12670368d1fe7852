//! The fields that every program's spec has.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::{apps::v1::StatefulSetPersistentVolumeClaimRetentionPolicy, core::v1 as core},
    apimachinery::pkg::util::intstr::IntOrString,
};
use portwarden_workload::{DisruptionBudget, decode};
use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{DeserializeOwned, Error},
};
use serde_json::{Map, Value};

use crate::config::{SecretKey, Text};

pub type Labels = BTreeMap<String, String>;
/// Data that only passes through. The API server judges it.
pub type Mapping = Map<String, Value>;

/// The fields of every kind that runs one program.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Base {
    #[serde(flatten)]
    pub resource: ResourceFields,
    #[serde(flatten, deserialize_with = "flattened")]
    pub common: Common,
    #[serde(flatten, deserialize_with = "flattened")]
    pub reloader: Reloader,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Common {
    pub image: Image,
    pub component_version: Text,
    pub replica_count: Option<i32>,
    pub port: Text,
    pub extra_args: BTreeMap<String, Text>,
    pub extra_envs: Vec<core::EnvVar>,
    pub extra_envs_from: Vec<core::EnvFromSource>,
    pub log_level: String,
    pub log_format: String,
    pub resources: core::ResourceRequirements,
    pub use_default_resources: Option<bool>,
    pub secrets: Vec<String>,
    pub config_maps: Vec<String>,
    pub volumes: Vec<core::Volume>,
    pub volume_mounts: Vec<core::VolumeMount>,
    pub containers: Vec<core::Container>,
    pub init_containers: Vec<core::Container>,
    pub pod_metadata: Metadata,
    pub security_context: Option<SecurityContext>,
    pub use_strict_security: Option<bool>,
    pub disable_automount_service_account_token: bool,
    pub liveness_probe: Option<core::Probe>,
    pub readiness_probe: Option<core::Probe>,
    pub startup_probe: Option<core::Probe>,
    pub min_ready_seconds: Option<i32>,
    pub pre_stop_sleep_seconds: Option<u32>,
    pub revision_history_limit_count: Option<u32>,
    pub persistent_volume_claim_retention_policy:
        Option<StatefulSetPersistentVolumeClaimRetentionPolicy>,
    pub pod_disruption_budget: Option<Budget>,
    pub network_policy: Option<NetworkPolicy>,
    pub vpa: Option<VerticalScaling>,
    pub service_spec: Option<ServiceSpec>,
    /// Checked as the spec of the scrape object that it becomes.
    pub service_scrape_spec: Map<String, Value>,
    pub disable_self_service_scrape: Option<bool>,
    #[serde(flatten, deserialize_with = "flattened")]
    pub pod: PodFields,
}

/// The fields of a whole resource, which a VMCluster's parts share.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ResourceFields {
    pub paused: bool,
    pub service_account_name: String,
    pub managed_metadata: Metadata,
    pub license: License,
    pub use_legacy_naming: bool,
}

/// For the enterprise builds.
#[derive(Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct License {
    pub key: String,
    pub key_ref: SecretKey,
    pub force_offline: Option<bool>,
    pub reload_interval: String,
}

impl License {
    pub fn is_given(&self) -> bool {
        !self.key.is_empty() || self.key_ref.is_set()
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Budget {
    #[serde(flatten)]
    pub limits: DisruptionBudget,
    pub selector_labels: Labels,
    pub unhealthy_pod_eviction_policy: Option<String>,
}

/// The lists pass through to the policy.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NetworkPolicy {
    pub ingress: Vec<Mapping>,
    pub egress: Vec<Mapping>,
}

/// Passes through to a `HorizontalPodAutoscaler`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct HorizontalScaling {
    pub min_replicas: Option<u32>,
    pub max_replicas: u32,
    metrics: Option<Vec<Mapping>>,
    #[serde(rename(deserialize = "behaviour"))]
    behavior: Option<Mapping>,
}

/// Passes through to a `VerticalPodAutoscaler`.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct VerticalScaling {
    update_policy: Option<Mapping>,
    resource_policy: Option<Mapping>,
    recommenders: Option<Vec<Mapping>>,
}

/// Copied to the pod as they are.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PodFields {
    pub affinity: Option<core::Affinity>,
    pub dns_config: Option<core::PodDNSConfig>,
    pub dns_policy: Option<String>,
    pub enable_service_links: Option<bool>,
    pub host_aliases: Option<Vec<core::HostAlias>>,
    pub host_network: Option<bool>,
    pub image_pull_secrets: Option<Vec<core::LocalObjectReference>>,
    pub node_selector: Option<Labels>,
    pub priority_class_name: Option<String>,
    pub readiness_gates: Option<Vec<core::PodReadinessGate>>,
    pub runtime_class_name: Option<String>,
    pub scheduler_name: Option<String>,
    pub termination_grace_period_seconds: Option<i64>,
    pub tolerations: Option<Vec<core::Toleration>>,
    pub topology_spread_constraints: Option<Vec<core::TopologySpreadConstraint>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Image {
    pub repository: String,
    pub tag: Text,
    pub pull_policy: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Metadata {
    pub labels: Labels,
    pub annotations: Labels,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NamedMetadata {
    pub name: String,
    #[serde(flatten)]
    pub rest: Metadata,
}

/// The keys of a pod's and of a container's security context, in one object.
#[derive(Default, Deserialize, JsonSchema)]
pub struct SecurityContext {
    #[serde(flatten)]
    pub container: ContainerSecurity,
    #[serde(flatten, deserialize_with = "flattened")]
    pub pod: core::PodSecurityContext,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerSecurity {
    allow_privilege_escalation: Option<bool>,
    capabilities: Option<core::Capabilities>,
    privileged: Option<bool>,
    proc_mount: Option<String>,
    read_only_root_filesystem: Option<bool>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ServiceSpec {
    pub metadata: NamedMetadata,
    #[serde(rename = "spec")]
    pub patch: core::ServiceSpec,
    pub use_as_default: bool,
}

/// The fields of a program that reloads its config.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Reloader {
    #[serde(rename = "configReloaderImage")]
    pub image: String,
    #[serde(rename = "configReloaderImageTag")]
    pub image_tag: String,
    #[serde(rename = "configReloaderResources")]
    pub resources: core::ResourceRequirements,
    #[serde(rename = "configReloaderExtraArgs")]
    pub extra_args: BTreeMap<String, Text>,
    #[serde(rename = "configReloadAuthKeySecret")]
    pub auth_key: Option<SecretKey>,
    #[serde(rename = "useVMConfigReloader")]
    pub uses_own_program: Option<bool>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Storage {
    pub volume_claim_template: Option<Claim>,
    pub empty_dir: Option<core::EmptyDirVolumeSource>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Claim {
    /// These two only say what the rest is.
    #[serde(rename = "apiVersion")]
    _api_version: Option<ClaimVersion>,
    #[serde(rename = "kind")]
    _kind: Option<ClaimKind>,
    pub metadata: NamedMetadata,
    pub spec: core::PersistentVolumeClaimSpec,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum ClaimVersion {
    V1,
}

#[derive(Deserialize, JsonSchema)]
enum ClaimKind {
    PersistentVolumeClaim,
}

/// Who replaces a StatefulSet's pods: with `OnDelete`, our rollout controller.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum StatefulStrategy {
    #[default]
    #[serde(alias = "")]
    OnDelete,
    RollingUpdate,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct StatefulBehavior {
    pub max_unavailable: Option<IntOrString>,
}

/// How a Deployment's pods are replaced and counted.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Updates {
    pub update_strategy: DeploymentStrategy,
    pub rolling_update: RollingUpdate,
    pub hpa: Option<HorizontalScaling>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum DeploymentStrategy {
    #[default]
    RollingUpdate,
    Recreate,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RollingUpdate {
    pub max_unavailable: Option<IntOrString>,
    pub max_surge: Option<IntOrString>,
}

/// Go writes `""` for a string that is left out.
pub fn or<'a>(written: &'a str, default: &'a str) -> &'a str {
    if written.is_empty() { default } else { written }
}

/// Reads a flattened field through [`decode`]. Serde would use a deserializer of its own, and compile another copy of
/// the code for every type below it.
pub fn flattened<'de, D: Deserializer<'de>, T: DeserializeOwned>(from: D) -> Result<T, D::Error> {
    decode(&Value::deserialize(from)?).map_err(|error| D::Error::custom(error.message))
}
