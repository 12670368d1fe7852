//! Every write that a reconcile can make.

use std::fmt;

use kube::{ResourceExt, api::DynamicObject};
use portwarden_model::ObjectRef;
use serde_json::Value;

/// The field manager of our applies.
pub const FIELD_MANAGER: &str = "portwarden";

/// One request that changes the cluster.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Write {
    /// The object that it is about.
    pub object: ObjectRef,
    /// The UID that was observed, so that the write cannot hit another object that has since taken the name.
    pub uid: Option<String>,
    /// What it does.
    pub action: Action,
}

/// What a [`Write`] does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// A server-side apply. Without a UID it can only create.
    Apply(Value),
    /// Deletes the object and its dependents.
    Delete,
    /// Deletes a pod only if it still has this resource version, and so is still as it was judged.
    DeleteUnchanged(String),
    /// Evicts a pod, which a disruption budget may refuse.
    Evict,
    /// Deletes a StatefulSet but not its pods, so that it can be recreated around them.
    Orphan,
    /// A strategic merge patch of one owner reference. An admission policy may refuse it without harm.
    Owners(Value),
    /// Sets a controller's replicas, and nothing else.
    Scale(i64),
    /// Sets the storage that a claim requests.
    Grow(String),
    /// A JSON merge patch.
    Merge(Value),
    /// A server-side apply of the status.
    ApplyStatus(Value),
    /// A JSON merge patch of the status.
    MergeStatus(Value),
    /// Posts an Event with this reason and message.
    Event(Level, String, String),
}

/// Whether an Event asks for attention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    /// It does not.
    Normal,
    /// It does.
    Warning,
}

impl Write {
    /// A write to `object`, which was observed as `live`.
    pub fn to(object: &ObjectRef, live: Option<&DynamicObject>, action: Action) -> Self {
        Self { object: object.clone(), uid: live.and_then(ResourceExt::uid), action }
    }

    /// A write to `object`, which a watch showed with this UID.
    pub fn to_uid(object: &ObjectRef, uid: &str, action: Action) -> Self {
        Self { object: object.clone(), uid: Some(uid.to_owned()), action }
    }

    /// Whether it creates its object.
    pub fn creates(&self) -> bool {
        self.uid.is_none() && matches!(self.action, Action::Apply(_))
    }
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, name) = (&self.object.kind, &self.object.name);
        match &self.action {
            _ if self.creates() => write!(f, "created {kind} {name}"),
            Action::Apply(_) | Action::Merge(_) => write!(f, "updated {kind} {name}"),
            Action::Delete | Action::DeleteUnchanged(_) => write!(f, "deleted {kind} {name}"),
            Action::Evict => write!(f, "evicted {kind} {name}"),
            Action::Orphan => write!(f, "recreating {kind} {name} around its pods"),
            Action::Owners(_) => write!(f, "changed the owners of {kind} {name}"),
            Action::Scale(replicas) => write!(f, "scaled {kind} {name} to {replicas}"),
            Action::Grow(size) => write!(f, "grew {kind} {name} to {size}"),
            Action::ApplyStatus(_) | Action::MergeStatus(_) => {
                write!(f, "updated the status of {kind} {name}")
            }
            Action::Event(_, reason, _) => write!(f, "posted {reason} on {kind} {name}"),
        }
    }
}
