//! The Secrets in which the operator keeps what a `Workload`'s reloaders share.

use k8s_openapi::api::core::v1::{
    ProjectedVolumeSource, SecretProjection, Volume, VolumeProjection,
};
use serde_json::Value;

const VOLUME: &str = "portwarden-operator";

/// The Secret with the report key of the `Workload` called `workload`.
pub fn state_secret_name(workload: &str) -> String {
    format!("{workload}-reloader-state")
}

/// The names of the operator's Secrets that a rendered pod spec mounts. The first has the key.
pub fn state_secrets(pod: &Value) -> Vec<&str> {
    let volumes = pod["volumes"].as_array().into_iter().flatten();
    let ours = volumes.filter(|volume| volume["name"] == VOLUME);
    let sources = ours.filter_map(|volume| volume["projected"]["sources"].as_array()).flatten();
    sources.filter_map(|source| source["secret"]["name"].as_str()).collect()
}

/// Optional, as rendered objects also run without an operator.
pub(super) fn volume(workload: &str) -> Volume {
    let secret =
        SecretProjection { name: state_secret_name(workload), optional: Some(true), items: None };
    let sources = vec![VolumeProjection { secret: Some(secret), ..VolumeProjection::default() }];
    Volume {
        name: VOLUME.to_owned(),
        projected: Some(ProjectedVolumeSource { sources: Some(sources), ..Default::default() }),
        ..Volume::default()
    }
}
