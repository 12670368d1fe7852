//! Kubernetes Events. kube's recorder is not used: it folds Events of one reason and keeps the first message.

use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::Time,
    jiff::Timestamp,
};
use kube::{
    Api,
    api::{ObjectMeta, PostParams},
};
use portwarden_model::ObjectRef;
pub(crate) use portwarden_plan::Level;

use crate::context::Context;

const COMPONENT: &str = "portwarden";
const MAX_MESSAGE_BYTES: usize = 1024;

/// What an Event is about.
pub(crate) fn regarding(
    api_version: &str,
    object: &ObjectRef,
    uid: Option<String>,
) -> ObjectReference {
    ObjectReference {
        api_version: Some(api_version.to_owned()),
        kind: Some(object.kind.clone()),
        namespace: object.namespace.clone(),
        name: Some(object.name.clone()),
        uid,
        ..ObjectReference::default()
    }
}

impl Context {
    /// Logs and posts an Event. Status holds what matters, so a failure to post is only logged.
    pub async fn publish(
        &self,
        regarding: ObjectReference,
        level: Level,
        reason: &str,
        message: &str,
    ) {
        let (name, namespace) =
            (regarding.name.clone().unwrap_or_default(), regarding.namespace.clone());
        tracing::info!(kind = regarding.kind, namespace, name, reason, "{message}");
        let now = Some(Time(Timestamp::now()));
        let mut message = message.to_owned();
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        let event = Event {
            metadata: ObjectMeta {
                generate_name: Some(format!("{name}-")),
                ..ObjectMeta::default()
            },
            involved_object: regarding,
            type_: Some(format!("{level:?}")),
            reason: Some(reason.to_owned()),
            message: Some(message),
            count: Some(1),
            first_timestamp: now.clone(),
            last_timestamp: now,
            source: Some(EventSource { component: Some(COMPONENT.into()), host: None }),
            reporting_component: Some(COMPONENT.into()),
            ..Event::default()
        };
        let namespace = namespace.as_deref().unwrap_or("default");
        let api = Api::<Event>::namespaced(self.client.clone(), namespace);
        if let Err(error) = api.create(&PostParams::default(), &event).await {
            tracing::warn!(%error, "could not post the Event");
        }
    }
}
