use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{EnvVar, SecurityContext, VolumeMount};

/// What a `Workload` needs in order to replace another operator's objects.
///
/// It is no part of the API: only a kind that is lowered to `Workload`s in memory can set it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lowering {
    /// The labels that select the pods in place of our own, as a selector cannot change. Every object carries them.
    pub selector: BTreeMap<String, String>,
    /// Whether the StatefulSet's headless Service is among the objects around the `Workload`.
    pub brings_headless_service: bool,
    /// Whether the ServiceAccount that the template names is among them too.
    pub brings_account: bool,
    /// Secrets whose keys join those of `config.secret`, for a config that one cannot hold.
    /// The reloader then follows their volume, not the API.
    pub further_secrets: Vec<String>,
    /// A Secret whose name changes with its data, so that it needs no hash to roll the pods.
    pub versioned_secret: Option<String>,
    /// What the reloader needs to reach the program.
    pub reloader: ReloaderAdditions,
}

/// Additions to the reloader's container.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReloaderAdditions {
    /// Further flags.
    pub args: Vec<String>,
    /// Further variables.
    pub env: Vec<EnvVar>,
    /// Further mounts of the template's volumes.
    pub volume_mounts: Vec<VolumeMount>,
    /// Replaces the restricted one.
    pub security_context: Option<SecurityContext>,
}
