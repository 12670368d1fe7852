//! The controller of `Workload`s, and of the kinds that are lowered to them in memory.
//!
//! ```text
//! observe ─▶ render ─▶ admit ─▶ plan (dry runs) ─▶ write ─▶ record ─▶ status
//!              └─────────┴─────────┴── a refusal starts again from the record
//! ```
//!
//! `stored` and `victoriametrics` each observe, render and report in their own way, and share all the rest.

mod addresses;
mod admit;
mod apply;
mod conditions;
mod custom;
mod last_good;
mod memory;
mod node_ports;
mod observe;
mod orphans;
mod owner;
mod plan;
mod progress;
mod queue;
mod reconcile;
mod refusal;
mod report_keys;
mod reports;
mod service;
mod stateful_set;
mod status;
mod stored;
mod takeover;
mod tether;
mod victoriametrics;
mod watches;
mod write;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::{StreamExt, channel::mpsc, future, stream};
use kube::{
    api::ObjectMeta,
    core::{PartialObjectMeta, PartialObjectMetaExt},
    runtime::{
        Controller, controller,
        reflector::{self, store::Writer},
        watcher::Event,
    },
};
use portwarden_model::{ObjectName, ObjectRef};
use portwarden_workload::Workload;
use prometheus_client::metrics::{family::Family, gauge::Gauge};

use self::{
    memory::Memory,
    refusal::{Halt, Refusal},
    victoriametrics::Shared,
};
use crate::{Part, context::Context, watch::Watches, when};

/// What kube's controller knows of a resource of any kind: `KIND/NAME` and the namespace. A reconcile reads the rest afresh.
type Ticket = PartialObjectMeta<Workload>;

const CONCURRENT_RECONCILES: u16 = 8;

/// What the watches and the reconciles share.
struct State {
    context: Arc<Context>,
    watches: Watches,
    memory: Mutex<Memory>,
    /// Held from judging a claim on host ports until it is in the inventory, so that two cannot both pass.
    admission: tokio::sync::Mutex<()>,
    /// kube's controller reconciles only what this store holds.
    tickets: Mutex<Writer<Ticket>>,
    wakes: mpsc::UnboundedSender<reflector::ObjectRef<Ticket>>,
    ready: Family<[(&'static str, String); 2], Gauge>,
    victoriametrics: Shared,
}

impl State {
    fn memory(&self) -> MutexGuard<'_, Memory> {
        lock(&self.memory)
    }

    /// Changes the memory, and reconciles the resources that `change` returns.
    fn update<W: IntoIterator<Item = ObjectRef>>(&self, change: impl FnOnce(&mut Memory) -> W) {
        let mut memory = self.memory();
        for resource in change(&mut memory) {
            let ticket = ticket(&resource);
            let wake = reflector::ObjectRef::from_obj(&ticket);
            lock(&self.tickets).apply_watcher_event(&Event::Apply(ticket));
            // Fails only when the controller has stopped.
            let _ = self.wakes.unbounded_send(wake);
        }
    }

    /// [`Halt::sift`], for a reconcile of `resource`.
    fn sift<T>(
        &self,
        resource: &ObjectRef,
        outcome: Result<T, Halt>,
    ) -> Result<Result<T, Refusal>, Halt> {
        Halt::sift(outcome, self.memory().queue.keeps_failing(resource))
    }

    /// Drops the ticket of a resource of which nothing is left.
    fn retire(&self, resource: &ObjectRef) {
        let memory = self.memory();
        if !memory.queue.contains(resource) && memory.children.of(resource).next().is_none() {
            lock(&self.tickets).apply_watcher_event(&Event::Delete(ticket(resource)));
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn ticket(object: &ObjectRef) -> Ticket {
    let ObjectName { kind, namespace, name } = &**object;
    let (name, namespace) = (Some(format!("{kind}/{name}")), namespace.clone());
    ObjectMeta { name, namespace, ..ObjectMeta::default() }.into_response_partial()
}

fn resource_of(ticket: &Ticket) -> ObjectRef {
    let ObjectMeta { name, namespace, .. } = &ticket.metadata;
    let (kind, name) = name.as_deref().and_then(|name| name.split_once('/')).unwrap_or_default();
    ObjectRef::new(kind, namespace.as_deref(), name)
}

pub(crate) async fn run(context: &Arc<Context>) {
    let (wakes, woken) = mpsc::unbounded();
    let (store, mut tickets) = reflector::store::<Ticket>();
    tickets.apply_watcher_event(&Event::InitDone);
    let state = Arc::new(State {
        context: Arc::clone(context),
        watches: Watches::new(&context.metrics),
        memory: Mutex::default(),
        admission: tokio::sync::Mutex::default(),
        tickets: Mutex::new(tickets),
        wakes,
        ready: Family::default(),
        victoriametrics: Shared::default(),
    });
    context.metrics.register("workload_ready", "Whether a Workload is Ready", state.ready.clone());

    let controller = Controller::for_stream(stream::pending(), store)
        .with_config(controller::Config::default().concurrency(CONCURRENT_RECONCILES))
        .reconcile_on(woken)
        .run(reconcile::reconcile, reconcile::retry, Arc::clone(&state))
        .for_each(|_| future::ready(()));
    tokio::join!(
        watches::run(&state),
        when(context.args.has(Part::Product("workloads")), stored::watch(&state)),
        when(
            context.args.has(Part::Product("victoriametrics")),
            Box::pin(victoriametrics::run(&state))
        ),
        reports::run(&state),
        controller
    );
}
