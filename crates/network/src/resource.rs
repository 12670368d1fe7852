//! The NodeNetwork, through which the operator and one node's agent talk. Each writes one half.

use std::net::{IpAddr, SocketAddr};

use kube::api::{ApiResource, GroupVersionKind};
use serde::{Deserialize, Serialize};
use serde_with::apply;

use crate::{Host, Revision, Step, is_default};

/// hostplumber's API group.
pub const GROUP: &str = "plumber.k8s.pf9.io";
/// On a NodeNetwork. A new value has a change that was undone tried again.
pub const RETRY_ANNOTATION: &str = "portwarden.dev/retry";

/// The kind NodeNetwork.
pub fn node_networks() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk("portwarden.dev", "v1alpha1", "NodeNetwork"))
}

/// The kind HostNetworkTemplate.
pub fn templates() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, "v1", "HostNetworkTemplate"))
}

/// The kind HostNetwork.
pub fn host_networks() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, "v1", "HostNetwork"))
}

/// The operator's half.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spec {
    /// Without one the agent keeps what it has, so losing the object changes no network.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assignment: Option<Assignment>,
}

/// A node's turn. Its agent acts on it once.
#[apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Assignment {
    /// By which the [`Outcome`] refers to it.
    pub id: String,
    /// All that the node is to have, by name.
    pub templates: Vec<Revision>,
    /// Those whose rollouts gave it the turn. With none, it may take no step.
    pub changes: Vec<Change>,
    /// Those of earlier turns from which the node has not been seen to recover. It still counts against their budgets.
    pub open_changes: Vec<Change>,
    /// Those of earlier turns, which the agent reports no longer once it has answered this one.
    pub failures: Vec<Failure>,
    /// The templates that the node had before this object was made, and that have not been seen since.
    pub orphans: Vec<String>,
    /// How long the node must stay in contact before the change is kept.
    pub hold_seconds: u32,
    /// Those by which the cluster knows the node.
    pub node_addresses: Vec<IpAddr>,
    /// The kubelets of other nodes. A node may reach an API server of its own although it is cut off.
    pub neighbours: Vec<SocketAddr>,
    /// Whether the node was not ready even before.
    pub was_unready: bool,
    /// The value that [`RETRY_ANNOTATION`] had.
    pub retry: String,
}

/// A new version of a template, or its removal.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Change {
    /// `NAMESPACE/NAME`.
    pub template: String,
    /// That of the new version. A removal has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hash: Option<String>,
}

/// A turn that was undone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// Any of them may be the cause.
    pub changes: Vec<Change>,
    /// The step, and the cause.
    pub message: String,
    /// The value that [`RETRY_ANNOTATION`] had.
    pub retry: String,
}

/// The agent's half.
#[apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// Its [summary](Host::summary).
    pub host: Host,
    /// Those that the node has, by name.
    pub templates: Vec<Revision>,
    /// What was done for them.
    pub done: Vec<Step>,
    /// That of the last assignment.
    pub outcome: Option<Outcome>,
    /// Why the node differs from its templates, and has not been repaired.
    pub drift: Option<String>,
}

/// What became of an assignment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    /// Its id.
    pub assignment: String,
    /// How it ended.
    pub result: Ending,
    /// The step, and the cause.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
}

/// How an assignment ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// The node has its templates, and has stayed in contact.
    Kept,
    /// The agent refuses its plan, as the node is not as the operator thought. It looks again at each check.
    Declined,
    /// The plan passes, and has steps for which the node has no turn.
    NeedsTurn,
    /// A step failed or cut the node off, and all were taken back.
    Undone,
}
