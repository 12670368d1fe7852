//! How far a revision that may be bad is allowed to spread.

use crate::{Down, Replica, Termination, Wait, census::Census};

/// Until the new revision is proven, only one replica may have it or be about to get it. Once one has crashed on it, no
/// further replica gets it, whatever the budget.
pub(super) fn allows_eviction(census: &Census) -> Result<(), Wait> {
    none_has_crashed(census)?;
    if is_proven(census) {
        return Ok(());
    }
    Exposed::all(census).fewer_than(1)?;
    canary_has_passed(census)
}

/// A drained replica might recover by itself, but not once it has a bad revision. So it waits for the canary like any
/// other, and then for room in the budget, of which the other drained replicas take none.
pub(super) fn allows_deletion(census: &Census, drained: &Replica) -> Result<(), Wait> {
    none_has_crashed(census)?;
    // Under `OrderedReady` no canary is taken above a pod that has never been Ready: somebody else took that one.
    let canary_may_be_ours = drained.has_served() || !census.set.ordered;
    if canary_may_be_ours && canary_is_taken(census) && !is_up_anywhere(census) {
        Exposed::all(census).fewer_than(1)?;
    }
    let exposed = Exposed::before(census, drained);
    if is_proven(census) {
        return exposed.fewer_than(census.budget());
    }
    exposed.fewer_than(1)?;
    canary_has_passed(census)
}

/// Passes unless a rollout is under way and a replica is down for it.
pub(super) fn has_none_down(census: &Census) -> Result<(), Wait> {
    if census.has_ended { Ok(()) } else { Exposed::all(census).fewer_than(1) }
}

/// The first replica to get a revision is named in the report before it goes. While it is away, nothing else would tell
/// it from one that somebody else took down.
pub(super) fn canary_is_named(census: &Census, replica: &Replica) -> Result<(), Wait> {
    if census.set.canary == Some(replica.ordinal)
        || canary_is_taken(census)
        || is_up_anywhere(census)
    {
        return Ok(());
    }
    Err(Wait::Starting { pod: replica.name(), ordinal: replica.ordinal })
}

/// Whether the replica that was named as the canary has since been taken down, and is to come back.
fn canary_is_taken(census: &Census) -> bool {
    census.set.canary.is_some_and(|canary| {
        census.set.ordinals.contains(&canary)
            && census.outdated().all(|member| member.ordinal != canary)
    })
}

fn is_up_anywhere(census: &Census) -> bool {
    census.updated_and_up().next().is_some()
}

fn is_proven(census: &Census) -> bool {
    census.policy.canary_seconds == 0 || census.updated_and_up().any(|replica| replica.is_steady)
}

fn none_has_crashed(census: &Census) -> Result<(), Wait> {
    let has_crashed = |replica: &&Replica| {
        matches!(replica.availability, Err(Down::Failing(_) | Down::Restarted(_)))
    };
    census.none_is_down(census.updated().filter(has_crashed))
}

fn canary_has_passed(census: &Census) -> Result<(), Wait> {
    let canary = census.updated_and_up().min_by_key(|replica| (replica.created, replica.ordinal));
    let seconds = census.policy.canary_seconds;
    canary.map_or(Ok(()), |replica| Err(Wait::Canary { pod: replica.name(), seconds }))
}

/// The replicas that are down with the new revision, or will have it when they come back.
struct Exposed<'a> {
    census: &'a Census<'a>,
    present: Vec<&'a Replica<'a>>,
    missing: usize,
}

impl<'a> Exposed<'a> {
    fn all(census: &'a Census<'a>) -> Self {
        let is_exposed =
            |replica: &&Replica| replica.termination.is_some() || census.is_updated(replica);
        Self {
            census,
            present: census.down().filter(is_exposed).collect(),
            missing: census.missing(),
        }
    }

    /// Leaves out those that `drained` would wait for in vain: one that is stuck terminating, and those that
    /// `OrderedReady` brings back only after it.
    fn before(census: &'a Census<'a>, drained: &Replica) -> Self {
        let mut exposed = Self::all(census);
        exposed.present.retain(|replica| replica.termination != Some(Termination::Stuck));
        if census.set.ordered {
            let is_lower = |replica: &&Replica| replica.ordinal < drained.ordinal;
            exposed.present.retain(|replica| replica.termination.is_none() || is_lower(replica));
            let lower = census.replicas().filter(is_lower).count();
            exposed.missing = (census.set.ordinals.start..drained.ordinal).len() - lower;
        }
        exposed
    }

    fn fewer_than(&self, limit: usize) -> Result<(), Wait> {
        if self.present.len() + self.missing < limit {
            return Ok(());
        }
        self.census.none_is_down(self.present.iter().copied())?;
        self.census.none_is_missing()
    }
}
