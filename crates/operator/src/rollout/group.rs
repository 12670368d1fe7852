//! A group's task: it sleeps until a set changes, a pod changes or a wait runs out.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use k8s_openapi::jiff::Timestamp;
use portwarden_rollout::Seconds;
use tokio::sync::watch;
use tracing::{instrument, warn};

use super::api::GroupApi;
use super::pass::{self, Next, Shared};
use super::pods::PodCache;
use super::tracked::{GroupName, Tracked};

/// A disruption budget is often only a moment behind the pods, so the first retry comes soon.
const RETRY: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(4))
    .without_max_times();

#[instrument(name = "rollout", skip_all, fields(namespace = group.namespace, group = group.label))]
pub async fn run(
    shared: Arc<Shared>,
    group: GroupName,
    mut members: watch::Receiver<Vec<Tracked>>,
) {
    while members.wait_for(|sets| !is_settled(sets)).await.is_ok() {
        roll(&shared, &group, &mut members).await;
    }
}

fn is_settled(sets: &[Tracked]) -> bool {
    sets.iter().all(|set| set.is_settled)
}

/// Makes passes until the group is settled, or has other members.
async fn roll(shared: &Shared, group: &GroupName, members: &mut watch::Receiver<Vec<Tracked>>) {
    let mut api = GroupApi::new(&shared.context.client, group);
    let mut pods = PodCache::watch(&api.pods, &members.borrow());
    let mut retries = RETRY.build();
    loop {
        let sets = members.borrow_and_update().clone();
        if is_settled(&sets) || !pods.is_for(&sets) {
            return;
        }
        let next = match pods.snapshot() {
            None => Next::OnChange,
            Some(pods) => {
                let pass = pass::run(shared, &mut api, sets, pods);
                shared.context.metrics.measure("rollout", pass).await.unwrap_or_else(|error| {
                    warn!(%error, "the pass failed and will be retried");
                    Next::Retry
                })
            }
        };
        let delay = match next {
            Next::Retry => retries.next().unwrap_or(Duration::MAX),
            Next::At(instant) => until(instant),
            Next::OnChange => Duration::MAX,
        };
        if next != Next::Retry {
            retries = RETRY.build();
        }
        tokio::select! {
            changed = members.changed() => if changed.is_err() { return },
            () = pods.changed() => {}
            () = tokio::time::sleep(delay) => {}
        }
    }
}

fn until(instant: Seconds) -> Duration {
    let instant = Timestamp::from_second(instant).unwrap_or(Timestamp::MAX);
    Timestamp::now().duration_until(instant).try_into().unwrap_or_default()
}
