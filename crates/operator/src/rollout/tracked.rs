//! What is kept in memory of a StatefulSet.

use k8s_openapi::api::apps::v1::StatefulSet;
use kube::ResourceExt;
use kube::core::Selector;
use portwarden_model::names::ROLLOUT_LABEL;
use portwarden_rollout::{Set, State, annotation};

/// The sets of one namespace that have the same value of the rollout label.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupName {
    pub namespace: String,
    pub label: String,
}

/// A set's facts, and what it takes to address the set and its pods.
#[derive(Clone, Debug)]
pub struct Tracked {
    pub group: GroupName,
    pub uid: String,
    pub resource_version: String,
    pub selector: String,
    pub set: Set,
    /// Whether the StatefulSet alone shows that there is nothing to roll, so that its pods need no watching.
    pub is_settled: bool,
    /// Whether a product replaces its pods. Its report is still shown in the metrics.
    pub is_rolled_elsewhere: bool,
}

impl Tracked {
    /// `None` for a set that has not opted in, or is being deleted.
    pub fn new(object: &StatefulSet) -> Option<Self> {
        if object.metadata.deletion_timestamp.is_some() {
            return None;
        }
        let set = Set::from(object);
        let all_updated = object
            .status
            .as_ref()
            .is_some_and(|status| status.updated_replicas.unwrap_or(0) == status.replicas);
        Some(Self {
            group: GroupName {
                namespace: object.namespace()?,
                label: object.labels().get(ROLLOUT_LABEL)?.clone(),
            },
            uid: object.uid()?,
            resource_version: object.resource_version()?,
            selector: Selector::try_from(object.spec.selector.clone()).ok()?.to_string(),
            is_settled: all_updated
                && set.policy.is_ok()
                && set.current_revision == set.update_revision
                && set.report.as_ref().is_some_and(|report| report.state == State::Complete),
            is_rolled_elsewhere: object.annotations().contains_key(annotation::MEMBERS),
            set,
        })
    }
}
