//! The Secrets in which the operator keeps what a `Workload`'s reloaders share: the report key and the last good config.

use k8s_openapi::api::core::v1::{
    PodSpec, ProjectedVolumeSource, SecretProjection, Volume, VolumeProjection,
};
use serde_json::Value;

use super::Followed;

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

/// Mounts the first Secret, and one more for each object that the pod follows, so that a copy of all of them fits.
///
/// Each is optional: the further ones exist only for a large config, and rendered objects also run without an operator.
pub(super) fn add_volume(workload: &str, pod: &mut PodSpec) {
    let first = state_secret_name(workload);
    let further =
        (1..=Followed::of(pod).inputs().count()).map(|number| format!("{first}-{number}"));
    let project = |name| VolumeProjection {
        secret: Some(SecretProjection { name, optional: Some(true), items: None }),
        ..VolumeProjection::default()
    };
    let sources = Some([first.clone()].into_iter().chain(further).map(project).collect());
    pod.volumes.get_or_insert_default().push(Volume {
        name: VOLUME.to_owned(),
        projected: Some(ProjectedVolumeSource { sources, ..ProjectedVolumeSource::default() }),
        ..Volume::default()
    });
}
