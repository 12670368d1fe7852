//! What the watches and the reconciles share.

use std::sync::{Arc, Mutex, MutexGuard};

use futures::channel::mpsc::UnboundedSender;
use kube::{
    api::{DynamicObject, ObjectMeta},
    core::PartialObjectMeta,
    runtime::{reflector, watcher::Event},
};
use portwarden_model::ObjectRef;
use portwarden_product::Kind;
use prometheus_client::metrics::{family::Family, gauge::Gauge};
use tokio::sync::Notify;

use super::memory::Memory;
use crate::{context::Context, lock::lock, watch::Watches};

/// What a controller stores of a resource: only its name. A reconcile reads the rest afresh.
pub(super) type Stored = PartialObjectMeta<DynamicObject>;

/// The inputs of one kind's controller.
pub(super) struct Feed {
    pub kind: &'static Kind,
    pub events: UnboundedSender<Event<Stored>>,
    pub wakes: UnboundedSender<reflector::ObjectRef<Stored>>,
}

pub(super) struct State {
    pub context: Arc<Context>,
    pub watches: Watches,
    pub ready: Family<[(&'static str, String); 2], Gauge>,
    /// Fires when a resource that is gone may have left cluster-scoped objects.
    pub leftovers: Notify,
    /// Fires when the status of an input may be out of date.
    pub input_statuses: Notify,
    memory: Mutex<Memory>,
    feeds: Vec<Feed>,
}

impl State {
    pub fn new(context: &Arc<Context>, feeds: Vec<Feed>) -> Self {
        Self {
            context: Arc::clone(context),
            watches: Watches::new(&context.metrics),
            ready: context.metrics.register("workload_ready", "Whether a Workload is Ready"),
            leftovers: Notify::new(),
            input_statuses: Notify::new(),
            memory: Mutex::new(Memory::new(context.args.products(), &context.args.assumptions())),
            feeds,
        }
    }

    pub fn memory(&self) -> MutexGuard<'_, Memory> {
        lock(&self.memory)
    }

    /// Changes the memory, and reconciles the resources that `change` returns.
    pub fn update<W: IntoIterator<Item = ObjectRef>>(&self, change: impl FnOnce(&mut Memory) -> W) {
        let concerned = change(&mut self.memory());
        concerned.into_iter().for_each(|resource| self.wake(&resource));
    }

    /// A controller passes over a resource that it does not store. Sending fails only once it has stopped.
    fn wake(&self, resource: &ObjectRef) {
        if let Some(Feed { kind, wakes, .. }) = self.feed(resource) {
            let name = reflector::ObjectRef::from_obj_with(&stored(resource), kind.api.clone());
            _ = wakes.unbounded_send(name);
        }
    }

    /// Passes an event of a resource's own watch on to its controller.
    pub fn forward(&self, resource: &ObjectRef, exists: bool) {
        let event = if exists { Event::Apply } else { Event::Delete };
        if let Some(feed) = self.feed(resource) {
            _ = feed.events.unbounded_send(event(stored(resource)));
        }
    }

    fn feed(&self, resource: &ObjectRef) -> Option<&Feed> {
        self.feeds.iter().find(|feed| feed.kind.api.kind == resource.kind)
    }
}

fn stored(resource: &ObjectRef) -> Stored {
    let (name, namespace) = (Some(resource.name.clone()), resource.namespace.clone());
    let metadata = ObjectMeta { name, namespace, ..ObjectMeta::default() };
    Stored { types: None, metadata, _phantom: std::marker::PhantomData }
}

pub(super) fn ready_labels(resource: &ObjectRef) -> [(&'static str, String); 2] {
    [
        ("namespace", resource.namespace.clone().unwrap_or_default()),
        ("workload", resource.name.clone()),
    ]
}
