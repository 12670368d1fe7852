//! Pods as members: they answer with readiness, gates and the state of their nodes.

use crate::{
    AsReplica, Down, GateAnswer, Outage, Replica, Seconds, Set, Stage, Target, Termination, Wait,
    time::end_of,
};

/// How long a pod that turns unready in mid-rollout has to recover before it counts as broken.
const RECOVERY_SECONDS: u32 = 30;

/// The facts of a pod.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pod {
    /// `metadata.name`.
    pub name: String,
    /// The number at the end of its name.
    pub ordinal: u32,
    /// `metadata.uid`.
    pub uid: String,
    /// `metadata.resourceVersion`.
    pub resource_version: String,
    /// The revision that it was made from.
    pub revision: String,
    /// When it was created.
    pub created: Seconds,
    /// When its grace period ends, if it is being deleted. It may still look Ready.
    pub terminates_at: Option<Seconds>,
    /// Since when it has been Ready, if it is.
    pub ready_since: Option<Seconds>,
    /// Since when it has not been Ready, if it is not.
    pub unready_since: Seconds,
    /// Whether it is Ready, or has ever been.
    pub was_ready: bool,
    /// Since when all its containers have been running, if they are and have passed their startup probes.
    pub running_since: Option<Seconds>,
    /// When one of its containers last started again.
    pub restarted_at: Option<Seconds>,
    /// What keeps it from running.
    pub trouble: Option<Trouble>,
    /// The node that it is bound to.
    pub node: Option<String>,
    /// Its node's value of the policy's zone label.
    pub zone: Option<String>,
    /// Whether its node is known to be over the memory limit.
    pub node_over_memory_limit: bool,
    /// Its answer to the policy's gate.
    pub gate: GateAnswer,
}

/// What keeps a pod from running.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// No node has room for it yet.
    Unschedulable,
    /// A container cannot start; this is the kubelet's reason.
    CannotStart(String),
    /// A container keeps crashing.
    CrashLoop,
}

impl AsReplica for Pod {
    fn as_replica(&self, set: &Set, now: Seconds) -> Replica<'_> {
        let is_broken = self.is_broken(set, now);
        Replica {
            target: Target {
                name: &self.name,
                uid: &self.uid,
                resource_version: &self.resource_version,
            },
            ordinal: self.ordinal,
            revision: &self.revision,
            created: self.created,
            zone: self.zone.as_deref(),
            may_stop: self.node_has_memory(set),
            // No Service sends it traffic. Any other pod is drained by its eviction.
            is_drained: is_broken,
            has_recovered: self.passes_gate(set).and_then(|()| self.has_rested(set, now)),
            // The StatefulSet controller removes the others, in order.
            may_leave: is_broken,
            availability: self.down(set, now).map_or(Ok(()), Err),
            is_steady: self.steady_at(set).is_some_and(|at| at <= now),
            outage: self.ready_since.is_none().then(|| self.outage(set, now)),
            termination: self
                .stuck_at()
                .map(|at| if now < at { Termination::InTime } else { Termination::Stuck }),
            changes_at: self.deadlines(set).filter(|instant| *instant > now).min(),
        }
    }
}

impl Pod {
    /// Whether it is being deleted.
    pub fn is_terminating(&self) -> bool {
        self.terminates_at.is_some()
    }

    /// Why it is unavailable by the set's own standard, whatever its revision.
    pub fn down(&self, set: &Set, now: Seconds) -> Option<Down> {
        if self.is_terminating() {
            return Some(Down::Terminating);
        }
        let Some(ready) = self.ready_since else {
            return Some(match &self.trouble {
                Some(Trouble::CannotStart(reason)) => Down::Failing(reason.clone()),
                Some(Trouble::CrashLoop) => Down::Failing("CrashLoopBackOff".to_owned()),
                Some(Trouble::Unschedulable) => Down::Unschedulable,
                None => Down::Unready,
            });
        };
        let canary = set.policy.as_ref().map_or(0, |policy| policy.canary_seconds);
        if self.restarted_at.is_some() && self.steady_at(set) > Some(now) {
            return Some(Down::Restarted(canary));
        }
        (now < end_of(ready, set.min_ready_seconds)).then_some(Down::Warming(set.min_ready_seconds))
    }

    /// Whether it has been down for too long to wait for. The rest of a quorum may turn unready for a moment when one
    /// member leaves, and replacing them for that would turn an election into an outage.
    fn is_broken(&self, set: &Set, now: Seconds) -> bool {
        self.ready_since.is_none()
            && (self.trouble.is_some()
                || set.is_before_the_change(self.unready_since, now)
                || now >= end_of(self.unready_since, RECOVERY_SECONDS))
    }

    /// A pod on a node that is short of memory cannot take over more work.
    fn node_has_memory(&self, set: &Set) -> Result<(), Wait> {
        if self.node_over_memory_limit && set.policy_or_default().wait_for_memory {
            let node = self.node.clone().unwrap_or_default();
            return Err(Wait::NodeOverMemoryLimit { node, pod: self.name.clone() });
        }
        Ok(())
    }

    fn passes_gate(&self, set: &Set) -> Result<(), Down> {
        match (&set.policy_or_default().gate, &self.gate) {
            (Some(_), GateAnswer::Unasked) => Err(Down::Gated("not asked yet".to_owned())),
            (Some(_), GateAnswer::Closed(why)) => Err(Down::Gated(why.clone())),
            _ => Ok(()),
        }
    }

    fn has_rested(&self, set: &Set, now: Seconds) -> Result<(), Down> {
        if self.rested_at(set) > Some(now) {
            return Err(Down::Resting(set.policy_or_default().pause_seconds));
        }
        Ok(())
    }

    fn outage(&self, set: &Set, now: Seconds) -> Outage {
        let stage = match self.trouble {
            Some(Trouble::CrashLoop) => Some(Stage::Crashes),
            Some(Trouble::Unschedulable | Trouble::CannotStart(_)) => Some(Stage::CannotStart),
            None => self.has_run_at(set).filter(|at| *at <= now).map(|_| Stage::Runs),
        };
        Outage { since: self.unready_since, has_served: self.was_ready, stage }
    }

    fn deadlines(&self, set: &Set) -> impl Iterator<Item = Seconds> {
        let by_readiness = match self.ready_since {
            Some(ready) => [Some(end_of(ready, set.min_ready_seconds)), self.rested_at(set)],
            None => [Some(end_of(self.unready_since, RECOVERY_SECONDS)), self.has_run_at(set)],
        };
        by_readiness.into_iter().chain([self.steady_at(set), self.stuck_at()]).flatten()
    }

    /// When it will have been Ready, without a restart, for the canary's seconds.
    fn steady_at(&self, set: &Set) -> Option<Seconds> {
        let since = self.ready_since?.max(self.restarted_at.unwrap_or(Seconds::MIN));
        Some(end_of(since, set.policy_or_default().canary_seconds))
    }

    /// When the pause after it ends.
    fn rested_at(&self, set: &Set) -> Option<Seconds> {
        let pause = set.policy_or_default().pause_seconds;
        Some(end_of(self.ready_since?, set.min_ready_seconds.saturating_add(pause)))
    }

    /// When it will have run for long enough to show that it does not crash.
    fn has_run_at(&self, set: &Set) -> Option<Seconds> {
        Some(end_of(
            self.running_since?,
            set.policy_or_default().canary_seconds.max(RECOVERY_SECONDS),
        ))
    }

    fn stuck_at(&self) -> Option<Seconds> {
        Some(end_of(self.terminates_at?, RECOVERY_SECONDS))
    }
}
