//! Every request that a plan can have made.

use futures::{StreamExt, TryStreamExt, stream};
use kube::{
    Client,
    api::{DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams, Preconditions},
};
use portwarden_model::ObjectRef;
use portwarden_plan::{Action, Answer, FIELD_MANAGER, Request, Snapshot, Write, is_controller};
use serde_json::{Value, json};

use super::{call, redact};
use crate::{context::Context, events::regarding, inventory::essentials, kinds};

const CONCURRENT_REQUESTS: usize = 16;
/// No object of ours has this `resourceVersion`. An apply that names it can create an object, but never change one.
const ONLY_IF_ABSENT: &str = "1";

/// Answers all that was asked of `snapshot`.
pub(super) async fn fetch(client: &Client, snapshot: &mut Snapshot) -> kube::Result<()> {
    let answers = stream::iter(snapshot.take_requests()).map(|request| async move {
        let answer = answer(client, &request).await?;
        kube::Result::<_>::Ok((request, answer))
    });
    for (request, answer) in
        answers.buffer_unordered(CONCURRENT_REQUESTS).try_collect::<Vec<_>>().await?
    {
        snapshot.answer(request, answer);
    }
    let replies = stream::iter(snapshot.take_calls()).map(|call| async move {
        let reply = call::make(&call).await;
        (call, reply)
    });
    for (call, reply) in replies.buffer_unordered(CONCURRENT_REQUESTS).collect::<Vec<_>>().await {
        snapshot.replied(call, reply);
    }
    Ok(())
}

async fn answer(client: &Client, request: &Request) -> kube::Result<Answer> {
    let result = match request {
        Request::Get(object) => kinds::api(client, object)?.get_opt(&object.name).await,
        Request::List(kind, namespace, labels) => {
            let api = kinds::api(client, &ObjectRef::new(kind, Some(namespace), ""))?;
            let label_selector = Some(labels.clone()).filter(|labels| !labels.is_empty());
            let params = ListParams { label_selector, ..ListParams::default() };
            return Ok(Ok(api.list(&params).await?.items));
        }
        Request::DryRun(write, _) => send(client, write, true).await,
        Request::DryCreate(object, json) => {
            let new = serde_json::from_value(json.clone()).map_err(kube::Error::SerdeError)?;
            let dry_run = PostParams { dry_run: true, ..PostParams::default() };
            let created = kinds::api(client, object)?.create(&dry_run, &new).await;
            created.map(Some).map_err(|error| redact::without_credentials(error, json))
        }
        Request::TakeFields(write) => {
            tracing::info!("taking over the fields of {} that others manage", write.object);
            send(client, write, false).await
        }
    };
    match result {
        Ok(object) => Ok(Ok(object.into_iter().collect())),
        Err(kube::Error::Api(status)) => Ok(Err(status)),
        Err(error) => Err(error),
    }
}

/// Makes a write, and returns what became of its object if the API server says.
pub(super) async fn perform(
    context: &Context,
    write: &Write,
) -> kube::Result<Option<DynamicObject>> {
    let Write { object, uid, action } = write;
    let resource = kinds::named(&object.kind)?;
    if let Action::Event(level, reason, message) = action {
        let regarding = regarding(&resource.api_version, object, uid.clone());
        context.publish(regarding, *level, reason, message).await;
        return Ok(None);
    }
    let result = send(&context.client, write, false).await?;
    tracing::debug!("{write}");
    if let Some(holder) =
        result.as_ref().filter(|_| is_controller(&object.kind) || object.kind == "Service")
    {
        // The next verdict must see it, however far the watch lags.
        let json = essentials(holder.clone(), resource);
        context.update_cluster(|cluster| cluster.put(&json));
    }
    Ok(result)
}

async fn send(
    client: &Client,
    write: &Write,
    dry_run: bool,
) -> kube::Result<Option<DynamicObject>> {
    let Write { object, uid, action } = write;
    let (api, name) = (kinds::api(client, object)?, &object.name);
    let ours = PatchParams { dry_run, ..PatchParams::apply(FIELD_MANAGER) };
    let anonymous = PatchParams { dry_run, ..PatchParams::default() };
    let with_uid = |mut json: Value| {
        if let Some(uid) = uid {
            json["metadata"]["uid"] = json!(uid);
        }
        json
    };
    let merge = |json| Patch::Merge(with_uid(json));
    let (params, patch) = match action {
        Action::Apply(json) if uid.is_some() => {
            (ours.force(), Patch::Apply(with_uid(json.clone())))
        }
        Action::Apply(json) => {
            let mut json = json.clone();
            json["metadata"]["resourceVersion"] = json!(ONLY_IF_ABSENT);
            (ours, Patch::Apply(json))
        }
        Action::ApplyStatus(status) => {
            let api_version = &kinds::named(&object.kind)?.api_version;
            let json = json!({"apiVersion": api_version, "kind": object.kind, "status": status});
            (ours.force(), Patch::Apply(with_uid(json)))
        }
        Action::Merge(json) | Action::MergeStatus(json) => (anonymous, merge(json.clone())),
        Action::Scale(replicas) => (ours, merge(json!({"spec": {"replicas": replicas}}))),
        Action::Grow(size) => {
            (ours, merge(json!({"spec": {"resources": {"requests": {"storage": size}}}})))
        }
        Action::Owners(change) => {
            (ours, Patch::Strategic(with_uid(json!({"metadata": {"ownerReferences": [change]}}))))
        }
        Action::Delete | Action::DeleteUnchanged(_) | Action::Orphan => {
            return api.delete_opt(name, &deletion(write, dry_run)).await.map(|_| None);
        }
        Action::Evict => {
            let eviction = json!({
                "apiVersion": "policy/v1",
                "kind": "Eviction",
                "metadata": {"name": name},
                "deleteOptions": deletion(write, dry_run),
            });
            let params = PostParams { dry_run, ..PostParams::default() };
            let answer = api.create_subresource::<_, Value>("eviction", name, &params, &eviction);
            return answer.await.map(|_| None);
        }
        Action::Event(..) => return Ok(None),
    };
    let result = match action {
        Action::ApplyStatus(_) | Action::MergeStatus(_) => {
            api.patch_status(name, &params, &patch).await
        }
        _ => api.patch(name, &params, &patch).await,
    };
    match (result, action) {
        // It is a precaution, so an admission policy that forbids it must not block the change.
        (Err(kube::Error::Api(status)), Action::Owners(_))
            if matches!(status.code, 400 | 403 | 404 | 422) =>
        {
            tracing::warn!("cannot change the owners of {object}: {}", status.message);
            Ok(None)
        }
        (Err(error), Action::Apply(json)) => Err(redact::without_credentials(error, json)),
        (result, _) => result.map(Some),
    }
}

fn deletion(Write { uid, action, .. }: &Write, dry_run: bool) -> DeleteParams {
    let (params, resource_version) = match action {
        Action::Orphan => (DeleteParams::orphan(), None),
        Action::DeleteUnchanged(version) => (DeleteParams::background(), Some(version.clone())),
        _ => (DeleteParams::background(), None),
    };
    let preconditions = Some(Preconditions { uid: uid.clone(), resource_version });
    DeleteParams { dry_run, preconditions, ..params }
}
