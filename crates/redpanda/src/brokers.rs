//! The next safe step for a cluster's brokers.
//!
//! ```text
//! restart:  intend ─▶ drain ─▶ wait ─▶ evict ─▶ release ─▶ the rollout waits for its recovery
//! shrink:   intend ─▶ decommission ─▶ wait ─▶ retire its claim ─▶ lower `replicas`
//! ```
//!
//! Which broker restarts, and when, is [`portwarden_rollout::decide`]'s to say. An [`Intent`] is stored before the call
//! that it announces, so that an operator that starts later knows what is its own to finish or to undo.
//!
//! **The promises,** which `model` checks against every interleaving of a small cluster:
//!
//! 1. No broker is drained, evicted or decommissioned while another is out.
//! 2. A broker that serves is evicted only once it is drained, and its pod is scaled away only once it has left.
//! 3. No maintenance flag of ours outlives its purpose, and the cluster reaches whatever spec comes last.

mod facts;
mod member;
#[cfg(test)]
mod model;
mod restart;
mod shrink;

use portwarden_plan::Halt;
use portwarden_rollout::{self as rollout, Member, Source, Target, Wait, decide};

pub(crate) use self::{
    facts::{
        BrokerPod, Cluster, Drain, Intent, Leaver, Node, Overview, PARTITIONS_AT_RISK, Probes,
    },
    member::Broker,
    shrink::too_few,
};
use crate::admin::NodeId;

/// The one thing to do next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// Store this, and do nothing else yet.
    Intend(Intent),
    /// Put the broker into maintenance mode.
    Drain(NodeId),
    /// End its maintenance mode, and then drop an intent to drain it.
    Release(NodeId),
    Evict(Target),
    /// Delete the outdated pod of a broker that is out already.
    Delete(Target),
    Decommission(NodeId),
    Recommission(NodeId),
    /// Mark the claim of a broker that has left, and then drop the intent.
    Retire(Leaver),
    /// Lower the StatefulSet's replicas to this.
    Shrink(u32),
    /// Record the rollout as complete.
    Finish,
    Wait(Wait),
    Idle,
}

pub(crate) struct Decision {
    pub step: Step,
    /// The brokers as the rollout saw them, unless it has nothing to report.
    pub rollout: Option<Member<Broker>>,
}

pub(crate) fn next(cluster: &Cluster, probes: &impl Probes) -> Result<Decision, Halt> {
    let member = member::of(cluster, probes)?;
    let observed =
        rollout::Observed { now: cluster.now, source: Source::Fresh, member: &member, group: &[] };
    let decided = decide(&observed);
    let is_rolling = cluster.wanted.is_some() && decided != rollout::Step::Done;
    let step = forward(cluster, decided, probes)?;
    let step = restart::stale_drain(cluster, &step).map_or(step, Step::Release);
    Ok(Decision { step, rollout: is_rolling.then_some(member) })
}

/// Brokers leave before any restarts: it would be wasted on them.
fn forward(cluster: &Cluster, decided: rollout::Step, probes: &impl Probes) -> Result<Step, Halt> {
    let Some(wanted) = cluster.wanted else {
        let has_left = |leaver: &Leaver| {
            cluster.overview.as_ref().is_ok_and(|all| all.node(leaver.id).is_none())
        };
        return Ok(cluster.intent.leaver.filter(has_left).map_or(Step::Idle, Step::Retire));
    };
    Ok(match (shrink::next(cluster, wanted, probes)?, decided) {
        (Some(step), _) if !matches!(step, Step::Wait(_)) => step,
        // It may be what the cluster's health is waiting for.
        (_, rollout::Step::Delete(pod)) => Step::Delete(pod),
        (_, rollout::Step::Finish) => Step::Finish,
        (Some(wait), _) => wait,
        (None, rollout::Step::Evict(pod)) => restart::next(cluster, pod, probes)?,
        (None, rollout::Step::Wait(wait)) => Step::Wait(wait),
        (None, rollout::Step::Done | rollout::Step::Confirm) => Step::Idle,
    })
}

pub(crate) fn objection(reason: &'static str, message: impl Into<String>) -> Wait {
    Wait::Objection { reason, message: message.into() }
}

/// What to wait for while the admin API gives no usable answer.
pub(crate) fn silence(why: &impl std::fmt::Display) -> Wait {
    objection("AdminApiUnavailable", format!("waiting for the admin API: {why}"))
}
