//! All that a rollout knows of a member, whatever its kind.

use crate::{Down, Seconds, Set, Target, Wait};

/// A kind of member that is changed within a budget. [`Pod`](crate::Pod) is one.
pub trait AsReplica {
    /// Answers the rollout's questions from facts that were read before.
    fn as_replica(&self, set: &Set, now: Seconds) -> Replica<'_>;
}

/// One member of a set at one instant.
#[derive(Clone, Debug)]
pub struct Replica<'a> {
    /// Its name, UID and resource version.
    pub target: Target<&'a str>,
    /// Its place in the set.
    pub ordinal: u32,
    /// The revision that it has.
    pub revision: &'a str,
    /// When it got that revision.
    pub created: Seconds,
    /// Its failure domain.
    pub zone: Option<&'a str>,

    /// May a member stop? Each one is asked, because those that stay take over the work.
    pub may_stop: Result<(), Wait>,
    /// Is it drained? Then it has no work left, and replacing it takes nothing down.
    pub is_drained: bool,
    /// Has it recovered from its change? Until then it uses its share of the budget, although it is available.
    pub has_recovered: Result<(), Down>,
    /// May it leave for good, if the set no longer wants it?
    pub may_leave: bool,

    /// Whether it is available, whatever its revision.
    pub availability: Result<(), Down>,
    /// Whether it has been up for the canary's seconds, which proves its revision.
    pub is_steady: bool,
    /// Set while it does not serve.
    pub outage: Option<Outage>,
    /// Set while it is being taken down.
    pub termination: Option<Termination>,
    /// The next instant at which time alone may change one of these answers.
    pub changes_at: Option<Seconds>,
}

/// A time in which a member does not serve.
#[derive(Clone, Copy, Debug)]
pub struct Outage {
    /// When it began.
    pub since: Seconds,
    /// Whether the member served before it.
    pub has_served: bool,
    /// How far the member gets, once that is known.
    pub stage: Option<Stage>,
}

/// How far a member that does not serve gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// It does not start.
    CannotStart,
    /// It starts, and keeps crashing.
    Crashes,
    /// It keeps running.
    Runs,
}

/// How taking a member down is going.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Termination {
    /// It is within its grace period, or only just past it.
    InTime,
    /// It is long past that, as on a dead node or with a finalizer.
    Stuck,
}

impl Replica<'_> {
    pub(crate) fn name(&self) -> String {
        self.target.name.to_owned()
    }

    pub(crate) fn has_served(&self) -> bool {
        self.outage.is_none_or(|outage| outage.has_served)
    }

    pub(crate) fn stage(&self) -> Option<Stage> {
        self.outage?.stage
    }
}
