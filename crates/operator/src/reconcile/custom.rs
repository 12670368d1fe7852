//! Watches a kind of a product's table, whose CRD may come and go.

use std::mem;

use futures::{StreamExt, channel::mpsc, future};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{ApiResource, NotUsed, Object};
use portwarden_product::Kind;
use portwarden_workload::items_of;
use serde_json::Value;

use super::state::State;
use crate::watch::{Handler, Tracker, Watch, Watched};

/// A CRD without its schema, which can take megabytes to parse.
type Definition = Object<NotUsed, Value>;

/// A custom kind is followed for as long as its CRD is established, and `defined` is told when that starts and ends.
pub(super) async fn follow<K: Watched<DynamicType = ApiResource>>(
    state: &State,
    kind: &Kind,
    watch: Watch<K>,
    defined: impl Fn(bool) + Sync,
    handle: Handler<'_, K>,
) {
    let (watches, crd) = (&state.watches, kind.crd_name());
    let watch = watch.within(state.context.args.scopes().filter(|_| kind.is_namespaced));
    if !kind.is_custom {
        return watches.follow(watch, handle).await;
    }
    let name = format!("the CRD of {}", watch.name);
    let ((switch, mut switches), mut was_established) = (mpsc::unbounded(), false);
    let note_definition = &mut |_, crd: Option<Definition>| {
        let established = crd.as_ref().is_some_and(is_established);
        if mem::replace(&mut was_established, established) != established {
            // Until the objects' own watch counts as pending, a reconcile would take them for absent.
            _ = switch
                .unbounded_send(established.then(|| watches.hold(format!("the start of {name}"))));
            defined(established);
        }
    };
    let definition =
        Watch::plain::<CustomResourceDefinition>(&state.context.client, &name).named(&crd);
    let objects = async {
        let mut tracker = Tracker::default();
        // Starts and ends alternate.
        while let Some(hold) = switches.next().await {
            tokio::select! {
                _ = future::join(watches.resume(&watch, &mut tracker, handle), async { drop(hold) }) => {}
                _ = switches.next() => {}
            }
            tracker.clear(&kind.api.kind, handle);
        }
    };
    tokio::join!(watches.follow(definition, note_definition), objects);
}

fn is_established(crd: &Definition) -> bool {
    let mut conditions = crd.status.iter().flat_map(|status| items_of(&status["conditions"]));
    crd.metadata.deletion_timestamp.is_none()
        && conditions
            .any(|condition| condition["type"] == "Established" && condition["status"] == "True")
}
