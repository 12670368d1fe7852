//! Why a StatefulSet or DaemonSet cannot create its pods, such as a quota or Pod Security.
//!
//! A Deployment has a condition for that. These two tell only in Events.

use k8s_openapi::{api::core::v1::Event, jiff::Timestamp};
use portwarden_model::ObjectRef;

/// What such an Event says.
pub struct FailedCreate {
    pub(crate) controller_uid: String,
    pub(crate) time: Timestamp,
    pub(crate) message: String,
}

impl FailedCreate {
    /// The reason of the Event.
    pub const REASON: &str = "FailedCreate";

    /// With the controller that failed.
    pub fn of(event: Event) -> Option<(ObjectRef, Self)> {
        let about = event.involved_object;
        let kind = about.kind.filter(|kind| kind == "StatefulSet" || kind == "DaemonSet")?;
        let failure = Self {
            controller_uid: about.uid?,
            time: event.last_timestamp.or(event.metadata.creation_timestamp)?.0,
            message: event.message?,
        };
        Some((ObjectRef::new(&kind, event.metadata.namespace.as_deref(), &about.name?), failure))
    }
}
