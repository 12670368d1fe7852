//! Shuts deleted users out of a VMAuth that is refused, and so keeps its last config.

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
};
use portwarden_victoriametrics::{
    ParentKind, auth_secret_name,
    config::{AUTH_FILE, without_deleted_users},
};
use serde_json::json;

use crate::{
    events::Level,
    kinds,
    workload::{State, owner::Owner},
};

pub(super) async fn deleted_users(state: &State, owner: &Owner<'_>) -> kube::Result<()> {
    let (context, name) = (&state.context, auth_secret_name(&owner.id.name));
    let namespace = owner.id.namespace.as_deref().unwrap_or_default();
    let secrets = kinds::plain_api::<Secret>(&context.client, namespace);
    let Some(secret) = secrets.get_opt(&name).await? else { return Ok(()) };
    if !secret.owner_references().iter().any(|it| it.uid == owner.uid()) {
        return Ok(());
    }
    let (observed, _) = state.victoriametrics.catalogue().observed(ParentKind::VMAuth, context);
    let key = format!("{AUTH_FILE}.gz");
    let secret: Option<Secret> = serde_json::from_value(json!(secret)).ok();
    let Some(Secret { metadata, data: Some(data), .. }) = secret else { return Ok(()) };
    let rest =
        data.get(&key).and_then(|it| without_deleted_users(&it.0, &observed.config.children));
    let Some(rest) = rest else { return Ok(()) };
    let patch = json!({"metadata": {"resourceVersion": metadata.resource_version}, "data": {key: ByteString(rest)}});
    secrets.patch(&name, &PatchParams::default(), &Patch::Merge(patch)).await?;
    let message = format!("took the deleted users out of Secret {name}");
    context.events.publish(owner.regarding(), Level::Normal, "Applied", &message).await;
    Ok(())
}
