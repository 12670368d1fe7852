//! The Secrets in which the operator keeps what a `Workload`'s reloaders share: the report key and the last good config.

use k8s_openapi::api::core::v1::PodSpec;
use serde_json::Value;

use super::{
    volumes::{projected, secret, volume_name},
    watched::Followed,
};
use crate::items_of;

const ROLE: &str = "operator";

/// The Secret with the report key of the `Workload` called `workload`.
pub fn state_secret_name(workload: &str) -> String {
    format!("{workload}-reloader-state")
}

/// The names of the operator's Secrets that a rendered pod spec mounts. The first has the key.
pub fn state_secrets(pod: &Value) -> Vec<&str> {
    let ours = items_of(&pod["volumes"]).filter(|volume| volume["name"] == volume_name(ROLE));
    let sources = ours.flat_map(|volume| items_of(&volume["projected"]["sources"]));
    sources.filter_map(|source| source["secret"]["name"].as_str()).collect()
}

/// Mounts the first Secret, and one more for each object that the pod follows, so that a copy of all of them fits.
///
/// Each is optional: the further ones exist only for a large config, and rendered objects also run without an operator.
pub(super) fn add_volume(workload: &str, pod: &mut PodSpec) {
    let first = state_secret_name(workload);
    let further =
        (1..=Followed::of(pod).inputs().count()).map(|number| format!("{first}-{number}"));
    let sources = [first.clone()].into_iter().chain(further).map(|name| secret(name, Some(true)));
    pod.volumes.get_or_insert_default().push(projected(ROLE, sources));
}
