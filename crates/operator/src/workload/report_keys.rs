//! The key with which the reloaders of a `Workload` hash their config and sign their reports.
//!
//! It lies in a Secret that the pods mount, so they need no right to read it. Rendering is pure and its result is
//! printed, so that Secret is not among the rendered objects.

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{Api, ResourceExt, runtime::watcher::Config as Selection};
use portwarden_model::{ObjectRef, names::WORKLOAD_LABEL};
use portwarden_reloader::report::ReportKey;
use portwarden_workload::{RenderedObject, state_secrets};
use serde_json::json;

use super::{
    State,
    owner::{Owner, controller_of},
    refusal::{Halt, Refusal},
    write::{self, Write},
};
use crate::watch::{Change, Key};

/// Marks the Secrets that hold a key, so that no other has to be fetched whole.
const KEY_LABEL: &str = "portwarden.dev/report-key";

pub(super) async fn watch(state: &State) {
    let handle = |(name, secret): Change<Secret>| {
        let key = secret.as_ref().and_then(key_in);
        state.update(|memory| {
            let before = match key {
                Some(key) => memory.report_keys.insert(name.clone(), key),
                None => memory.report_keys.remove(&name),
            };
            let child = memory.children.get(&name.reference("Secret")).filter(|_| before != key);
            child.map(|(owner, _)| owner.clone())
        });
    };
    let (api, selection) =
        (Api::all(state.context.client.clone()), Selection::default().labels(KEY_LABEL));
    let scopes = state.context.args.scopes();
    state.watches.follow_in(&scopes, "report keys", api, selection, handle).await;
}

pub(super) fn key_in(secret: &Secret) -> Option<ReportKey> {
    ReportKey::from_bytes(&secret.data.as_ref()?.get(ReportKey::ENTRY)?.0)
}

/// The Secrets of ours that the pods of a controller mount. The first holds the key.
pub(super) fn secrets_of(controller: &RenderedObject) -> Vec<ObjectRef> {
    let namespace = controller.json["metadata"]["namespace"].as_str();
    let names = state_secrets(&controller.json["spec"]["template"]["spec"]);
    names.into_iter().map(|name| ObjectRef::new("Secret", namespace, name)).collect()
}

/// Makes the keys that the pods of `objects` will look for.
pub(super) async fn provide(
    state: &State,
    owner: &Owner<'_>,
    objects: &[&RenderedObject],
) -> Result<(), Halt> {
    for controller in objects {
        if let Some(secret) = secrets_of(controller).first()
            && !is_provided(state, owner, secret)
        {
            provide_one(state, owner, &controller.reference().name, secret).await?;
        }
    }
    Ok(())
}

fn is_provided(state: &State, owner: &Owner, secret: &ObjectRef) -> bool {
    let memory = state.memory();
    let name = Key::new(secret.namespace.as_deref().unwrap_or_default(), &secret.name);
    let owner_uid = memory.children.get(secret).and_then(|(_, child)| child.owner_uid.as_deref());
    memory.report_keys.contains_key(&name) && owner_uid == Some(owner.uid())
}

async fn provide_one(
    state: &State,
    owner: &Owner<'_>,
    workload: &str,
    secret: &ObjectRef,
) -> Result<(), Halt> {
    let (client, namespace) =
        (&state.context.client, secret.namespace.as_deref().unwrap_or_default());
    let live = Api::<Secret>::namespaced(client.clone(), namespace).get_opt(&secret.name).await?;
    if live.as_ref().is_some_and(|live| !is_ours(owner, live)) {
        return Err(Refusal::name_taken(std::slice::from_ref(secret), &owner.id.kind).into());
    }
    let key = live.as_ref().and_then(key_in).or_else(ReportKey::generate).ok_or_else(|| {
        kube::Error::Service("the system gives no random bytes for a report key".into())
    })?;
    let labels = json!({WORKLOAD_LABEL: workload, KEY_LABEL: "true", "app.kubernetes.io/managed-by": "portwarden"});
    let mut json = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": secret.name, "namespace": namespace, "labels": labels},
        "data": {ReportKey::ENTRY: ByteString(key.as_bytes().to_vec())},
    });
    owner.claim(&mut json);
    let apply =
        Write::Apply { object: secret.clone(), json, uid: live.and_then(|live| live.uid()) };
    let applied = write::perform(client, &apply, false).await;
    applied.map(drop).map_err(|error| Refusal::by_api_server(secret, error))
}

/// One that was orphaned counts, as its pods still have that key.
fn is_ours(owner: &Owner, secret: &Secret) -> bool {
    match controller_of(&secret.metadata) {
        Some(controller) => controller.uid == owner.uid(),
        None => secret.labels().contains_key(KEY_LABEL),
    }
}
