//! Watches that keep no objects, and whether they have all caught up.

use std::{
    collections::{BTreeSet, HashSet},
    fmt::Debug,
    mem,
    pin::pin,
    sync::{Mutex, PoisonError},
};

use futures::{
    Stream, StreamExt,
    future::{self, join_all},
};
use kube::{
    Api, Resource, ResourceExt,
    core::NamespaceScope,
    runtime::{
        WatchStreamExt,
        watcher::{Config as Selection, Error, Event, watcher},
    },
};
use portwarden_model::ObjectRef;
use prometheus_client::metrics::{counter::Counter, family::Family};
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use crate::metrics::Metrics;

/// A field selector for the pods that may still hold a port.
pub(crate) const UNFINISHED_PODS: &str = "status.phase!=Succeeded,status.phase!=Failed";

/// A page is parsed whole, into some twenty times its size, and the allocator keeps that memory.
const PAGE_SIZE: u32 = 100;

/// A set of watches that retry for ever, and that knows which have yet to finish their first list.
pub(crate) struct Watches {
    pending: watch::Sender<BTreeSet<String>>,
    /// What these showed stays in use while they list again.
    listed: Mutex<HashSet<String>>,
    errors: Family<[(&'static str, String); 1], Counter>,
}

impl Watches {
    pub fn new(metrics: &Metrics) -> Self {
        Self {
            pending: watch::Sender::default(),
            listed: Mutex::default(),
            errors: metrics.watch_errors.clone(),
        }
    }

    pub fn pending(&self) -> Vec<String> {
        self.pending.borrow().iter().cloned().collect()
    }

    pub fn have_listed(&self) -> bool {
        self.pending.borrow().is_empty()
    }

    /// Waits until all have listed.
    pub async fn wait(&self) {
        // The sender is alive, as it is our own.
        let _ = self.pending.subscribe().wait_for(BTreeSet::is_empty).await;
    }

    /// Counts `name` as pending for as long as the result lives.
    pub fn hold(&self, name: String) -> FirstList<'_> {
        self.pending.send_if_modified(|pending| pending.insert(name.clone()));
        FirstList { watches: self, name }
    }

    /// The events of one watch, in one namespace or with `None` wherever `api` looks.
    pub fn events_in<'a, K: Watched>(
        &'a self,
        scope: Option<&str>,
        name: &str,
        api: Api<K>,
        selection: Selection,
    ) -> impl Stream<Item = Event<K>> + use<'a, K> {
        let (api, name) = match scope {
            Some(namespace) => (api.constrain(namespace), format!("{name} in {namespace}")),
            None => (api, name.to_owned()),
        };
        let listed = move || self.listed.lock().unwrap_or_else(PoisonError::into_inner);
        let mut first_list = (!listed().contains(&name)).then(|| self.hold(name.clone()));
        let is_scoped = scope.is_some();
        let page_size = selection.page_size.unwrap_or(PAGE_SIZE).min(PAGE_SIZE);
        watcher(api, selection.page_size(page_size)).default_backoff().filter_map(move |event| {
            match &event {
                Ok(Event::InitDone) => {
                    listed().insert(name.clone());
                    drop(first_list.take());
                }
                Ok(_) => {}
                Err(error) => {
                    self.errors.get_or_create(&[("watch", name.clone())]).inc();
                    tracing::warn!(watch = name, %error, "the watch failed and will be retried");
                    // A namespace that was deleted took our Role with it, and must not hold up the others.
                    if is_scoped && may_not_list(error) {
                        drop(first_list.take());
                    }
                }
            }
            future::ready(event.ok())
        })
    }

    /// The events of one watch for each scope, merged. Their lists may interleave.
    pub fn merged_events_in<'a, K: Watched>(
        &'a self,
        scopes: &[Option<&str>],
        name: &str,
        api: &Api<K>,
        selection: &Selection,
    ) -> impl Stream<Item = Event<K>> + use<'a, K> {
        futures::stream::select_all(
            scopes.iter().map(|scope| {
                Box::pin(self.events_in(*scope, name, api.clone(), selection.clone()))
            }),
        )
    }

    /// Reports every change of the selected objects to `handle`, for ever.
    pub async fn follow_in<K: Watched>(
        &self,
        scopes: &[Option<&str>],
        name: &str,
        api: Api<K>,
        selection: Selection,
        handle: impl FnMut(Change<K>),
    ) {
        let shared = Mutex::new(handle);
        let handle = |change| shared.lock().unwrap_or_else(PoisonError::into_inner)(change);
        let streams =
            scopes.iter().map(|scope| self.events_in(*scope, name, api.clone(), selection.clone()));
        join_all(streams.map(async |events| Tracker::default().follow(events, &handle).await))
            .await;
    }
}

fn may_not_list(error: &Error) -> bool {
    matches!(error, Error::InitialListFailed(kube::Error::Api(status)) if status.is_forbidden())
}

/// Counts as pending until it is dropped, so that a watch that is given up holds nothing back.
pub(crate) struct FirstList<'a> {
    watches: &'a Watches,
    name: String,
}

impl Drop for FirstList<'_> {
    fn drop(&mut self) {
        self.watches.pending.send_if_modified(|pending| pending.remove(&self.name));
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

    pub fn reference(&self, kind: &str) -> ObjectRef {
        ObjectRef::new(
            kind,
            Some(self.namespace.as_str()).filter(|namespace| !namespace.is_empty()),
            &self.name,
        )
    }

    pub fn of(object: &impl Resource) -> Self {
        Self { namespace: object.namespace().unwrap_or_default(), name: object.name_any() }
    }

    fn path(&self) -> Box<str> {
        [self.namespace.as_str(), &self.name].join("/").into()
    }
}

/// An object that a watch can deliver.
pub(crate) trait Watched:
    Resource<Scope: NamespaceScope> + Clone + DeserializeOwned + Debug + Send + 'static
{
}
impl<K: Resource<Scope: NamespaceScope> + Clone + DeserializeOwned + Debug + Send + 'static> Watched
    for K
{
}

/// What happened to an object: its new state, or `None` when it is gone.
pub(crate) type Change<K> = (Key, Option<K>);

/// Turns watch events into [`Change`]s, also for objects that went while the watch was broken.
#[derive(Default)]
pub(crate) struct Tracker {
    /// As `namespace/name`, which takes less than half the room of a [`Key`].
    known: HashSet<Box<str>>,
    /// During a list, the known objects that it has not shown yet.
    unconfirmed: HashSet<Box<str>>,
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
                let path = key.path();
                self.unconfirmed.remove(&path);
                self.known.insert(path);
                vec![(key, Some(object))]
            }
            Event::Delete(object) => {
                let key = Key::of(&object);
                self.known.remove(&key.path());
                vec![(key, None)]
            }
            Event::InitDone => {
                let gone = mem::take(&mut self.unconfirmed);
                let names = gone.iter().filter_map(|path| path.split_once('/'));
                names.map(|(namespace, name)| (Key::new(namespace, name), None)).collect()
            }
        }
    }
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
