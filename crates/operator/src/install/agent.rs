//! What the node agents need before they can run. The operator makes their DaemonSets, from their ConfigMaps.

use std::collections::BTreeMap;

use portwarden_sockets::LEASE;
use serde_json::{Value, json};

use super::{
    object::{cluster_object, in_namespace},
    options::Options,
    policies,
    rbac::{for_protected_metrics, grant},
    rules::rule,
};
use crate::{
    Part,
    names::{AGENT, NETWORK_AGENT},
};

/// The agents of one kind.
struct Agents {
    /// That of the namespace, and of all that is in it.
    name: &'static str,
    /// The resources of which an agent may write only its own node's.
    reports: &'static [&'static str],
    rights: Vec<Value>,
    settings: BTreeMap<String, String>,
}

fn chosen(options: &Options) -> impl Iterator<Item = Agents> {
    let plain = options.has(Part::Agent).then(|| {
        let mut rights = vec![
            rule("", &["nodes"], &["get"]),
            rule("portwarden.dev", &["nodereports"], &["create", "patch", "delete"]),
        ];
        if options.has(Part::PodSockets) {
            rights.push(rule("portwarden.dev", &["nodesockets"], &["get", "create", "patch"]));
        }
        rights.extend(for_protected_metrics());
        Agents {
            name: AGENT,
            reports: &["nodereports", "nodesockets"],
            rights,
            settings: options.agent_settings(),
        }
    });
    let network = options.has(Part::NodeNetwork).then(|| Agents {
        name: NETWORK_AGENT,
        reports: &["nodenetworks/status"],
        rights: vec![
            rule("portwarden.dev", &["nodenetworks"], &["list", "watch"]),
            rule("portwarden.dev", &["nodenetworks/status"], &["patch"]),
        ],
        settings: options.network_settings(),
    });
    plain.into_iter().chain(network)
}

/// No level below `privileged` allows the host's network.
pub(super) fn namespaces(options: &Options) -> impl Iterator<Item = Value> {
    chosen(options).map(|Agents { name, .. }| {
        let metadata =
            json!({"name": name, "labels": {"pod-security.kubernetes.io/enforce": "privileged"}});
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    })
}

/// The policy comes before the right that it narrows.
pub(super) fn objects(options: &Options) -> Vec<Value> {
    let objects = |Agents { name, reports, rights, settings }| {
        // With no `data` of ours, applying this again leaves the owner's keys alone.
        let settings = if settings.is_empty() { json!({}) } else { json!({"data": settings}) };
        [
            policies::for_reports(name, reports),
            vec![object(name, "v1", "ServiceAccount", json!({}))],
            grant(name, [name, name], &rights, None),
            vec![object(name, "v1", "ConfigMap", settings)],
        ]
        .concat()
    };
    chosen(options).flat_map(objects).collect()
}

/// Only their names, for uninstalling.
pub(super) fn made_at_run_time(options: &Options) -> impl Iterator<Item = Value> {
    let lease =
        in_namespace(AGENT, cluster_object("coordination.k8s.io/v1", "Lease", LEASE, json!({})));
    let daemon_sets =
        chosen(options).map(|agents| object(agents.name, "apps/v1", "DaemonSet", json!({})));
    daemon_sets.chain(options.has(Part::PodSockets).then_some(lease))
}

fn object(name: &str, api_version: &str, kind: &str, fields: Value) -> Value {
    in_namespace(name, cluster_object(api_version, kind, name, fields))
}
