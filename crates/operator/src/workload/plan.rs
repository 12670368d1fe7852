//! Finds the writes that would bring the cluster to what was rendered, and tries each as a dry run.

mod displaced;
mod drift;
pub(super) mod managed_fields;

use futures::future::try_join_all;
use kube::{
    Client, ResourceExt,
    api::{DynamicObject, PostParams},
    core::Status,
};
use portwarden_model::ObjectRef;
use portwarden_workload::RenderedObject;
use serde_json::{Value, json};

use super::{
    observe,
    owner::Owner,
    refusal::{Halt, Refusal},
    service, stateful_set,
    write::{self, Write},
};
use crate::kinds;

/// Shows that a field was dropped, which comparing with the live object cannot.
pub(super) const HASH_ANNOTATION: &str = "portwarden.dev/rendered-hash";

/// One rendered object, and what stands in its place.
pub(super) struct Pair {
    pub reference: ObjectRef,
    pub desired: Value,
    pub live: Option<DynamicObject>,
}

impl Pair {
    /// Whether the API server would take the rendered object, if nothing stood in its place.
    pub async fn try_as_new(&self, client: &Client) -> Result<(), Halt> {
        let object =
            serde_json::from_value(self.desired.clone()).map_err(kube::Error::SerdeError)?;
        let dry_run = PostParams { dry_run: true, ..PostParams::default() };
        match kinds::child_api(client, &self.reference).create(&dry_run, &object).await {
            // The name is looked up last, after validation and admission have passed.
            Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
            result => {
                result.map(drop).map_err(|error| Refusal::by_api_server(&self.reference, error))
            }
        }
    }

    fn apply(&self) -> Write {
        let uid = self.live.as_ref().and_then(ResourceExt::uid);
        Write::Apply { object: self.reference.clone(), json: self.desired.clone(), uid }
    }

    /// Whether the object needs an apply, by a dry run unless it plainly does not.
    async fn try_apply(&self, client: &Client) -> kube::Result<bool> {
        let live = json!(self.live);
        if drift::is_subset(&self.desired, &live) {
            return Ok(false);
        }
        let applied = json!(write::perform(client, &self.apply(), true).await?);
        Ok(live.is_null() || drift::needs_write(&self.desired, &live, &applied))
    }

    /// Makes others' fields ours, as `entries` has it, so that the next apply removes them.
    async fn reclaim(&mut self, client: &Client, entries: &[Value]) -> Result<(), Halt> {
        if let Some(live) = &mut self.live {
            let object = &self.reference;
            *live = managed_fields::replace(client, object, live, entries, live.finalizers())
                .await
                .map_err(|error| Refusal::by_api_server(object, error))?;
            tracing::info!("taking back the fields of {object} that others have replaced");
        }
        Ok(())
    }

    /// The `managedFields` that would clear others' fields away from those that `status` calls invalid.
    fn without_obstacles(&self, status: &Status) -> Option<Vec<Value>> {
        // What others have written to a claim binds it to its volume.
        if !status.is_invalid() || self.reference.kind == "PersistentVolumeClaim" {
            return None;
        }
        let invalid = status.details.iter().flat_map(|details| &details.causes);
        let invalid = invalid.map(|cause| cause.field.as_str());
        displaced::reclaim_around(&self.desired, &json!(self.live), invalid)
    }
}

pub(super) async fn plan(
    client: &Client,
    owner: &Owner<'_>,
    objects: &[&RenderedObject],
) -> Result<Vec<Write>, Halt> {
    let mut pairs = try_join_all(objects.iter().map(|object| pair(client, owner, object))).await?;
    let foreign = pairs.iter().filter(|pair| {
        pair.live.as_ref().is_some_and(|live| !owner.may_overwrite(live, &pair.desired))
    });
    let foreign: Vec<_> = foreign.map(|pair| pair.reference.clone()).collect();
    if !foreign.is_empty() {
        return Err(Refusal::name_taken(&foreign, &owner.id.kind).into());
    }
    // An owner that is being deleted orphans its objects. Adopted again, they would be deleted with it.
    let is_adopted = |pair: &Pair| {
        !pair.desired["metadata"]["ownerReferences"].is_null()
            && pair.live.as_ref().is_some_and(|live| !owner.controls(live))
    };
    if pairs.iter().any(is_adopted) && !owner.still_exists(client).await? {
        return Err(Halt::NotItsTurn);
    }
    // First, or a dry run would try our fields mixed with the old ones.
    if let Some(predecessor) = owner.predecessor {
        for Pair { reference, live, .. } in &mut pairs {
            if let Some(found) = live.take() {
                let relieved = predecessor.relieve(client, reference, found).await;
                *live = Some(relieved.map_err(|error| Refusal::by_api_server(reference, error))?);
            }
        }
    }
    let writes = try_join_all(pairs.into_iter().map(|pair| writes_for(client, pair))).await?;
    Ok(writes.into_iter().flatten().collect())
}

async fn pair(client: &Client, owner: &Owner<'_>, object: &RenderedObject) -> kube::Result<Pair> {
    let reference = object.reference();
    let live = observe::child(client, &reference).await?;
    let mut desired = object.json.clone();
    desired["metadata"]["annotations"][HASH_ANNOTATION] = json!(object.hash());
    owner.claim(&mut desired);
    Ok(Pair { reference, desired, live })
}

async fn writes_for(client: &Client, mut pair: Pair) -> Result<Vec<Write>, Halt> {
    if pair.live.as_ref().is_some_and(|live| live.metadata.deletion_timestamp.is_some()) {
        // Its going wakes us, and it is then made anew.
        return Ok(Vec::new());
    }
    if let Some(writes) = service::replacement(&pair) {
        pair.try_as_new(client).await?;
        return Ok(writes);
    }
    if let Some(entries) = displaced::reclaim(&pair.desired, &json!(pair.live)) {
        pair.reclaim(client, &entries).await?;
    }
    let mut needed = pair.try_apply(client).await;
    if let Err(kube::Error::Api(status)) = &needed
        && let Some(entries) = pair.without_obstacles(status)
    {
        // If it is valid as a new object, then it is invalid only together with what others have added.
        pair.try_as_new(client).await?;
        pair.reclaim(client, &entries).await?;
        needed = pair.try_apply(client).await;
    }
    let apply = pair.apply();
    match needed {
        _ if pair.reference.kind == "StatefulSet" => {
            stateful_set::writes_for(client, &pair, apply, needed).await
        }
        Ok(needed) => Ok(needed.then_some(apply).into_iter().collect()),
        // A binding is checked against its Role, which a dry run has not made.
        Err(kube::Error::Api(status))
            if status.is_not_found() && pair.reference.kind.ends_with("RoleBinding") =>
        {
            Ok(vec![apply])
        }
        Err(error) => Err(Refusal::by_api_server(&pair.reference, error)),
    }
}
