//! Says in its status that a VLSingle or the like is not run.

use std::time::Duration;

use futures::{StreamExt, channel::mpsc};
use kube::{
    api::{ApiResource, DynamicObject, Patch, PatchParams},
    runtime::watcher::Config as Selection,
};
use portwarden_victoriametrics::config::unsupported;
use serde_json::json;

use super::status;
use crate::{
    kinds,
    watch::Change,
    workload::{State, custom},
};

const RETRY: Duration = Duration::from_secs(5);

/// Upstream's operator may still run these kinds. A generation that it has reported on is left to it, so the two
/// cannot fight over a status.
pub(super) async fn refuse(state: &State, resource: ApiResource) {
    let (queue, mut due) = mpsc::unbounded();
    let handle = |(key, object): Change<DynamicObject>| {
        let is_unanswered = |object: &DynamicObject| {
            object.data["status"]["observedGeneration"].as_i64() != object.metadata.generation
        };
        if let Some(object) = object.filter(is_unanswered) {
            _ = queue.unbounded_send((key.reference(&resource.kind), object.metadata));
        }
    };
    let watch =
        custom::follow(state, &resource, &resource.plural, Selection::default(), |_| {}, handle);
    let writes = async {
        let reason = unsupported(&resource.kind).to_string();
        while let Some((id, metadata)) = due.next().await {
            let status =
                status::in_upstreams_form("failed", Some(&reason), metadata.generation, &[]);
            let patch = json!({"metadata": {"resourceVersion": metadata.resource_version}, "status": status});
            let api = kinds::api(&state.context.client, &resource, &id);
            match api.patch_status(&id.name, &PatchParams::default(), &Patch::Merge(patch)).await {
                // The watch shows what has become of it.
                Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => {}
                Err(error) => {
                    tracing::warn!(%id, %error, "could not write the status; it will be tried again");
                    tokio::time::sleep(RETRY).await;
                    _ = queue.unbounded_send((id, metadata));
                }
                Ok(_) => {}
            }
        }
    };
    tokio::join!(watch, writes);
}
