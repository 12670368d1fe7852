//! Every request that a rollout makes about its sets, pods and nodes.

use std::collections::HashMap;

use futures::future::try_join_all;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{self as core, Node};
use kube::api::{DeleteParams, EvictParams, ListParams, Patch, PatchParams, Preconditions};
use kube::{Api, Client, ResourceExt, Result};
use portwarden_model::names::ROLLOUT_LABEL;
use portwarden_rollout::{Member, Pod, Report, Target, annotation};
use serde_json::json;

use super::tracked::{GroupName, Tracked};

pub struct GroupApi {
    pub pods: Api<core::Pod>,
    sets: Api<StatefulSet>,
    nodes: Api<Node>,
    selector: String,
    /// By node and label. It lasts for one rollout.
    zones: HashMap<(String, String), Option<String>>,
}

/// A group as it was at one time. `sets[i]` and `members[i]` are the same set.
pub struct Snapshot {
    pub sets: Vec<Tracked>,
    pub members: Vec<Member>,
}

impl GroupApi {
    pub fn new(client: &Client, group: &GroupName) -> Self {
        Self {
            pods: Api::namespaced(client.clone(), &group.namespace),
            sets: Api::namespaced(client.clone(), &group.namespace),
            nodes: Api::all(client.clone()),
            selector: format!("{ROLLOUT_LABEL}={}", group.label),
            zones: HashMap::new(),
        }
    }

    /// Reads the group without any cache: the pods first, so that none is newer than its set's spec.
    /// A set that is not among the `known` ones gets no pods, and so holds the others back.
    pub async fn read(&mut self, known: &[Tracked]) -> Result<Snapshot> {
        let mut pods: HashMap<_, _> =
            try_join_all(known.iter().map(|set| self.list_pods(set))).await?.into_iter().collect();
        let sets = self.sets.list(&ListParams::default().labels(&self.selector)).await?;
        let sets = sets.iter().filter_map(Tracked::new);
        let sets: Vec<_> = sets.filter(|set| !set.is_rolled_elsewhere).collect();
        let pods = sets.iter().map(|set| pods.remove(&set.uid).unwrap_or_default()).collect();
        self.snapshot(sets, pods).await
    }

    async fn list_pods(&self, set: &Tracked) -> Result<(String, Vec<Pod>)> {
        let pods = self.pods.list(&ListParams::default().labels(&set.selector)).await?;
        Ok((set.uid.clone(), pods.iter().filter_map(|pod| Pod::owned_by(&set.uid, pod)).collect()))
    }

    /// Joins each set with its pods, and each pod with its zone.
    pub async fn snapshot(&mut self, sets: Vec<Tracked>, pods: Vec<Vec<Pod>>) -> Result<Snapshot> {
        let mut members = Vec::new();
        for (tracked, mut pods) in sets.iter().zip(pods) {
            if let Some(label) = &tracked.set.policy_or_default().zone_label {
                for pod in &mut pods {
                    if let Some(node) = &pod.node {
                        pod.zone = self.zone(node, label).await?;
                    }
                }
            }
            members.push(Member { set: tracked.set.clone(), pods });
        }
        Ok(Snapshot { sets, members })
    }

    async fn zone(&mut self, node: &str, label: &str) -> Result<Option<String>> {
        let key = (node.to_owned(), label.to_owned());
        if let Some(zone) = self.zones.get(&key) {
            return Ok(zone.clone());
        }
        let node = self.nodes.get_metadata_opt(node).await?;
        let zone = node.and_then(|node| node.labels().get(label).cloned());
        self.zones.insert(key, zone.clone());
        Ok(zone)
    }

    pub async fn evict(&self, pod: &Target) -> Result<()> {
        let params = EvictParams {
            delete_options: Some(with_preconditions(pod, None)),
            ..EvictParams::default()
        };
        self.pods.evict(&pod.name, &params).await.map(drop)
    }

    pub async fn delete(&self, pod: &Target) -> Result<()> {
        let params = with_preconditions(pod, Some(&pod.resource_version));
        self.pods.delete(&pod.name, &params).await.map(drop)
    }

    /// Returns the set's new resource version.
    pub async fn record_revision(&self, tracked: &Tracked) -> Result<String> {
        let Tracked { set, resource_version, .. } = tracked;
        let patch = set.revision_patch(Some(resource_version));
        let set = self.sets.patch_status(&set.name, &patch_params(), &Patch::Merge(patch)).await?;
        Ok(set.resource_version().unwrap_or_default())
    }

    pub async fn write_report(&self, tracked: &Tracked, report: &Report) -> Result<()> {
        let report = serde_json::to_string(report).map_err(kube::Error::SerdeError)?;
        let metadata = json!({"resourceVersion": tracked.resource_version, "annotations": {annotation::STATUS: report}});
        let patch = Patch::Merge(json!({"metadata": metadata}));
        self.sets.patch_metadata(&tracked.set.name, &patch_params(), &patch).await.map(drop)
    }
}

fn with_preconditions(pod: &Target, resource_version: Option<&String>) -> DeleteParams {
    let uid = Some(pod.uid.clone());
    DeleteParams::default()
        .preconditions(Preconditions { uid, resource_version: resource_version.cloned() })
}

fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some("portwarden-rollout".to_owned()), ..PatchParams::default() }
}

/// Whether something changed or went since it was read. That may be a disruption budget or a quota, which we do not
/// watch.
pub fn is_conflict_or_gone(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 404 || status.code == 409)
}
