//! Watches a kind of a product's table, whose CRD may come and go.

use std::{collections::HashSet, mem};

use futures::{StreamExt, channel::mpsc, future};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api,
    api::{ApiResource, DynamicObject},
    runtime::watcher::Config as Selection,
};
use portwarden_product::Kind;

use super::state::State;
use crate::watch::{Change, Watched};

/// A custom kind is followed for as long as its CRD is established, and `defined` is told when that starts and ends.
pub(super) async fn follow<K: Watched<DynamicType = ApiResource>>(
    state: &State,
    kind: &Kind,
    name: &str,
    selection: Selection,
    defined: impl Fn(bool),
    mut handle: impl FnMut(Change<K>),
) {
    let (client, watches) = (&state.context.client, &state.watches);
    let scopes = if kind.is_namespaced { state.context.args.scopes() } else { vec![None] };
    if !kind.is_custom {
        let api = Api::all_with(client.clone(), &kind.api);
        return watches.follow_in(&scopes, name, api, selection, handle).await;
    }
    let ((switch, mut switches), mut was_established) = (mpsc::unbounded(), false);
    let note_definition = |(_, crd): Change<DynamicObject>| {
        let established = crd.as_ref().is_some_and(is_established);
        if mem::replace(&mut was_established, established) != established {
            // Until the objects' own watch counts as pending, a reconcile would take them for absent.
            _ = switch
                .unbounded_send(established.then(|| watches.hold(format!("the start of {name}"))));
            defined(established);
        }
    };
    let definition = async {
        let api =
            Api::all_with(client.clone(), &ApiResource::erase::<CustomResourceDefinition>(&()));
        let selection = Selection::default().fields(&format!("metadata.name={}", kind.crd_name()));
        watches
            .follow_in(&[None], &format!("the CRD of {name}"), api, selection, note_definition)
            .await;
    };
    let objects = async {
        let mut known = HashSet::new();
        while let Some(hold) = switches.next().await {
            let remember = |(key, object): Change<K>| {
                _ = if object.is_some() { known.insert(key.clone()) } else { known.remove(&key) };
                handle((key, object));
            };
            let api = Api::all_with(client.clone(), &kind.api);
            let watch = watches.follow_in(&scopes, name, api, selection.clone(), remember);
            // Starts and ends alternate.
            tokio::select! {
                _ = future::join(watch, async { drop(hold) }) => {}
                _ = switches.next() => {}
            }
            for key in known.drain() {
                handle((key, None));
            }
        }
    };
    tokio::join!(definition, objects);
}

fn is_established(crd: &DynamicObject) -> bool {
    let mut conditions = crd.data["status"]["conditions"].as_array().into_iter().flatten();
    crd.metadata.deletion_timestamp.is_none()
        && conditions
            .any(|condition| condition["type"] == "Established" && condition["status"] == "True")
}
