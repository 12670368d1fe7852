//! One pass over one resource, of whichever kind.

mod accounts;

use std::{sync::Arc, time::Duration};

use kube::runtime::controller::Action;
use portwarden_model::ObjectRef;
use portwarden_victoriametrics::{API_VERSION, ParentKind};
use tracing::Instrument;

use super::{
    State, Ticket, apply, observe, owner::Owner, refusal::Halt, resource_of, stored,
    victoriametrics,
};
use crate::kinds;

/// Watches drive everything; this only bounds the harm of a missed event.
const RESYNC: Duration = Duration::from_mins(30);
/// Likewise, for a resource that waits for its turn.
const TURN_TIMEOUT: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_mins(1);

pub(super) async fn reconcile(ticket: Arc<Ticket>, state: Arc<State>) -> kube::Result<Action> {
    // A verdict on half an inventory could give away a port that is held.
    state.watches.wait().await;
    state.context.watches.wait().await;
    let resource = resource_of(&ticket);
    let lowered = ParentKind::of(API_VERSION, &resource.kind);
    let controller = if lowered.is_some() { "victoriametrics" } else { "workload" };
    // In place of kube's span, which calls every ticket a `Workload`.
    let span = tracing::info_span!(parent: None, "reconcile", %resource);
    let pass = Box::pin(pass(&state, &resource, lowered)).instrument(span);
    state.context.metrics.measure(controller, pass).await
}

#[expect(clippy::needless_pass_by_value, reason = "kube prescribes the signature")]
pub(super) fn retry(ticket: Arc<Ticket>, error: &kube::Error, state: Arc<State>) -> Action {
    let resource = resource_of(&ticket);
    let (failures, next) = state.memory().queue.failed(&resource);
    state.update(|_| next);
    tracing::warn!(parent: None, %resource, %error, failures, "the reconcile failed and will be retried");
    Action::requeue(FIRST_RETRY.saturating_mul(2_u32.saturating_pow(failures - 1)).min(LAST_RETRY))
}

async fn pass(
    state: &State,
    resource: &ObjectRef,
    lowered: Option<ParentKind>,
) -> kube::Result<Action> {
    let api = lowered.map_or_else(kinds::workload, |kind| kinds::victoriametrics(kind.as_str()));
    let Some(json) = observe::resource(&state.context.client, &api, resource).await? else {
        state.update(|memory| memory.queue.judged(resource, i64::MAX));
        apply::sweep(state, resource).await?;
        state.retire(resource);
        return Ok(Action::await_change());
    };
    state.memory().release_inputs(resource);
    let released = state.memory().released.get(resource).cloned();
    let is_recreating = released.is_some_and(|set| state.context.inventory().known(&set).is_none());
    let outcome = match lowered {
        Some(kind) => victoriametrics::pass(state, kind, &json).await,
        None => Box::pin(stored::pass(state, &json)).await,
    };
    // The pass of a lowered kind does not tell whether it was paused or refused.
    if lowered.is_some() || matches!(outcome, Err(Halt::Refused(_))) {
        accounts::revoke_foreign(state, &Owner::new(&json, None)).await?;
    }
    let recheck = match outcome {
        Ok(recheck) => recheck,
        Err(Halt::Refused(refusal)) => refusal.recheck,
        Err(Halt::NotItsTurn) => return Ok(Action::requeue(TURN_TIMEOUT)),
        Err(Halt::Failed(error)) => return Err(error),
        Err(Halt::Doubtful(_, error)) => return Err(*error),
    };
    if is_recreating {
        state.memory().released.remove(resource);
    }
    let generation = json["metadata"]["generation"].as_i64().unwrap_or_default();
    state.update(|memory| memory.queue.judged(resource, generation));
    Ok(Action::requeue(recheck.unwrap_or(RESYNC)))
}
