//! Feeds the controller's memory from the cluster.

use futures::{StreamExt, future::join_all};
use k8s_openapi::{
    api::core::v1::{ConfigMap, Pod, Secret},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::{
    Api, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, ObjectMeta},
    core::{PartialObjectMeta, PartialObjectMetaExt},
    runtime::{
        reflector::store::Writer,
        watcher::{Config as Selection, Event},
    },
};
use portwarden_model::names::{CONFIG_REPORT_ANNOTATION, WORKLOAD_LABEL};
use portwarden_reloader::report::Report;
use portwarden_workload::{Input, InputKind, Workload};

use super::{
    Cached, State,
    memory::{Child, Memory, PodState},
    metric_labels,
    progress::trouble_of,
};
use crate::{
    kinds,
    watch::{Change, Key, UNFINISHED_PODS, Watched},
};

const POD_MONITOR_CRD: &str = "podmonitors.monitoring.coreos.com";

pub(super) async fn run(state: &State, writer: Writer<Cached>) {
    tokio::join!(
        workloads(state, writer),
        join_all(kinds::built_in_children().into_iter().map(|resource| children(state, resource))),
        own_pods(state),
        inputs::<ConfigMap>(state, InputKind::ConfigMap),
        inputs::<Secret>(state, InputKind::Secret),
        pod_monitor_crd(state),
        pod_monitors(state),
        verdicts(state),
    );
}

/// kube's controller reconciles only what its store holds, so the store gets each `Workload`'s name, and no more.
async fn workloads(state: &State, mut writer: Writer<Cached>) {
    writer.apply_watcher_event(&Event::InitDone);
    let context = &state.context;
    let handle = |(key, workload): Change<Cached>| {
        let name = ObjectMeta {
            name: Some(key.name.clone()),
            namespace: Some(key.namespace.clone()),
            ..ObjectMeta::default()
        };
        let event = if workload.is_some() { Event::Apply } else { Event::Delete };
        writer.apply_watcher_event(&event(name.into_response_partial()));
        let Some(ObjectMeta { creation_timestamp, generation, .. }) =
            workload.map(|workload| workload.metadata)
        else {
            state.ready.remove(&metric_labels(&key));
            return state.update(|memory| memory.forget(&key));
        };
        state.update(|memory| {
            memory.queue.seen(
                &key,
                creation_timestamp.map(|time| time.0).unwrap_or_default(),
                generation.unwrap_or_default(),
            );
            Some(key)
        });
    };
    state
        .watches
        .follow_in(
            &context.args.scopes(),
            "Workloads",
            Api::all(context.client.clone()),
            Selection::default(),
            handle,
        )
        .await;
}

async fn children(state: &State, resource: ApiResource) {
    let handle = |(key, object): Change<PartialObjectMeta<DynamicObject>>| {
        let child = object.and_then(|object| {
            let owner = controlling_workload(&object.metadata)?;
            Some((
                Key::new(&key.namespace, &owner.name),
                Child { uid: object.uid()?, owner_uid: owner.uid.clone() },
            ))
        });
        state.update(|memory| memory.children.set(&key.reference(&resource.kind), child));
    };
    let (api, selection) = (
        Api::all_with(state.context.client.clone(), &resource),
        Selection::default().labels(WORKLOAD_LABEL),
    );
    state
        .watches
        .follow_in(
            &state.context.args.scopes(),
            &format!("own {}", resource.plural),
            api,
            selection,
            handle,
        )
        .await;
}

pub(super) fn controlling_workload(metadata: &ObjectMeta) -> Option<&OwnerReference> {
    metadata.owner_references.iter().flatten().find(|owner| {
        owner.controller == Some(true)
            && owner.kind == Workload::kind(&())
            && owner.api_version == Workload::api_version(&())
    })
}

async fn own_pods(state: &State) {
    let handle = |(key, pod): Change<Pod>| {
        let pod = pod.filter(|pod| pod.metadata.deletion_timestamp.is_none()).and_then(|pod| {
            let report = pod
                .annotations()
                .get(CONFIG_REPORT_ANNOTATION)
                .and_then(|text| Report::decode(text));
            let workload = Key::new(&key.namespace, pod.labels().get(WORKLOAD_LABEL)?);
            Some((workload, PodState { uid: pod.uid()?, report, trouble: trouble_of(&pod) }))
        });
        state.update(|memory| {
            if memory.pods.get(&key) == pod.as_ref() {
                Vec::new()
            } else {
                memory.pods.set(&key, pod)
            }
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
            let Key { namespace, name } = Key::of(&object);
            state.update(|memory| memory.readers_of(namespace, Input { kind, name }));
        }
        // Any of them may have changed while the watch was broken.
        Event::InitDone => state.update(everyone),
        Event::Init | Event::InitApply(_) => {}
    };
    events.map(handle).collect::<()>().await;
}

async fn pod_monitor_crd(state: &State) {
    let handle = |(_, crd): Change<DynamicObject>| {
        let established =
            crd.filter(|crd| crd.metadata.deletion_timestamp.is_none()).is_some_and(|crd| {
                let mut conditions =
                    crd.data["status"]["conditions"].as_array().into_iter().flatten();
                conditions.any(|condition| {
                    condition["type"] == "Established" && condition["status"] == "True"
                })
            });
        if state.pod_monitors.send_replace(established) != established {
            state.update(everyone);
        }
    };
    let api = Api::all_with(
        state.context.client.clone(),
        &ApiResource::erase::<CustomResourceDefinition>(&()),
    );
    let selection = Selection::default().fields(&format!("metadata.name={POD_MONITOR_CRD}"));
    state.watches.follow_in(&[None], "the PodMonitor CRD", api, selection, handle).await;
}

/// Follows our PodMonitors for as long as their CRD exists.
async fn pod_monitors(state: &State) {
    let (mut exists, resource) = (state.pod_monitors.subscribe(), kinds::pod_monitor());
    while exists.wait_for(|exists| *exists).await.is_ok() {
        tokio::select! {
            () = children(state, resource.clone()) => {}
            _ = async { exists.wait_for(|exists| !exists).await.is_ok() } => {}
        }
    }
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

fn everyone(memory: &mut Memory) -> Vec<Key> {
    memory.queue.keys()
}
