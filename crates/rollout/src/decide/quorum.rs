//! Healing a set whose members serve only as part of a quorum.
//!
//! With the quorum lost, the canary cannot serve, however good its revision. Further members then get that revision,
//! but only those that have nothing to lose by it.

use std::collections::BTreeSet;

use crate::{Replica, Stage, Termination, census::Census};

/// The first of the `drained` replicas that may get a revision which does not yet serve anywhere.
pub(super) fn next_member<'a>(
    census: &Census,
    drained: &[&'a Replica<'a>],
) -> Option<&'a Replica<'a>> {
    let serving: Vec<_> = census.replicas().filter(|replica| replica.outage.is_none()).collect();
    let is_lost = serving.len() <= census.set.ordinals.len() / 2
        && !serving.iter().any(|replica| census.is_updated(replica));
    let is_changing = census.missing() > 0
        || census.replicas().any(|replica| replica.termination == Some(Termination::InTime));
    // `OrderedReady` makes no second pod before the first is Ready.
    if !is_lost || is_changing || census.set.ordered {
        return None;
    }
    let first_created = census.updated().map(|replica| replica.created).min()?;
    // `None` is the least, so one new member that has not yet shown how far it gets holds the rest.
    let new = census.updated().map(Replica::stage).min()??;
    let has_nothing_to_lose = |replica: &&Replica| {
        let Some((outage, old)) = replica.outage.zip(replica.stage()) else { return false };
        if outage.has_served {
            let failed_first =
                census.failed_before_the_change(replica) && outage.since < first_created;
            // One that runs may wait for something else, which a bad revision would outlast.
            failed_first && new == Stage::Runs && old < Stage::Runs
        } else {
            new > Stage::CannotStart && new >= old
        }
    };
    let working: BTreeSet<_> = serving.iter().map(|replica| replica.revision).collect();
    drained
        .iter()
        .copied()
        .filter(|replica| !working.contains(replica.revision))
        .find(has_nothing_to_lose)
}
