//! The `Workload` controller.
//!
//! ```text
//! observe ─▶ render ─▶ admit ─▶ plan (dry runs) ─▶ write ─▶ status
//!              └─────────┴─────────┴── a refusal skips the writes
//! ```

mod admit;
mod memory;
mod observe;
mod plan;
mod progress;
mod queue;
mod reconcile;
mod refusal;
mod reports;
mod stateful_set;
mod status;
mod watches;
mod write;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::{StreamExt, channel::mpsc, future, stream};
use kube::{
    core::PartialObjectMeta,
    runtime::{Controller, controller, reflector},
};
use portwarden_workload::Workload;
use prometheus_client::metrics::{family::Family, gauge::Gauge};

use self::memory::Memory;
use crate::{
    context::Context,
    watch::{Key, Watches},
};

/// The cache holds only a `Workload`'s metadata. A reconcile reads the rest afresh, status included.
type Cached = PartialObjectMeta<Workload>;

const CONCURRENT_RECONCILES: u16 = 8;

/// What the watches and the reconciles share.
struct State {
    context: Arc<Context>,
    watches: Watches,
    memory: Mutex<Memory>,
    /// Held from judging a claim on host ports until it is in the inventory, so that two cannot both pass.
    admission: tokio::sync::Mutex<()>,
    /// Whether the PodMonitor CRD is established.
    pod_monitors: tokio::sync::watch::Sender<bool>,
    wakes: mpsc::UnboundedSender<Key>,
    ready: Family<[(&'static str, String); 2], Gauge>,
}

impl State {
    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the memory, and reconciles the `Workload`s that `change` returns.
    fn update<W: IntoIterator<Item = Key>>(&self, change: impl FnOnce(&mut Memory) -> W) {
        for key in change(&mut self.memory()) {
            // Fails only when the controller has stopped.
            let _ = self.wakes.unbounded_send(key);
        }
    }
}

fn metric_labels(key: &Key) -> [(&'static str, String); 2] {
    [("namespace", key.namespace.clone()), ("workload", key.name.clone())]
}

pub(crate) async fn run(context: &Arc<Context>) {
    let (wakes, woken) = mpsc::unbounded();
    let state = Arc::new(State {
        context: Arc::clone(context),
        watches: Watches::new(&context.metrics),
        memory: Mutex::default(),
        admission: tokio::sync::Mutex::default(),
        pod_monitors: tokio::sync::watch::Sender::default(),
        wakes,
        ready: Family::default(),
    });
    context.metrics.register("workload_ready", "Whether a Workload is Ready", state.ready.clone());

    let (store, writer) = reflector::store::<Cached>();
    let controller = Controller::for_stream(stream::pending(), store)
        .with_config(controller::Config::default().concurrency(CONCURRENT_RECONCILES))
        .reconcile_on(woken.map(|key| reflector::ObjectRef::new(&key.name).within(&key.namespace)))
        .run(reconcile::reconcile, reconcile::retry, Arc::clone(&state))
        .for_each(|_| future::ready(()));
    tokio::join!(watches::run(&state, writer), reports::run(&state), controller);
}
