//! Feeds the controller's memory from the cluster.

pub(super) mod failed_creates;

use futures::{StreamExt, future::join_all};
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, ObjectMeta},
    core::PartialObjectMeta,
    runtime::watcher::{Config as Selection, Event},
};
use portwarden_model::{
    ObjectRef,
    names::{CONFIG_REPORT_ANNOTATION, WORKLOAD_LABEL},
};
use portwarden_reloader::report::Report;
use portwarden_workload::{Input, InputKind, Replica};

use super::{
    State,
    apply::record,
    custom,
    memory::{Memory, PodState},
    orphans,
    owner::{controller_of, served_owner},
    progress::trouble_of,
    tether::Tethered,
};
use crate::{
    kinds,
    watch::{Change, Key, UNFINISHED_PODS, Watched},
};

/// The watches that every kind of resource needs.
pub(super) async fn run(state: &State) {
    let scopes = state.context.args.scopes();
    tokio::join!(
        join_all(
            kinds::built_in_children()
                .into_iter()
                .map(|resource| children(state, resource, &scopes))
        ),
        own_pods(state),
        inputs::<ConfigMap>(state, InputKind::ConfigMap),
        inputs::<Secret>(state, InputKind::Secret),
        failed_creates::watch(state),
        verdicts(state),
    );
}

/// Takes in a resource as its watch shows it, or its absence.
pub(super) fn note(state: &State, resource: ObjectRef, metadata: Option<&ObjectMeta>) {
    state.update(|memory| {
        let Some(ObjectMeta { creation_timestamp, generation, .. }) = metadata else {
            return [memory.forget(&resource), Some(resource)].into_iter().flatten();
        };
        let created = creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default();
        memory.queue.seen(&resource, created, generation.unwrap_or_default());
        [None, Some(resource)].into_iter().flatten()
    });
}

/// Follows the objects of one kind that we have rendered.
pub(super) async fn children(state: &State, resource: ApiResource, scopes: &[Option<&str>]) {
    let (api, name) = (
        Api::all_with(state.context.client.clone(), &resource),
        format!("own {}", resource.plural),
    );
    let handle = |change| note_child(state, &resource.kind, change);
    state
        .watches
        .follow_in(scopes, &name, api, Selection::default().labels(WORKLOAD_LABEL), handle)
        .await;
}

/// The same for a kind that the cluster may lack.
pub(super) async fn custom_children(state: &State, resource: ApiResource) {
    let kind = &resource.kind;
    let defined = |is_defined| {
        state.update(|memory| {
            memory.custom_children.retain(|known| known != kind);
            memory.custom_children.extend(bool::then(is_defined, || kind.clone()));
            everyone(memory)
        });
    };
    let (name, selection) =
        (format!("own {}", resource.plural), Selection::default().labels(WORKLOAD_LABEL));
    custom::follow(state, &resource, &name, selection, defined, |change| {
        note_child(state, kind, change);
    })
    .await;
}

fn note_child(state: &State, kind: &str, (key, object): Change<PartialObjectMeta<DynamicObject>>) {
    // Perhaps by the operator before this one.
    let is_released = kind == "StatefulSet"
        && object.as_ref().is_some_and(|set| {
            set.metadata.deletion_timestamp.is_some()
                && set.finalizers().iter().any(|it| it == "orphan")
        });
    let child = object.and_then(|object| served_owner(&state.context.args, &object.metadata));
    state.update(|memory| {
        if let Some((owner, _)) = child.as_ref().filter(|_| is_released) {
            memory.released.insert(owner.clone(), key.reference(kind));
        }
        memory.children.set(&key.reference(kind), child)
    });
}

async fn own_pods(state: &State) {
    let handle = |(key, pod): Change<Pod>| {
        let pod = pod.filter(|pod| pod.metadata.deletion_timestamp.is_none());
        let (reference, tethered) = (key.reference("Pod"), pod.as_ref().and_then(Tethered::of));
        let pod = pod.and_then(|pod| {
            let report = pod
                .annotations()
                .get(CONFIG_REPORT_ANNOTATION)
                .and_then(|text| Report::decode(text));
            let workload = Key::new(&key.namespace, pod.labels().get(WORKLOAD_LABEL)?);
            let (trouble, replica) = (trouble_of(&pod), Replica::of(&pod));
            Some((
                workload,
                PodState {
                    uid: pod.uid()?,
                    report,
                    created: pod.creation_timestamp().map(|time| time.0),
                    trouble,
                    replica,
                    is_of_a_set: orphans::is_of_a_set(&pod),
                    controller_uid: controller_of(&pod.metadata).map(|it| it.uid.clone()),
                    host_ports: pod.spec.iter().flat_map(orphans::host_ports).collect(),
                },
            ))
        });
        state.update(|memory| {
            let mut concerned = memory.tethered.set(&reference, tethered);
            if memory.pods.get(&key) != pod.as_ref() {
                let workloads = memory.pods.set(&key, pod);
                concerned.extend(memory.owners_of(&workloads));
            }
            concerned
        });
    };
    let (api, selection) = (
        Api::all(state.context.client.clone()),
        Selection::default().labels(WORKLOAD_LABEL).fields(UNFINISHED_PODS),
    );
    state.watches.follow_in(&state.context.args.scopes(), "own pods", api, selection, handle).await;
}

/// Wakes the readers of a ConfigMap or Secret that changed. Only metadata is fetched, and nothing is kept.
async fn inputs<K: Watched<DynamicType = ()>>(state: &State, kind: InputKind) {
    let api = Api::<PartialObjectMeta<K>>::all(state.context.client.clone());
    let events = state.watches.merged_events_in(
        &state.context.args.scopes(),
        kind.as_str(),
        &api,
        &Selection::default(),
    );
    let handle = |event: Event<PartialObjectMeta<K>>| match event {
        Event::Apply(object) | Event::Delete(object) => {
            record::note(state, &object.metadata);
            let Key { namespace, name } = Key::of(&object);
            state.update(|memory| memory.readers_of(namespace, Input { kind, name }));
        }
        Event::InitApply(object) => record::note(state, &object.metadata),
        // Any of them may have changed while the watch was broken.
        Event::InitDone => state.update(everyone),
        Event::Init => {}
    };
    events.map(handle).collect::<()>().await;
}

/// Tries the losers again when a port may have come free, and everyone under new settings.
async fn verdicts(state: &State) {
    let (mut inventory, mut config) =
        (state.context.inventory_changes.subscribe(), state.context.config.subscribe());
    loop {
        tokio::select! {
            Ok(()) = inventory.changed() => state.update(|memory| memory.queue.reopen()),
            Ok(()) = config.changed() => state.update(everyone),
            else => return,
        }
    }
}

fn everyone(memory: &mut Memory) -> Vec<ObjectRef> {
    memory.queue.keys()
}
