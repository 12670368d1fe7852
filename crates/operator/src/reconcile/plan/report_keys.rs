//! The key with which the reloaders of a `Workload` hash their config and sign their reports.
//!
//! It lies in a Secret that the pods mount, so they need no right to read it. Rendered objects are printed, so that
//! Secret is not among them.

use k8s_openapi::ByteString;
use kube::{ResourceExt, api::DynamicObject};
use portwarden_model::{ObjectRef, names::WORKLOAD_LABEL};
use portwarden_plan::{
    Action, Halt, Observed, Owner, Refusal, Snapshot, Write, all, controller_of,
};
use portwarden_reloader::report::ReportKey;
use portwarden_workload::{RenderedObject, state_secrets};
use serde_json::json;
use sha2::{Digest, Sha256};

/// Marks the Secrets that hold a key, so that no other has to be fetched whole.
pub(in crate::reconcile) const KEY_LABEL: &str = "portwarden.dev/report-key";

/// The Secrets of ours that the pods of a controller mount. The first holds the key.
pub(super) fn secrets_of(controller: &RenderedObject) -> Vec<ObjectRef> {
    let namespace = controller.json["metadata"]["namespace"].as_str();
    let names = state_secrets(&controller.json["spec"]["template"]["spec"]);
    names.into_iter().map(|name| ObjectRef::new("Secret", namespace, name)).collect()
}

/// The writes that make the keys that the pods of `objects` will look for.
pub(super) fn provide(
    observed: Observed,
    owner: &Owner,
    objects: &[&RenderedObject],
) -> Result<Vec<Write>, Halt> {
    let is_provided = |secret: &ObjectRef| {
        let child = observed.watched.children.get(secret);
        observed.watched.report_keys.contains_key(secret)
            && child.is_some_and(|(_, child)| child.owner_uid.as_deref() == Some(owner.uid()))
    };
    all(objects.iter().filter_map(|controller| {
        let secret =
            secrets_of(controller).into_iter().next().filter(|secret| !is_provided(secret))?;
        Some(write(observed.api, owner, &controller.reference().name, &secret))
    }))
}

fn write(api: &Snapshot, owner: &Owner, workload: &str, secret: &ObjectRef) -> Result<Write, Halt> {
    let live = api.get(secret)?;
    if live.is_some_and(|live| !is_ours(owner, live)) {
        return Err(Refusal::name_taken(std::slice::from_ref(secret), &owner.id.kind).into());
    }
    let stored =
        api.contents(secret)?.and_then(|mut contents| contents.data.remove(ReportKey::ENTRY));
    let key =
        stored.filter(|key| ReportKey::from_bytes(key).is_some()).or_else(|| new_key(api, secret));
    let key = key.ok_or_else(|| {
        kube::Error::Service("the system gives no random bytes for a report key".into())
    })?;
    let labels = json!({WORKLOAD_LABEL: workload, KEY_LABEL: "true", "app.kubernetes.io/managed-by": "portwarden"});
    let mut json = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": secret.name, "namespace": secret.namespace, "labels": labels},
        "data": {ReportKey::ENTRY: ByteString(key)},
    });
    owner.mark(&mut json);
    api.tried(Write::to(secret, live, Action::Apply(json)))
}

/// Hashed, as passwords are derived from the same bytes, and a key must not give those away.
fn new_key(api: &Snapshot, secret: &ObjectRef) -> Option<Vec<u8>> {
    let hash =
        Sha256::new().chain_update(format!("report key of {secret}")).chain_update(api.entropy?);
    Some(hash.finalize().to_vec())
}

/// One that was orphaned counts, as its pods still have that key.
fn is_ours(owner: &Owner, secret: &DynamicObject) -> bool {
    owner.controls(secret)
        || controller_of(&secret.metadata).is_none() && secret.labels().contains_key(KEY_LABEL)
}
