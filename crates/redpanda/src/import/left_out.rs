//! Lists the settings that the import does not carry over. Only their names are shown.

use super::{importer::Importer, security::controls_access};
use crate::{rules, values::Value};

const CARRIED: [&str; 18] = [
    "auth.sasl.enabled",
    "clusterDomain",
    "external",
    "fullNameOverride",
    "fullnameOverride",
    "image.pullPolicy",
    "image.repository",
    "image.tag",
    "imagePullSecrets",
    "listeners",
    "nodeSelector",
    "service.name",
    "statefulset.replicas",
    "storage.persistentVolume.enabled",
    "storage.persistentVolume.size",
    "storage.persistentVolume.storageClass",
    "tls.enabled",
    "tolerations",
];
/// Of which some entries are carried.
const PARTLY_CARRIED: [&str; 3] = ["config.cluster.", "config.tunable.", "tls.certs."];

pub(super) fn list(importer: &mut Importer) {
    let ignored = rules::ignored_chart_value::check(importer.merged);
    // The other findings are about the chart's Service, which the import does not have.
    for finding in ignored.into_iter().filter(|finding| finding.message.contains(" is ignored")) {
        importer.note(format!("left out, as in the chart: {}", finding.message));
    }
    let mut paths = Vec::new();
    visit(&importer.merged.values, &mut paths);
    if !paths.is_empty() {
        importer.note(format!("left out: {}", paths.join(", ")));
    }
    importer.note("left out: the chart's resource limits, tuning, sidecar, lifecycle hooks, jobs, disruption budget and Console");
}

fn visit(mapping: &Value, paths: &mut Vec<String>) {
    for (key, value) in mapping.entries().into_iter().filter(|(_, value)| value.is_written()) {
        let (path, inside) = (value.path.as_str(), format!("{}.", value.path));
        let is_carried = CARRIED.contains(&path)
            || (["config.cluster", "config.tunable"].contains(&mapping.path.as_str())
                && controls_access(&key))
            || (path.starts_with("tls.certs.")
                && ["caEnabled", "secretRef"].contains(&key.as_str()));
        let holds_carried = mapping.path == "tls.certs"
            || CARRIED.iter().chain(&PARTLY_CARRIED).any(|carried| carried.starts_with(&inside));
        if holds_carried {
            visit(&value, paths);
        } else if !is_carried && !value.is_written_empty() {
            paths.push(value.path);
        }
    }
}
