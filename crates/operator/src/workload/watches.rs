//! Feeds the memory from the cluster.

use futures::{StreamExt, future::join_all};
use k8s_openapi::{
    api::core::v1::{ConfigMap, Node, Pod, Secret, Service},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::{
    Api, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, ObjectMeta, TypeMeta},
    core::PartialObjectMeta,
    runtime::{
        reflector::store::Writer,
        watcher::{Config as Selection, Event},
    },
};
use portwarden_check::Facts;
use portwarden_engine::IgnoreAnnotation;
use portwarden_manifest::Object;
use portwarden_model::{
    ObjectRef,
    names::{CONFIG_REPORT_ANNOTATION, WORKLOAD_LABEL},
};
use portwarden_reloader::report::Report;
use portwarden_workload::{Input, InputKind, Workload};
use serde_json::json;

use super::{
    Cached, State,
    memory::{Child, Indexed, Memory, PodState},
    metric_labels,
    progress::trouble_of,
};
use crate::{
    kinds,
    watch::{self, Change, Key, Tracker, Watched},
};

const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";
/// Pods of Deployments, StatefulSets and DaemonSets carry one of these labels, and are known through their owners.
const STANDALONE: &str = "!pod-template-hash,!controller-revision-hash";
const POD_MONITOR_CRD: &str = "podmonitors.monitoring.coreos.com";

pub(super) async fn run(state: &State, writer: Writer<Cached>) {
    let everything = [ApiResource::erase::<Service>(&()), ApiResource::erase::<Node>(&())];
    let indexed = kinds::controllers()
        .into_iter()
        .chain(everything)
        .map(|resource| (resource, Selection::default()));
    let pods = (
        ApiResource::erase::<Pod>(&()),
        Selection::default().labels(STANDALONE).fields(UNFINISHED),
    );
    tokio::join!(
        workloads(state, writer),
        join_all(
            indexed.chain([pods]).map(|(resource, selection)| index(state, resource, selection))
        ),
        join_all(kinds::built_in_children().into_iter().map(|resource| children(state, resource))),
        own_pods(state),
        inputs::<ConfigMap>(state, InputKind::ConfigMap),
        inputs::<Secret>(state, InputKind::Secret),
        pod_monitor_crd(state),
        pod_monitors(state),
        settings(state),
    );
}

async fn workloads(state: &State, mut writer: Writer<Cached>) {
    let events = watch::events(
        &state.context,
        "Workloads",
        Api::all(state.context.client.clone()),
        Selection::default(),
    );
    let events = events.map(|event| {
        let event = event.modify(|workload: &mut Cached| {
            // Neither is needed, and both can be larger than the spec.
            workload.metadata.managed_fields = None;
            workload.metadata.annotations = None;
        });
        writer.apply_watcher_event(&event);
        if matches!(event, Event::InitDone) {
            // Listed objects reach the store only now.
            state.update(|memory| memory.queue.keys());
        }
        event
    });
    let handle = |(key, workload): Change<Cached>| {
        let Some(ObjectMeta { creation_timestamp, generation, .. }) =
            workload.map(|workload| workload.metadata)
        else {
            state.ready.remove(&metric_labels(&key));
            return state.update(|memory| memory.forget(&key));
        };
        let created = creation_timestamp.map(|time| time.0).unwrap_or_default();
        state.update(|memory| {
            memory.queue.seen(&key, created, generation.unwrap_or_default());
            Some(key)
        });
    };
    Tracker::default().follow(events, handle).await;
}

/// Keeps the facts of one kind in the index. New settings may read objects differently, so they are then listed again.
async fn index(state: &State, resource: ApiResource, selection: Selection) {
    let (context, mut tracker) = (&state.context, Tracker::default());
    let mut config = context.config.subscribe();
    let handle = |(key, object): Change<DynamicObject>| {
        let reference = reference(&resource.kind, &key);
        match object {
            Some(mut object) => {
                // The items of a list come without their type.
                object.types = Some(TypeMeta {
                    api_version: resource.api_version.clone(),
                    kind: resource.kind.clone(),
                });
                index_object(state, reference, object);
            }
            None => state.update(|memory| memory.unindex(&reference)),
        }
    };
    loop {
        let api = Api::all_with(context.client.clone(), &resource);
        let events = watch::events(context, &resource.plural, api, selection.clone());
        tokio::select! {
            () = tracker.follow(events, handle) => return,
            _ = config.changed() => {}
        }
    }
}

pub(super) fn index_object(state: &State, reference: ObjectRef, mut object: DynamicObject) {
    object.metadata.managed_fields = None;
    let document = Object::from_json(&json!(object));
    let facts = Facts::gather([&document], &state.context.config().settings);
    let ObjectMeta { uid, generation, .. } = object.metadata;
    let indexed = Indexed { uid, generation, ignores: IgnoreAnnotation::of(&document).collect() };
    state.update(|memory| memory.index_object(reference, indexed, facts));
}

async fn children(state: &State, resource: ApiResource) {
    let api =
        Api::<PartialObjectMeta<DynamicObject>>::all_with(state.context.client.clone(), &resource);
    let name = format!("own {}", resource.plural);
    watch::follow(
        &state.context,
        &name,
        api,
        Selection::default().labels(WORKLOAD_LABEL),
        |(key, object)| {
            let child = object.and_then(|object| {
                let owner = controlling_workload(&object.metadata)?;
                Some((
                    Key::new(&key.namespace, &owner.name),
                    Child { uid: object.uid()?, owner_uid: owner.uid.clone() },
                ))
            });
            state.update(|memory| memory.children.set(&reference(&resource.kind, &key), child));
        },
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
    let api = Api::<Pod>::all(state.context.client.clone());
    let selection = Selection::default().labels(WORKLOAD_LABEL).fields(UNFINISHED);
    watch::follow(&state.context, "own pods", api, selection, |(key, pod)| {
        let pod = pod.filter(|pod| pod.metadata.deletion_timestamp.is_none()).and_then(|pod| {
            let report = pod
                .annotations()
                .get(CONFIG_REPORT_ANNOTATION)
                .and_then(|text| Report::decode(text));
            Some((
                Key::new(&key.namespace, pod.labels().get(WORKLOAD_LABEL)?),
                PodState { uid: pod.uid()?, report, trouble: trouble_of(&pod) },
            ))
        });
        state.update(|memory| {
            if memory.pods.get(&key) == pod.as_ref() {
                Vec::new()
            } else {
                memory.pods.set(&key, pod)
            }
        });
    })
    .await;
}

/// Wakes the readers of a ConfigMap or Secret that changed. Only metadata is fetched, and nothing is kept.
async fn inputs<K: Watched<DynamicType = ()>>(state: &State, kind: InputKind) {
    let api = Api::<PartialObjectMeta<K>>::all(state.context.client.clone());
    let events = watch::events(&state.context, kind.as_str(), api, Selection::default());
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
    let api = Api::<DynamicObject>::all_with(
        state.context.client.clone(),
        &ApiResource::erase::<CustomResourceDefinition>(&()),
    );
    let selection = Selection::default().fields(&format!("metadata.name={POD_MONITOR_CRD}"));
    watch::follow(&state.context, "the PodMonitor CRD", api, selection, |(_, crd)| {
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
    })
    .await;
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

async fn settings(state: &State) {
    let mut config = state.context.config.subscribe();
    while config.changed().await.is_ok() {
        state.update(everyone);
    }
}

fn everyone(memory: &mut Memory) -> Vec<Key> {
    memory.queue.keys()
}

fn reference(kind: &str, key: &Key) -> ObjectRef {
    ObjectRef::new(
        kind,
        Some(key.namespace.as_str()).filter(|namespace| !namespace.is_empty()),
        &key.name,
    )
}
