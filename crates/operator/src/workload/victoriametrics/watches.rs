//! Feeds the catalogue from the cluster.

use futures::future::join_all;
use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject},
    core::PartialObjectMeta,
    runtime::watcher::Config as Selection,
};
use portwarden_victoriametrics::{
    ParentKind,
    config::{ChildId, Kind},
};

use super::{
    unsupported,
    vitals::{self, Vitals},
};
use crate::{
    inventory::watches::essentials,
    kinds,
    watch::{Change, UNFINISHED_PODS},
    workload::{State, custom, watches},
};

pub(super) async fn run(state: &State) {
    let scopes = state.context.args.scopes();
    tokio::join!(
        join_all(ParentKind::ALL.iter().map(|kind| parents(state, *kind))),
        join_all(Kind::ALL.map(|kind| selectable(state, kind))),
        join_all(kinds::surroundings().map(|kind| watches::children(state, kind, &scopes))),
        join_all(kinds::cluster_rights().map(|kind| watches::children(state, kind, &[None]))),
        join_all(kinds::self_scrapes().map(|kind| watches::custom_children(state, kind))),
        join_all(kinds::unsupported().map(|kind| unsupported::refuse(state, kind))),
        namespaces(state),
        pods(state),
    );
}

async fn parents(state: &State, kind: ParentKind) {
    let resource = kinds::victoriametrics(kind.as_str());
    let handle = |(key, object): Change<DynamicObject>| {
        let (id, object) = (key.reference(kind.as_str()), object.filter(is_staying));
        let metadata = object.as_ref().map(|object| object.metadata.clone());
        let peers = object
            .map(|object| kind.peers(&essentials(object, &resource), &state.context.vm_defaults));
        let concerned = state.victoriametrics.catalogue().set_parent(&id, peers);
        watches::note(state, id, metadata.as_ref());
        state.update(|_| concerned);
        state.victoriametrics.statuses.notify_one();
    };
    custom::follow(state, &resource, &resource.plural, Selection::default(), |_| {}, handle).await;
}

async fn selectable(state: &State, kind: Kind) {
    let resource = kinds::selected(kind);
    let handle = |(key, object): Change<DynamicObject>| {
        let id = ChildId { kind, namespace: key.namespace, name: key.name };
        let json = object.filter(is_staying).map(|object| essentials(object, &resource));
        let concerned = state.victoriametrics.catalogue().set_child(&id, json.as_ref());
        state.update(|_| concerned);
        state.victoriametrics.statuses.notify_one();
    };
    custom::follow(state, &resource, &resource.plural, Selection::default(), |_| {}, handle).await;
}

/// Upstream's finalizer may keep a deleted object for ever. A deleted user must be shut out all the same.
fn is_staying(object: &DynamicObject) -> bool {
    object.metadata.deletion_timestamp.is_none()
}

async fn pods(state: &State) {
    let handle = |(key, pod): Change<Pod>| {
        let pod = pod.filter(|pod| pod.metadata.deletion_timestamp.is_none());
        let pod = pod.and_then(|pod| Some((vitals::parent_of(&pod)?, Vitals::of(&pod))));
        let concerned = state.victoriametrics.catalogue().set_pod(&key, pod);
        state.update(|_| concerned);
    };
    let (api, scopes) = (Api::all(state.context.client.clone()), state.context.args.scopes());
    let selection = Selection::default().labels("managed-by=vm-operator").fields(UNFINISHED_PODS);
    state.watches.follow_in(&scopes, "VictoriaMetrics pods", api, selection, handle).await;
}

async fn namespaces(state: &State) {
    let handle = |(key, namespace): Change<PartialObjectMeta<DynamicObject>>| {
        let labels = namespace.map(|namespace| namespace.labels().clone());
        let concerned = state.victoriametrics.catalogue().set_namespace(key.name, labels);
        state.update(|_| concerned);
    };
    let api = Api::all_with(state.context.client.clone(), &ApiResource::erase::<Namespace>(&()));
    state.watches.follow_in(&[None], "namespace labels", api, Selection::default(), handle).await;
}
