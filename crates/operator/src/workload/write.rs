//! Every write that the controller makes to a resource's objects.

mod redact;

use std::fmt;

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::{
    Api, Client,
    api::{DeleteParams, DynamicObject, Patch, PatchParams, Preconditions, PropagationPolicy},
};
use portwarden_model::ObjectRef;
use serde_json::{Value, json};

use crate::kinds;

pub(super) const FIELD_MANAGER: &str = "portwarden";

/// No object of ours has this `resourceVersion`. An apply that names it can create an object, but never change one.
const ONLY_IF_ABSENT: &str = "1";

/// Each names the UID that was seen, so that it cannot hit a stranger that has since taken the name.
#[derive(Clone, Debug)]
pub(super) enum Write {
    /// Creates an object (no `uid`) or updates it.
    Apply { object: ObjectRef, json: Value, uid: Option<String> },
    /// Deletes an object that is no longer rendered.
    Prune { object: ObjectRef, uid: String },
    /// Deletes a StatefulSet but not its pods, so that it can be made anew around them.
    Release { object: ObjectRef, uid: String },
    /// Adds an owner reference, or removes one.
    Owners { object: ObjectRef, uid: String, change: Value },
    /// Changes a controller's number of pods, and nothing else.
    Scale { object: ObjectRef, uid: String, replicas: i64 },
    /// Asks for more storage.
    Grow { object: ObjectRef, uid: String, size: String },
}

impl Write {
    pub fn object(&self) -> &ObjectRef {
        let (Self::Apply { object, .. }
        | Self::Prune { object, .. }
        | Self::Release { object, .. }
        | Self::Owners { object, .. }
        | Self::Scale { object, .. }
        | Self::Grow { object, .. }) = self;
        object
    }
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, name) = (&self.object().kind, &self.object().name);
        match self {
            Self::Apply { uid: None, .. } => write!(f, "created {kind} {name}"),
            Self::Apply { .. } => write!(f, "updated {kind} {name}"),
            Self::Prune { .. } => write!(f, "deleted {kind} {name}"),
            Self::Release { .. } => write!(f, "recreating {kind} {name} around its pods"),
            Self::Owners { .. } => write!(f, "changed the owners of {kind} {name}"),
            Self::Scale { replicas, .. } => write!(f, "scaled {kind} {name} to {replicas}"),
            Self::Grow { size, .. } => write!(f, "grew {kind} {name} to {size}"),
        }
    }
}

/// Returns the resulting object of a [`Write::Apply`] or a [`Write::Scale`].
pub(super) async fn perform(
    client: &Client,
    write: &Write,
    dry_run: bool,
) -> kube::Result<Option<DynamicObject>> {
    let patch = PatchParams { dry_run, ..PatchParams::apply(FIELD_MANAGER) };
    let delete = async |object: &ObjectRef, uid: &String, policy| {
        let preconditions = Some(Preconditions { uid: Some(uid.clone()), resource_version: None });
        let params = DeleteParams {
            dry_run,
            preconditions,
            propagation_policy: Some(policy),
            ..DeleteParams::default()
        };
        kinds::child_api(client, object).delete_opt(&object.name, &params).await.map(|_| None)
    };
    match write {
        Write::Apply { object, json, uid } => {
            let mut json = json.clone();
            match uid {
                Some(uid) => json["metadata"]["uid"] = json!(uid),
                None => json["metadata"]["resourceVersion"] = json!(ONLY_IF_ABSENT),
            }
            let params = PatchParams { force: uid.is_some(), ..patch };
            kinds::child_api(client, object)
                .patch(&object.name, &params, &Patch::Apply(&json))
                .await
                .map(Some)
                .map_err(|error| redact::without_credentials(error, &json))
        }
        Write::Prune { object, uid } => delete(object, uid, PropagationPolicy::Background).await,
        Write::Release { object, uid } => delete(object, uid, PropagationPolicy::Orphan).await,
        Write::Owners { object, uid, change } => {
            let json = json!({"metadata": {"uid": uid, "ownerReferences": [change]}});
            let api = kinds::child_api(client, object);
            match api.patch(&object.name, &patch, &Patch::Strategic(json)).await {
                Err(kube::Error::Api(status)) if status.is_not_found() => Ok(None),
                // It is a precaution, so an admission policy that forbids it must not block the change.
                Err(kube::Error::Api(status)) if matches!(status.code, 400 | 403 | 422) => {
                    tracing::warn!("cannot change the owners of {object}: {}", status.message);
                    Ok(None)
                }
                result => result.map(|_| None),
            }
        }
        Write::Scale { object, uid, replicas } => {
            let json = json!({"metadata": {"uid": uid}, "spec": {"replicas": replicas}});
            let api = kinds::child_api(client, object);
            api.patch(&object.name, &patch, &Patch::Merge(json)).await.map(Some)
        }
        Write::Grow { object, uid, size } => {
            let api = Api::<PersistentVolumeClaim>::namespaced(
                client.clone(),
                object.namespace.as_deref().unwrap_or_default(),
            );
            let json = json!({"metadata": {"uid": uid}, "spec": {"resources": {"requests": {"storage": size}}}});
            api.patch(&object.name, &patch, &Patch::Merge(json)).await.map(|_| None)
        }
    }
}
