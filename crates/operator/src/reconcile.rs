//! The one reconciler, which runs the resources of every product.
//!
//! ```text
//! watches ─▶ a Controller for each kind ─▶ observe ─▶ plan ─▶ write     first for the spec, then for the status
//! ```
//!
//! All decisions are in [`plan`], which does no I/O. [`pass`] fetches what a plan asks for and makes its writes.

mod api;
mod call;
mod custom;
mod input_statuses;
mod last_good;
mod memory;
mod pass;
mod plan;
mod queue;
mod redact;
mod reports;
mod state;
mod sweep;
mod watches;

use std::sync::Arc;

use futures::{
    FutureExt, StreamExt,
    channel::mpsc,
    future::{self, BoxFuture, join_all},
};
use kube::runtime::{
    Controller, WatchStreamExt, controller,
    reflector::{reflector, store::Writer},
    watcher::Event,
};
use portwarden_product::{Kind, Role};

use self::state::{Feed, State};
use crate::context::Context;

/// For each kind.
const CONCURRENT_RECONCILES: u16 = 8;

pub(crate) async fn run(context: &Arc<Context>) {
    let kinds = context.args.products().flat_map(|table| table.kinds_with(Role::Resource));
    let (feeds, starts): (Vec<_>, Vec<_>) = kinds.map(controller_for).unzip();
    let state = Arc::new(State::new(context, feeds));
    tokio::join!(
        watches::run(&state),
        reports::run(&state),
        sweep::run(&state),
        input_statuses::run(&state),
        join_all(starts.into_iter().map(|start| start(Arc::clone(&state)))),
    );
}

/// The way to feed a kind's controller, and the function that runs it.
fn controller_for(
    kind: &'static Kind,
) -> (Feed, impl FnOnce(Arc<State>) -> BoxFuture<'static, ()>) {
    let ((events, watched), (wakes, woken)) = (mpsc::unbounded(), mpsc::unbounded());
    // A reconcile waits for the watches itself, so the store need not wait for a list.
    _ = events.unbounded_send(Event::InitDone);
    let start = move |state| {
        let writer = Writer::new(kind.api.clone());
        let store = writer.as_reader();
        let changes = reflector(writer, watched.map(Ok)).applied_objects();
        Controller::for_stream_with(changes, store, kind.api.clone())
            .with_config(controller::Config::default().concurrency(CONCURRENT_RECONCILES))
            .reconcile_on(woken)
            .run(
                move |resource, state| pass::reconcile(kind, resource, state),
                move |resource, error, state| pass::retry(kind, &resource, error, &state),
                state,
            )
            .for_each(|_| future::ready(()))
            .boxed()
    };
    (Feed { kind, events, wakes }, start)
}
