//! One pass over a group: at most one step for each of its sets.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use portwarden_rollout::{
    GateAnswer, Member, Observed, Pod, Report, Seconds, Source, Step, Target, Wait, decide,
};
use tokio::time::timeout;

use super::api::{GroupApi, Snapshot, is_conflict_or_gone};
use super::events::{self, Takedown};
use super::gate;
use super::metrics::Metrics;
use super::tracked::Tracked;
use crate::agent::reports;
use crate::context::Context;

/// Facts older than this are not acted on, and a request that hangs does not hold the group for longer.
const TIMEOUT: Duration = Duration::from_secs(20);

/// What the tasks of all groups share.
pub struct Shared {
    pub context: Arc<Context>,
    pub metrics: Metrics,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Api(#[from] kube::Error),
    #[error("the API server did not answer in time")]
    Timeout(#[from] tokio::time::error::Elapsed),
}

/// When the next pass is due if nothing changes, the soonest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Next {
    /// Soon: no watch tells when a gate opens, a node recovers or a refusal ends.
    Retry,
    At(Seconds),
    OnChange,
}

pub async fn run(
    shared: &Shared,
    api: &mut GroupApi,
    sets: Vec<Tracked>,
    pods: Vec<Vec<Pod>>,
) -> Result<Next, Error> {
    let mut cached = timeout(TIMEOUT, api.snapshot(sets, pods)).await??;
    // Gates are asked only when nothing else blocks the step.
    for pod in cached.members.iter_mut().flat_map(|member| &mut member.pods) {
        pod.gate = GateAnswer::Open;
    }
    let now = Timestamp::now().as_second();
    let mut next = Next::OnChange;
    for (tracked, member) in cached.sets.iter().zip(&cached.members) {
        let step = decide(&Observed { now, source: Source::Cache, member, group: &cached.members });
        let due = if step == Step::Confirm {
            let (client, namespace) = (&shared.context.client, &tracked.group.namespace);
            let answers = gate::ask_all(client, namespace, &cached.members).await;
            timeout(TIMEOUT, confirm(shared, api, &cached, &tracked.uid, &answers)).await??
        } else {
            timeout(TIMEOUT, Executor { shared, api, tracked, member, now }.take(step)).await??
        };
        next = next.min(due);
    }
    Ok(next)
}

/// Decides again, on facts read just now.
async fn confirm(
    shared: &Shared,
    api: &mut GroupApi,
    cached: &Snapshot,
    uid: &str,
    answers: &gate::Answers,
) -> Result<Next, Error> {
    // Taken before the read, so that no pod is credited with time for which it was not seen to be up.
    let now = Timestamp::now().as_second();
    let mut fresh = api.read(&cached.sets).await?;
    for pod in fresh.members.iter_mut().flat_map(|member| &mut member.pods) {
        pod.gate = answers.get(&pod.uid).cloned().unwrap_or_default();
    }
    reports::mark_pods(&shared.context, &mut fresh.members).await;
    let Some((tracked, member)) =
        fresh.sets.iter().zip(&fresh.members).find(|(set, _)| set.uid == uid)
    else {
        return Ok(Next::OnChange);
    };
    let step = decide(&Observed { now, source: Source::Fresh, member, group: &fresh.members });
    // If the cache and the gates still disagree with this, no event may ever say so.
    let held_back = matches!(step, Step::Wait(_));
    let next = Executor { shared, api, tracked, member, now }.take(step).await?;
    Ok(if held_back { Next::Retry } else { next })
}

/// One set, as it was seen when its step was decided.
struct Executor<'a> {
    shared: &'a Shared,
    api: &'a GroupApi,
    tracked: &'a Tracked,
    member: &'a Member,
    now: Seconds,
}

impl Executor<'_> {
    async fn take(&self, step: Step) -> kube::Result<Next> {
        let outcome = match step {
            Step::Evict(pod) => self.take_down(Takedown::Evict, &pod).await,
            Step::Delete(pod) => self.take_down(Takedown::Delete, &pod).await,
            Step::Finish => self.finish().await.map(|()| Next::OnChange),
            Step::Wait(wait) => self.wait(&wait).await,
            Step::Confirm | Step::Done => Ok(Next::OnChange),
        };
        outcome
            .or_else(|error| if is_conflict_or_gone(&error) { Ok(Next::Retry) } else { Err(error) })
    }

    async fn take_down(&self, how: Takedown, pod: &Target) -> kube::Result<Next> {
        let outcome = match how {
            Takedown::Evict => self.api.evict(pod).await,
            Takedown::Delete => self.api.delete(pod).await,
        };
        self.shared.metrics.count_takedown(how, &outcome);
        match outcome {
            Ok(()) => {
                events::takedown(&self.shared.context, self.tracked, how, pod).await;
                Ok(Next::OnChange)
            }
            Err(error) if is_conflict_or_gone(&error) => Err(error),
            Err(kube::Error::Api(status)) => {
                self.wait(&Wait::refused(pod, &status)).await.map(|_| Next::Retry)
            }
            Err(error) => Err(error),
        }
    }

    async fn wait(&self, wait: &Wait) -> kube::Result<Next> {
        self.report(self.tracked, &Report::waiting(self.member, wait, self.now)).await?;
        Ok(self.member.next_deadline(self.now).map_or(Next::OnChange, Next::At))
    }

    async fn finish(&self) -> kube::Result<()> {
        let mut tracked = self.tracked.clone();
        if tracked.set.current_revision != tracked.set.update_revision {
            tracked.resource_version = self.api.record_revision(&tracked).await?;
        }
        self.report(&tracked, &Report::complete(self.member, self.now)).await
    }

    async fn report(&self, tracked: &Tracked, report: &Report) -> kube::Result<()> {
        let last = tracked.set.report.as_ref();
        if last != Some(report) {
            self.api.write_report(tracked, report).await?;
            if last.is_none_or(|last| last.message != report.message) {
                events::report(&self.shared.context, tracked, report).await;
            }
        }
        Ok(())
    }
}
