//! Watches that keep no objects, and whether they have all caught up.

use std::{
    collections::{BTreeSet, HashSet},
    fmt::Debug,
    sync::Mutex,
};

use futures::{
    StreamExt, future,
    stream::{BoxStream, select_all},
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::ApiResource,
    core::NamespaceScope,
    runtime::{
        WatchStreamExt,
        watcher::{Config, Error, Event, watcher},
    },
};
use portwarden_model::ObjectRef;
use prometheus_client::metrics::{counter::Counter, family::Family};
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use crate::{lock::lock, metrics::Metrics};

/// A field selector for the pods that may still hold a port.
pub(crate) const UNFINISHED_PODS: &str = "status.phase!=Succeeded,status.phase!=Failed";

/// A page is parsed whole, into some twenty times its size, and the allocator keeps that memory.
pub(crate) const PAGE_SIZE: u32 = 50;

/// An object that a watch can deliver.
pub(crate) trait Watched:
    Resource<Scope: NamespaceScope> + Clone + DeserializeOwned + Debug + Send + 'static
{
}
impl<K: Resource<Scope: NamespaceScope> + Clone + DeserializeOwned + Debug + Send + 'static> Watched
    for K
{
}

/// Which objects to watch. At first these are all of a kind.
#[derive(Clone)]
pub(crate) struct Watch<K> {
    /// For logs, metrics and `/readyz`.
    pub name: String,
    kind: String,
    api: Api<K>,
    config: Config,
    /// `None` stands for all namespaces.
    scopes: Vec<Option<String>>,
}

impl<K: Watched<DynamicType = ()>> Watch<K> {
    pub fn typed(client: &Client, name: &str) -> Self {
        Self::new(client, name, &())
    }
}

impl<K: Watched<DynamicType = ApiResource>> Watch<K> {
    /// For a kind that is read as plain JSON, or only for its metadata.
    pub fn plain<Of: Resource<DynamicType = ()>>(client: &Client, name: &str) -> Self {
        Self::new(client, name, &ApiResource::erase::<Of>(&()))
    }
}

impl<K: Watched> Watch<K> {
    pub fn new(client: &Client, name: &str, kind: &K::DynamicType) -> Self {
        Self {
            name: name.to_owned(),
            kind: K::kind(kind).into_owned(),
            api: Api::all_with(client.clone(), kind),
            config: Config::default().page_size(PAGE_SIZE),
            scopes: vec![None],
        }
    }

    /// Only in these namespaces, unless there are none.
    pub fn within<'a>(mut self, namespaces: impl IntoIterator<Item = &'a str>) -> Self {
        let namespaces: BTreeSet<_> = namespaces.into_iter().collect();
        if !namespaces.is_empty() {
            self.scopes =
                namespaces.into_iter().map(|namespace| Some(namespace.to_owned())).collect();
        }
        self
    }

    pub fn labels(self, selector: &str) -> Self {
        Self { config: self.config.labels(selector), ..self }
    }

    pub fn fields(self, selector: &str) -> Self {
        Self { config: self.config.fields(selector), ..self }
    }

    pub fn named(self, name: &str) -> Self {
        self.fields(&format!("metadata.name={name}"))
    }
}

/// Is told an object's new state, or `None` when it is gone.
pub(crate) type Handler<'a, K> = &'a mut (dyn FnMut(ObjectRef, Option<K>) + Send);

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

    /// The events of a watch. The lists of several namespaces may interleave.
    pub fn events<K: Watched>(&self, watch: &Watch<K>) -> BoxStream<'_, Event<K>> {
        select_all(watch.scopes.iter().map(|scope| self.events_in(watch, scope.as_deref()))).boxed()
    }

    /// Reports every change to `handle`, for ever.
    pub async fn follow<K: Watched>(&self, watch: Watch<K>, handle: Handler<'_, K>) {
        self.resume(&watch, &mut Tracker::default(), handle).await;
    }

    /// The same, and it also reports the objects that have gone since `tracker` was last used.
    pub async fn resume<K: Watched>(
        &self,
        watch: &Watch<K>,
        tracker: &mut Tracker,
        handle: Handler<'_, K>,
    ) {
        let streams = watch.scopes.iter().map(|scope| {
            self.events_in(watch, scope.as_deref()).map(move |event| (scope.as_deref(), event))
        });
        let mut events = select_all(streams);
        while let Some((scope, event)) = events.next().await {
            tracker.note(&watch.kind, scope, event, handle);
        }
    }

    fn events_in<K: Watched>(
        &self,
        watch: &Watch<K>,
        scope: Option<&str>,
    ) -> BoxStream<'_, Event<K>> {
        let (api, name) = match scope {
            Some(namespace) => {
                (watch.api.clone().constrain(namespace), format!("{} in {namespace}", watch.name))
            }
            None => (watch.api.clone(), watch.name.clone()),
        };
        let mut first_list = (!lock(&self.listed).contains(&name)).then(|| self.hold(name.clone()));
        let is_scoped = scope.is_some();
        let events = watcher(api, watch.config.clone()).default_backoff().filter_map(move |event| {
            match &event {
                Ok(Event::InitDone) => {
                    lock(&self.listed).insert(name.clone());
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
        });
        events.boxed()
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

pub(crate) fn reference(kind: &str, object: &impl Resource) -> ObjectRef {
    ObjectRef::new(kind, object.meta().namespace.as_deref(), &object.name_any())
}

/// Knows which objects a watch has shown, and so which went while it was broken.
#[derive(Default)]
pub(crate) struct Tracker {
    /// As `namespace/name`, which takes less than half the memory of an [`ObjectRef`].
    known: HashSet<Box<str>>,
    /// During a list, the known objects that it has not shown yet.
    unconfirmed: HashSet<Box<str>>,
}

impl Tracker {
    fn note<K: Resource>(
        &mut self,
        kind: &str,
        scope: Option<&str>,
        event: Event<K>,
        handle: Handler<K>,
    ) {
        let is_in_scope =
            |path: &str| scope.is_none_or(|scope| path.split('/').next() == Some(scope));
        let path = |object: &K| {
            Box::from(format!("{}/{}", object.namespace().unwrap_or_default(), object.name_any()))
        };
        match event {
            Event::Init => self.unconfirmed.extend(self.known.extract_if(|path| is_in_scope(path))),
            Event::InitApply(object) | Event::Apply(object) => {
                self.unconfirmed.remove(&path(&object));
                self.known.insert(path(&object));
                handle(reference(kind, &object), Some(object));
            }
            Event::Delete(object) => {
                self.known.remove(&path(&object));
                handle(reference(kind, &object), None);
            }
            Event::InitDone => {
                let gone = self.unconfirmed.extract_if(|path| is_in_scope(path));
                gone.for_each(|path| handle(named(kind, &path), None));
                self.unconfirmed.shrink_to_fit();
            }
        }
    }

    /// Reports every object as gone.
    pub fn clear<K>(&mut self, kind: &str, handle: Handler<K>) {
        let all = self.known.drain().chain(self.unconfirmed.drain());
        all.for_each(|path| handle(named(kind, &path), None));
    }
}

fn named(kind: &str, path: &str) -> ObjectRef {
    let (namespace, name) = path.split_once('/').unwrap_or_default();
    ObjectRef::new(kind, Some(namespace).filter(|namespace| !namespace.is_empty()), name)
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;

    use super::*;

    fn object(namespace: &str, name: &str) -> ConfigMap {
        let mut object = ConfigMap::default();
        (object.metadata.namespace, object.metadata.name) =
            (Some(namespace.into()), Some(name.into()));
        object
    }

    #[test]
    fn an_object_that_went_unseen_is_reported_after_the_next_whole_list_of_its_namespace() {
        let (mut tracker, mut gone) = (Tracker::default(), Vec::new());
        for (scope, event) in [
            ("a", Event::Apply(object("a", "stays"))),
            ("a", Event::Apply(object("a", "goes"))),
            ("b", Event::Apply(object("b", "elsewhere"))),
            ("b", Event::Init),
            ("a", Event::Init),
            // This list breaks off, and another begins.
            ("a", Event::Init),
            ("a", Event::InitApply(object("a", "stays"))),
            ("a", Event::InitDone),
        ] {
            tracker.note("ConfigMap", Some(scope), event, &mut |name, object| {
                gone.extend(object.is_none().then_some(name));
            });
        }
        assert_eq!(gone, [ObjectRef::new("ConfigMap", Some("a"), "goes")]);
    }
}
