//! Reads what one reconcile needs, uncached.

use futures::future::try_join_all;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Client, ResourceExt, api::DynamicObject};
use portwarden_manifest::Object;
use portwarden_model::ObjectRef;
use portwarden_workload::{Input, InputKind, Observed, Workload};
use serde_json::{Value, json};

use super::{State, watches::controlling_workload};
use crate::{kinds, watch::Key};

/// A `Workload`'s ConfigMaps and Secrets, as the renderer and as the rules read them.
pub(super) struct Inputs {
    pub observed: Observed,
    pub objects: Vec<Object>,
}

/// The `Workload` as plain JSON, so that one that does not parse can still be told so.
pub(super) async fn workload(client: &Client, key: &Key) -> kube::Result<Option<Value>> {
    let object = kinds::plain_api::<Workload>(client, &key.namespace).get_opt(&key.name).await?;
    Ok(object
        .filter(|object| object.metadata.deletion_timestamp.is_none())
        .map(|object| json!(object)))
}

pub(super) async fn inputs(state: &State, workload: &Workload) -> kube::Result<Inputs> {
    let (context, key, wanted) = (&state.context, Key::of(workload), workload.inputs());
    // Before reading, so that no change falls between the read and the watch.
    state.memory().set_inputs(&key, wanted.clone());
    let found =
        try_join_all(wanted.iter().map(|input| read_input(&context.client, &key.namespace, input)))
            .await?;
    let contents = found.iter().map(|object| object.as_ref().map(portwarden_engine::contents));
    let observed = Observed {
        inputs: wanted.into_iter().zip(contents).collect(),
        pod_monitors: *state.pod_monitors.borrow(),
        sidecar_image: context.args.sidecar_image.clone(),
        sidecar_pull_secrets: context.args.sidecar_pull_secret.clone(),
    };
    Ok(Inputs { observed, objects: found.into_iter().flatten().collect() })
}

async fn read_input(
    client: &Client,
    namespace: &str,
    input: &Input,
) -> kube::Result<Option<Object>> {
    let object = match input.kind {
        _ if !can_be_a_name(&input.name) => None,
        InputKind::ConfigMap => {
            kinds::plain_api::<ConfigMap>(client, namespace).get_opt(&input.name).await?
        }
        InputKind::Secret => {
            kinds::plain_api::<Secret>(client, namespace).get_opt(&input.name).await?
        }
    };
    Ok(object.map(|object| Object::from_json(&json!(object))))
}

/// The name goes into a URL, where `../x` would be another object.
fn can_be_a_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
}

pub(super) async fn child(
    client: &Client,
    child: &ObjectRef,
) -> kube::Result<Option<DynamicObject>> {
    kinds::child_api(client, child).get_opt(&child.name).await
}

/// The Deployment, StatefulSet or DaemonSet that runs the pods, if the `Workload` has one.
pub(super) async fn controller(
    client: &Client,
    workload: &Workload,
) -> kube::Result<Option<DynamicObject>> {
    let reference = ObjectRef::new(
        workload.spec.mode.kind(),
        workload.metadata.namespace.as_deref(),
        &workload.name_any(),
    );
    Ok(child(client, &reference).await?.filter(|controller| belongs_to(controller, workload)))
}

pub(super) fn belongs_to(object: &DynamicObject, workload: &Workload) -> bool {
    controlling_workload(&object.metadata)
        .is_some_and(|owner| Some(&owner.uid) == workload.metadata.uid.as_ref())
}
