//! Deletes the cluster-scoped objects of resources that are gone. Kubernetes collects the others.

use std::time::Duration;

use portwarden_model::ObjectRef;
use portwarden_plan::{Action, Write};

use super::{api, memory::Memory, state::State};
use crate::kinds;

const RETRY: Duration = Duration::from_secs(2);

pub(super) async fn run(state: &State) {
    loop {
        state.leftovers.notified().await;
        state.watches.wait().await;
        let leftovers = leftovers(&state.memory());
        let mut has_failed = false;
        for (resource, write) in leftovers {
            if let Err(error) = delete(state, &resource, &write).await {
                tracing::warn!(%resource, %error, "could not delete {}; it will be tried again", write.object);
                has_failed = true;
            }
        }
        if has_failed {
            tokio::time::sleep(RETRY).await;
            state.leftovers.notify_one();
        }
    }
}

fn leftovers(memory: &Memory) -> Vec<(ObjectRef, Write)> {
    (memory.watched.children.all())
        .filter(|(object, (resource, _))| {
            object.namespace.is_none() && !memory.queue.contains(resource)
        })
        .map(|(object, (resource, child))| {
            (resource.clone(), Write::to_uid(object, &child.uid, Action::Delete))
        })
        .collect()
}

/// The resource's watch may lag behind that of the object, so the API server is asked first.
async fn delete(state: &State, resource: &ObjectRef, write: &Write) -> kube::Result<()> {
    let live = kinds::api(&state.context.client, resource)?.get_opt(&resource.name).await?;
    if live.is_none_or(|live| live.metadata.deletion_timestamp.is_some()) {
        api::perform(&state.context, write).await?;
        tracing::info!("{write}");
    }
    Ok(())
}
