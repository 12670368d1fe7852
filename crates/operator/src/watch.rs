//! Watches that keep no objects, and whether they have all caught up.

use std::{
    collections::{BTreeSet, HashSet},
    fmt::Debug,
    mem,
    pin::pin,
};

use futures::{Stream, StreamExt, future};
use kube::{
    Api, Resource, ResourceExt,
    runtime::{
        WatchStreamExt,
        watcher::{self, Event, watcher},
    },
};
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use crate::context::Context;

/// The watches that have yet to finish their first list.
#[derive(Default)]
pub(crate) struct Readiness(watch::Sender<BTreeSet<String>>);

impl Readiness {
    pub fn pending(&self) -> Vec<String> {
        self.0.borrow().iter().cloned().collect()
    }

    pub async fn wait(&self) {
        // The sender is alive, as it is `self`.
        let _ = self.0.subscribe().wait_for(BTreeSet::is_empty).await;
    }

    fn expect<'a>(&'a self, name: &'a str) -> Pending<'a> {
        self.0.send_if_modified(|pending| pending.insert(name.to_owned()));
        Pending { readiness: self, name }
    }
}

/// Holds readiness back until it is dropped, so that a watch that is given up cannot hold it for ever.
struct Pending<'a> {
    readiness: &'a Readiness,
    name: &'a str,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.readiness.0.send_if_modified(|pending| pending.remove(self.name));
    }
}

/// A namespaced or cluster-scoped object's name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key {
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.to_owned(), name: name.to_owned() }
    }

    pub fn of(object: &impl Resource) -> Self {
        Self { namespace: object.namespace().unwrap_or_default(), name: object.name_any() }
    }
}

/// An object that a watch can deliver.
pub(crate) trait Watched:
    Resource + Clone + DeserializeOwned + Debug + Send + 'static
{
}
impl<K: Resource + Clone + DeserializeOwned + Debug + Send + 'static> Watched for K {}

/// The events of a watch, which retries for ever. The operator is not ready until its first list is through.
pub(crate) fn events<'a, K: Watched>(
    context: &'a Context,
    name: &'a str,
    api: Api<K>,
    selection: watcher::Config,
) -> impl Stream<Item = Event<K>> + use<'a, K> {
    let mut pending = Some(context.readiness.expect(name));
    watcher(api, selection).default_backoff().filter_map(move |event| {
        match &event {
            Ok(Event::InitDone) => drop(pending.take()),
            Ok(_) => {}
            Err(error) => {
                context.metrics.count_watch_error(name);
                tracing::warn!(watch = name, %error, "the watch failed and will be retried");
            }
        }
        future::ready(event.ok())
    })
}

/// What happened to an object: its new state, or `None` when it is gone.
pub(crate) type Change<K> = (Key, Option<K>);

/// Turns watch events into [`Change`]s, also for objects that went while the watch was broken.
#[derive(Default)]
pub(crate) struct Tracker {
    known: HashSet<Key>,
    /// During a list, the known objects that it has not shown yet.
    unconfirmed: HashSet<Key>,
}

impl Tracker {
    /// Reports every change to `handle`. It may be dropped and called again with a new watch.
    pub async fn follow<K: Resource>(
        &mut self,
        events: impl Stream<Item = Event<K>>,
        mut handle: impl FnMut(Change<K>),
    ) {
        let mut events = pin!(events);
        while let Some(event) = events.next().await {
            self.changes(event).into_iter().for_each(&mut handle);
        }
    }

    fn changes<K: Resource>(&mut self, event: Event<K>) -> Vec<Change<K>> {
        match event {
            Event::Init => {
                self.unconfirmed.extend(self.known.drain());
                Vec::new()
            }
            Event::InitApply(object) | Event::Apply(object) => {
                let key = Key::of(&object);
                self.unconfirmed.remove(&key);
                self.known.insert(key.clone());
                vec![(key, Some(object))]
            }
            Event::Delete(object) => {
                let key = Key::of(&object);
                self.known.remove(&key);
                vec![(key, None)]
            }
            Event::InitDone => {
                mem::take(&mut self.unconfirmed).into_iter().map(|key| (key, None)).collect()
            }
        }
    }
}

/// Reports every change of the selected objects to `handle`, for ever.
pub(crate) async fn follow<K: Watched>(
    context: &Context,
    name: &str,
    api: Api<K>,
    selection: watcher::Config,
    handle: impl FnMut(Change<K>),
) {
    Tracker::default().follow(events(context, name, api, selection), handle).await;
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Pod;
    use kube::api::ObjectMeta;

    use super::*;

    fn pod(name: &str) -> Pod {
        Pod {
            metadata: ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() },
            ..Pod::default()
        }
    }

    #[test]
    fn an_object_that_went_unseen_is_reported_after_the_next_whole_list() {
        let mut tracker = Tracker::default();
        let events = [
            Event::Apply(pod("stays")),
            Event::Apply(pod("goes")),
            Event::Init,
            // This list breaks off, and another begins.
            Event::Init,
            Event::InitApply(pod("stays")),
            Event::InitDone,
        ];
        let changes = events.into_iter().flat_map(|event| tracker.changes(event));
        let gone: Vec<_> =
            changes.filter(|(_, pod)| pod.is_none()).map(|(key, _)| key.name).collect();
        assert_eq!(gone, ["goes"]);
    }
}
