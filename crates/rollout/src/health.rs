//! Which pods count against the budget.

use std::fmt;

use crate::{GateAnswer, Member, Pod, Policy, Seconds, Set, State, Trouble};

/// How long a pod that came back with an unwanted revision holds its set, so that it is not replaced in a tight loop.
pub(crate) const UNWANTED_HOLD_SECONDS: u32 = 10;

/// How long a pod that turns unready in mid-rollout has to recover before it is taken for broken.
const RECOVERY_SECONDS: u32 = 30;

/// Why a pod counts as down, the most telling reason first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Down {
    /// A container cannot start or keeps crashing.
    Failing(String),
    /// No node has room for it.
    Unschedulable,
    /// It is being deleted.
    Terminating,
    /// It is not Ready.
    Unready,
    /// It restarted, and has not yet stayed up for the canary's seconds.
    Restarted(u32),
    /// It has not yet been Ready for `minReadySeconds`.
    Warming(u32),
    /// It has not passed the gate.
    Gated(String),
    /// The pause after it has not ended.
    Resting(u32),
    /// It does not exist.
    Missing,
}

impl fmt::Display for Down {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Failing(reason) => write!(f, "is failing: {reason}"),
            Self::Unschedulable => write!(f, "cannot be scheduled"),
            Self::Terminating => write!(f, "is terminating"),
            Self::Unready => write!(f, "is not ready"),
            Self::Restarted(seconds) => write!(f, "restarted and must stay up for {seconds} s"),
            Self::Warming(seconds) => write!(f, "must stay ready for {seconds} s"),
            Self::Gated(why) => write!(f, "has not passed the gate: {why}"),
            Self::Resting(seconds) => write!(f, "rests for {seconds} s"),
            Self::Missing => write!(f, "does not exist yet"),
        }
    }
}

/// The first instant at which `wait` has surely passed. Timestamps are rounded down, hence the extra second.
pub(crate) fn end_of(since: Seconds, wait: u32) -> Seconds {
    if wait == 0 { Seconds::MIN } else { since.saturating_add(Seconds::from(wait) + 1) }
}

impl Pod {
    /// When it will have been up, Ready and without a restart, for `seconds`.
    fn steady_at(&self, seconds: u32) -> Option<Seconds> {
        let ready = self.ready_since?;
        Some(end_of(self.restarted_at.map_or(ready, |restart| restart.max(ready)), seconds))
    }

    /// When it will have run for long enough to show that it does not crash.
    pub(crate) fn has_run_at(&self, policy: &Policy) -> Option<Seconds> {
        Some(end_of(self.running_since?, policy.canary_seconds.max(RECOVERY_SECONDS)))
    }

    /// Whether it has outlived its grace period, as on a dead node or with a finalizer.
    pub(crate) fn is_stuck_terminating(&self, now: Seconds) -> bool {
        self.terminates_at.is_some_and(|at| now >= end_of(at, RECOVERY_SECONDS))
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
        if self.restarted_at.is_some() && self.steady_at(canary) > Some(now) {
            return Some(Down::Restarted(canary));
        }
        (now < end_of(ready, set.min_ready_seconds)).then_some(Down::Warming(set.min_ready_seconds))
    }
}

impl Member {
    /// The pods that the spec asks for, without those left over from scaling down.
    pub(crate) fn replicas(&self) -> impl Iterator<Item = &Pod> {
        self.pods.iter().filter(|pod| self.set.ordinals.contains(&pod.ordinal))
    }

    pub(crate) fn is_updated(&self, pod: &Pod) -> bool {
        pod.revision == self.set.update_revision
    }

    /// The pods that have to be replaced, and are not already on their way out.
    pub(crate) fn outdated(&self) -> impl Iterator<Item = &Pod> {
        self.pods.iter().filter(|pod| !self.is_updated(pod) && !pod.is_terminating())
    }

    /// Whether a pod has been down for too long to wait for. The rest of a quorum may turn unready for a moment when one member leaves, and
    /// replacing them for it would turn an election into an outage.
    pub(crate) fn is_broken(&self, pod: &Pod, now: Seconds) -> bool {
        pod.ready_since.is_none()
            && (pod.trouble.is_some()
                || self.failed_before_the_change(pod, now)
                || now >= end_of(pod.unready_since, RECOVERY_SECONDS))
    }

    /// Whether an unready pod was already so when this generation was first seen.
    pub(crate) fn failed_before_the_change(&self, pod: &Pod, now: Seconds) -> bool {
        pod.unready_since <= self.set.report.as_ref().map_or(now, |report| report.started_at)
    }

    /// Whether the pod that was named as the canary has since been taken down, and is to come back.
    pub(crate) fn canary_is_taken(&self) -> bool {
        self.set.canary.is_some_and(|canary| {
            self.set.ordinals.contains(&canary) && self.outdated().all(|pod| pod.ordinal != canary)
        })
    }

    /// Whether this generation's rollout has ended. What befalls its pods afterwards does not reopen it.
    pub(crate) fn has_ended(&self) -> bool {
        self.set.report.as_ref().is_some_and(|report| report.state == State::Complete)
            && self.pods.iter().all(|pod| self.is_updated(pod))
    }

    /// The pods whose [`gate`](Pod::gate) the next decision may need, if the policy has one.
    pub fn awaiting_gate(&self) -> impl Iterator<Item = &Pod> {
        let rolling = !self.has_ended();
        self.replicas()
            .filter(move |pod| rolling && self.is_updated(pod) && pod.ready_since.is_some())
    }

    /// The next instant at which time alone may change a decision or a report.
    pub fn next_deadline(&self, now: Seconds) -> Option<Seconds> {
        let policy = self.set.policy.as_ref().ok()?;
        let min_ready = self.set.min_ready_seconds;
        let of_pod = |pod: &Pod| {
            [
                pod.ready_since.map(|ready| end_of(ready, min_ready)),
                pod.ready_since
                    .map(|ready| end_of(ready, min_ready.saturating_add(policy.pause_seconds))),
                pod.steady_at(policy.canary_seconds),
                pod.ready_since.is_none().then(|| end_of(pod.unready_since, RECOVERY_SECONDS)),
                pod.has_run_at(policy).filter(|_| pod.ready_since.is_none()),
                pod.terminates_at.map(|at| end_of(at, RECOVERY_SECONDS)),
                Some(end_of(pod.created, UNWANTED_HOLD_SECONDS)),
            ]
        };
        let stall = self.set.report.as_ref().map(|report| report.stalls_at(&self.set, policy));
        self.pods
            .iter()
            .flat_map(of_pod)
            .chain([stall])
            .flatten()
            .filter(|&instant| instant > now)
            .min()
    }
}

/// A set's pods, sorted into up and down at one instant.
pub(crate) struct Census<'a> {
    pub member: &'a Member,
    pub policy: &'a Policy,
    pub now: Seconds,
    /// The replicas that exist and count as down.
    pub down: Vec<(&'a Pod, Down)>,
    /// How many replicas do not exist.
    pub missing: usize,
}

impl<'a> Census<'a> {
    pub fn take(member: &'a Member, policy: &'a Policy, now: Seconds) -> Self {
        let set = &member.set;
        let rolling = !member.has_ended();
        let down = member.replicas().filter_map(|pod| {
            let held =
                || (rolling && member.is_updated(pod)).then(|| held(pod, set, policy, now))?;
            Some((pod, pod.down(set, now).or_else(held)?))
        });
        let missing = set.ordinals.len().saturating_sub(member.replicas().count());
        Self { member, policy, now, down: down.collect(), missing }
    }

    /// How many replicas may be down.
    pub fn budget(&self) -> usize {
        self.policy.max_unavailable.of(self.member.set.replicas()) as usize
    }

    /// The replicas that have the new revision and are up.
    pub fn new_pods_up(&self) -> impl Iterator<Item = &'a Pod> {
        self.member.replicas().filter(|pod| self.member.is_updated(pod) && !self.is_down(pod))
    }

    pub fn has_new_pod_up(&self) -> bool {
        self.new_pods_up().next().is_some()
    }

    fn is_down(&self, pod: &Pod) -> bool {
        self.down.iter().any(|(down, _)| down.ordinal == pod.ordinal)
    }

    /// The replicas that exist and are down, apart from `pod`.
    pub fn others_down(&self, pod: &Pod) -> impl Iterator<Item = &'a Pod> {
        self.down.iter().map(|(down, _)| *down).filter(|down| down.ordinal != pod.ordinal)
    }

    /// The name of the lowest replica that does not exist.
    pub fn first_missing(&self) -> Option<(String, Down)> {
        let set = &self.member.set;
        let absent = |ordinal: &u32| self.member.pods.iter().all(|pod| pod.ordinal != *ordinal);
        let ordinal = (self.missing > 0).then(|| set.ordinals.clone().find(absent))??;
        Some((format!("{}-{ordinal}", set.name), Down::Missing))
    }

    /// The name of the down pod that says most about the set, and why it is down.
    pub fn worst(&self) -> Option<(String, Down)> {
        match self.down.iter().min_by_key(|(pod, why)| (why, pod.ordinal)) {
            Some((pod, why)) => Some((pod.name.clone(), why.clone())),
            None => self.first_missing(),
        }
    }

    /// Whether some pod has shown that the new revision stays up.
    pub fn revision_is_proven(&self) -> bool {
        let steady =
            |pod: &Pod| pod.steady_at(self.policy.canary_seconds).is_some_and(|at| at <= self.now);
        self.policy.canary_seconds == 0 || self.new_pods_up().any(steady)
    }
}

/// Why a new pod that is available still keeps its share of the budget.
fn held(pod: &Pod, set: &Set, policy: &Policy, now: Seconds) -> Option<Down> {
    match (&policy.gate, &pod.gate) {
        (Some(_), GateAnswer::Unasked) => return Some(Down::Gated("not asked yet".to_owned())),
        (Some(_), GateAnswer::Closed(why)) => return Some(Down::Gated(why.clone())),
        _ => {}
    }
    let rested =
        end_of(pod.ready_since?, set.min_ready_seconds.saturating_add(policy.pause_seconds));
    (now < rested).then_some(Down::Resting(policy.pause_seconds))
}
