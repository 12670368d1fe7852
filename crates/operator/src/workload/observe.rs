//! Reads what one reconcile needs, uncached.

use futures::future::try_join_all;
use k8s_openapi::api::core::v1::{ConfigMap, LimitRange, Secret};
use kube::{
    Client,
    api::{ApiResource, DynamicObject, ListParams},
};
use portwarden_manifest::Object;
use portwarden_model::ObjectRef;
use portwarden_reloader::report::Digest;
use portwarden_workload::{Contents, Input, InputKind, Namespace, Observed, Workload, decode};
use serde_json::{Value, json};

use super::{
    State,
    owner::Owner,
    progress::{ConfigSpread, Progress},
    reports,
};
use crate::{kinds, watch::Key};

/// A `Workload`'s ConfigMaps and Secrets, as the renderer and as the rules read them.
pub(super) struct Inputs {
    pub observed: Observed,
    pub objects: Vec<Object>,
}

/// A resource as plain JSON, so that one that does not parse can still be told so.
pub(super) async fn resource(
    client: &Client,
    kind: &ApiResource,
    resource: &ObjectRef,
) -> kube::Result<Option<Value>> {
    let object = kinds::api(client, kind, resource).get_opt(&resource.name).await?;
    Ok(object
        .filter(|object| object.metadata.deletion_timestamp.is_none())
        .map(|object| json!(object)))
}

pub(super) async fn inputs(state: &State, workload: &Workload) -> kube::Result<Inputs> {
    let (context, key, wanted) = (&state.context, Key::of(workload), workload.inputs());
    // Before reading, so that no change falls between the read and the watch.
    let places = wanted.iter().map(|input| (key.namespace.clone(), input.clone()));
    state.memory().set_inputs(&key.reference("Workload"), places.collect());
    let found =
        try_join_all(wanted.iter().map(|input| read_input(&context.client, &key.namespace, input)))
            .await?;
    let contents = found.iter().map(|object| object.as_ref().map(portwarden_engine::contents));
    let observed = Observed {
        inputs: wanted.into_iter().zip(contents).collect(),
        namespace: namespace(&context.client, &key.namespace).await?,
        pod_monitors: state.memory().custom_children.contains("PodMonitor"),
        sidecar_image: context.args.sidecar_image.clone(),
        sidecar_pull_secrets: context.args.sidecar_pull_secret.clone(),
    };
    Ok(Inputs { observed, objects: found.into_iter().flatten().collect() })
}

/// No watch is needed: a LimitRange matters once it refuses a pod, and the controller's status then wakes us.
pub(super) async fn namespace(client: &Client, name: &str) -> kube::Result<Namespace> {
    let ranges = kinds::plain_api::<LimitRange>(client, name).list(&ListParams::default()).await?;
    let limit_ranges = ranges.iter().filter_map(|range| decode(&json!(range)).ok()).collect();
    Ok(Namespace { limit_ranges, ..Namespace::default() })
}

pub(super) async fn read_input(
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

/// Names the Deployment, StatefulSet or DaemonSet that runs a `Workload`'s pods.
pub(super) fn controller_of(workload: &Workload) -> ObjectRef {
    Key::of(workload).reference(workload.spec.mode.kind())
}

pub(super) async fn progress(
    state: &State,
    owner: &Owner<'_>,
    workload: &Workload,
) -> kube::Result<Progress> {
    let controller = child(&state.context.client, &controller_of(workload)).await?;
    let controller = controller.filter(|controller| owner.controls(controller));
    let trouble =
        state.memory().pods.of(&Key::of(workload)).find_map(|(_, pod)| pod.trouble.clone());
    Ok(Progress::of(workload.spec.mode, controller.as_ref(), trouble.as_deref()))
}

/// How far `config` has spread among the pods of these `Workload`s.
pub(super) fn config_spread<'a>(
    state: &State,
    config: &Contents,
    workloads: impl IntoIterator<Item = &'a Workload>,
) -> ConfigSpread {
    let (wanted, memory) = (Digest::of(&config.data), state.memory());
    let workloads: Vec<_> = workloads.into_iter().map(Key::of).collect();
    let standings = workloads.iter().flat_map(|key| reports::standings(&memory, key, wanted));
    let volume = workloads.iter().find_map(|key| reports::rejected_volume(&memory, key));
    ConfigSpread::of(standings).or_rejected_volume(volume)
}
