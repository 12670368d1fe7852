//! Feeds the reconciler's memory from the cluster, as the products' tables ask.

use futures::{
    FutureExt, StreamExt,
    future::{BoxFuture, join_all},
};
use k8s_openapi::api::core::v1::{ConfigMap, Event, Pod, Secret};
use kube::{
    Resource, ResourceExt,
    api::{ApiResource, DynamicObject, ObjectMeta},
    core::PartialObjectMeta,
    runtime::watcher,
};
use portwarden_model::{ObjectRef, names::WORKLOAD_LABEL};
use portwarden_plan::{
    Child, FailedCreate, HOLDS_PORTS_ANNOTATION, OWNER_ANNOTATION, PodState, controller_of,
};
use portwarden_product::{Kind, Role, Table};

use super::{
    custom,
    state::{State, ready_labels},
};
use crate::{
    args::Args,
    inventory::essentials,
    kinds,
    watch::{UNFINISHED_PODS, Watch, reference},
};

type Metadata = PartialObjectMeta<DynamicObject>;

pub(super) async fn run(state: &State) {
    let mut all: Vec<BoxFuture<()>> = Vec::new();
    all.extend(kinds::COMMON_CHILDREN.iter().map(|kind| children(state, kind).boxed()));
    for table in state.context.args.products() {
        all.extend(table.kinds.iter().filter_map(|kind| match kind.role {
            Role::Resource | Role::Input | Role::InputWithStatus => {
                Some(shown(state, table, kind).boxed())
            }
            Role::Child => Some(children(state, kind).boxed()),
            Role::Storage | Role::Foreign => None,
        }));
    }
    tokio::join!(
        join_all(all),
        own_pods(state),
        inputs(state, ApiResource::erase::<ConfigMap>(&())),
        inputs(state, ApiResource::erase::<Secret>(&())),
        failed_creates(state),
        verdicts(state),
    );
}

/// Shows a product its resources or its inputs of one kind.
async fn shown(state: &State, table: &Table, kind: &Kind) {
    let handle = &mut |reference: ObjectRef, mut object: Option<DynamicObject>| {
        if kind.role == Role::Resource {
            object.take_if(|resource| resource.metadata.deletion_timestamp.is_some());
            note_resource(state, table, &reference, object.as_ref().map(Resource::meta));
        }
        let json = object.map(|object| essentials(object, &kind.api));
        state.update(|memory| {
            let product = memory.products.get_mut(table.name);
            product.map(|product| product.see(&reference, json.as_ref())).unwrap_or_default()
        });
        if table.kinds.iter().any(Kind::is_selected) {
            state.input_statuses.notify_one();
        }
    };
    let name = format!("{} for {}", kind.api.plural, table.name);
    let mut watch =
        Watch::new(&state.context.client, &name, &kind.api).labels(kind.labels.unwrap_or_default());
    if kind.api.kind == "Pod" {
        watch = watch.fields(UNFINISHED_PODS);
    }
    custom::follow(state, kind, watch, |_| {}, handle).await;
}

fn note_resource(
    state: &State,
    table: &Table,
    resource: &ObjectRef,
    metadata: Option<&ObjectMeta>,
) {
    if let Some(ObjectMeta { creation_timestamp, generation, .. }) = metadata {
        let created = creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default();
        state.memory().queue.seen(resource, created, generation.unwrap_or_default());
    } else {
        state.update(|memory| memory.forget(resource));
        state.context.update_cluster(|cluster| cluster.release(resource));
        state.leftovers.notify_one();
        if table.part.as_ref().is_some_and(|part| part.is_native) {
            state.ready.remove(&ready_labels(resource));
        }
    }
    state.forward(resource, metadata.is_some());
}

/// Follows the objects of one kind that we have rendered.
async fn children(state: &State, kind: &Kind) {
    let name = &kind.api.kind;
    let defined = |is_defined: bool| {
        state.update(|memory| {
            memory.watched.defined_kinds.remove(name);
            memory.watched.defined_kinds.extend(is_defined.then(|| name.clone()));
            memory.queue.keys()
        });
    };
    let handle = &mut |key, object: Option<Metadata>| {
        let child = object.and_then(|object| served_owner(&state.context.args, &object.metadata));
        state.update(|memory| memory.watched.children.set(&key, child));
        if !kind.is_namespaced {
            state.leftovers.notify_one();
        }
    };
    let watch = Watch::new(&state.context.client, &format!("own {}", kind.api.plural), &kind.api);
    custom::follow(state, kind, watch.labels(WORKLOAD_LABEL), defined, handle).await;
}

/// The resource that an object belongs to, if this operator serves it.
fn served_owner(args: &Args, metadata: &ObjectMeta) -> Option<(ObjectRef, Child)> {
    let (owner, owner_uid) = if let Some(namespace) = &metadata.namespace {
        let owner =
            controller_of(metadata).filter(|owner| args.runs(&owner.api_version, &owner.kind))?;
        (ObjectRef::new(&owner.kind, Some(namespace), &owner.name), Some(owner.uid.clone()))
    } else {
        let mut parts = metadata.annotations.as_ref()?.get(OWNER_ANNOTATION)?.split('/');
        let owner = ObjectRef::new(parts.next()?, Some(parts.next()?), parts.next()?);
        let api_version = &kinds::named(&owner.kind).ok()?.api_version;
        (args.runs(api_version, &owner.kind).then_some(owner)?, None)
    };
    let child = Child { uid: metadata.uid.clone()?, owner_uid };
    args.watches(owner.namespace.as_deref()?).then_some((owner, child))
}

async fn own_pods(state: &State) {
    let handle = &mut |reference: ObjectRef, pod: Option<Pod>| {
        let pod = pod.filter(|pod| pod.metadata.deletion_timestamp.is_none());
        let co_owner = pod.as_ref().and_then(|pod| {
            let mut owners = pod.owner_references().iter();
            let owner =
                owners.find(|owner| state.context.args.runs(&owner.api_version, &owner.kind))?;
            let is_of_a_set = pod.labels().contains_key("statefulset.kubernetes.io/pod-name");
            is_of_a_set.then(|| (reference.sibling(&owner.kind, &owner.name), owner.uid.clone()))
        });
        let pod = pod.and_then(|pod| {
            let workload = reference.sibling("Workload", pod.labels().get(WORKLOAD_LABEL)?);
            Some((workload, PodState::of(&pod)))
        });
        state.update(|memory| {
            let watched = &mut memory.watched;
            let mut concerned = watched.co_owned_pods.set(&reference, co_owner);
            if watched.pods.get(&reference) != pod.as_ref() {
                let workloads = watched.pods.set(&reference, pod);
                concerned.extend(workloads.iter().flat_map(|workload| watched.owners_of(workload)));
            }
            concerned
        });
    };
    let pods = Watch::typed(&state.context.client, "own pods")
        .labels(WORKLOAD_LABEL)
        .fields(UNFINISHED_PODS);
    state.watches.follow(pods.within(state.context.args.scopes()), handle).await;
}

/// Wakes the readers of a ConfigMap or Secret that changed. Only metadata is fetched, and nothing is kept.
async fn inputs(state: &State, resource: ApiResource) {
    let args = &state.context.args;
    let watch = Watch::<Metadata>::new(&state.context.client, &resource.kind, &resource)
        .within(args.scopes());
    // The resource that a Secret is the record of, and whether that holds ports.
    let record_of = |secret: &Metadata| {
        let holds_ports = secret.annotations().get(HOLDS_PORTS_ANNOTATION)? == "true";
        Some((served_owner(args, &secret.metadata)?.0, holds_ports))
    };
    let handle = |event| match event {
        watcher::Event::Apply(object) | watcher::Event::Delete(object) => state.update(|memory| {
            let readers = memory.inputs.readers_of(&reference(&resource.kind, &object));
            readers.into_iter().chain(record_of(&object).map(|(owner, _)| owner))
        }),
        watcher::Event::InitApply(object) => {
            if let Some((owner, true)) = record_of(&object) {
                state.memory().queue.expect_claims(&owner);
            }
        }
        // Any of them may have changed while the watch was broken.
        watcher::Event::InitDone => state.update(|memory| memory.queue.keys()),
        watcher::Event::Init => {}
    };
    state.watches.events(&watch).map(handle).collect::<()>().await;
}

async fn failed_creates(state: &State) {
    let handle = &mut |key, event: Option<Event>| {
        state.update(|memory| {
            let controllers =
                memory.watched.failed_creates.set(&key, event.and_then(FailedCreate::of));
            let children = controllers.iter().filter_map(|name| memory.watched.children.get(name));
            children.map(|(owner, _)| owner.clone()).collect::<Vec<_>>()
        });
    };
    let events = Watch::typed(&state.context.client, "failures to create pods")
        .within(state.context.args.scopes());
    state.watches.follow(events.fields(&format!("reason={}", FailedCreate::REASON)), handle).await;
}

/// Tries a refused resource again when what refused it has changed, and every resource under new settings.
async fn verdicts(state: &State) {
    let (mut updates, mut config) = (state.context.touches(), state.context.config.subscribe());
    loop {
        tokio::select! {
            Some(touched) = updates.recv() => state.update(|memory| memory.queue.reopen(&touched)),
            Ok(()) = config.changed() => state.update(|memory| memory.queue.reopen_all()),
            else => return,
        }
    }
}
