//! The decision, for any kind of member. Each guard is a function that passes, or says why to wait.

mod quorum;
mod revision;

use std::collections::BTreeSet;

use crate::{
    AsReplica, Member, Pod, PodOrder, Replica, Seconds, Stage, Step, Wait,
    census::{Census, UNWANTED_HOLD_SECONDS},
    time::end_of,
};

/// The input of [`decide`].
#[derive(Debug)]
pub struct Observed<'a, M = Pod> {
    /// The time of the observation.
    pub now: Seconds,
    /// Where the facts come from.
    pub source: Source,
    /// The set to decide for.
    pub member: &'a Member<M>,
    /// Its group, with or without the set itself.
    pub group: &'a [Member<M>],
}

/// Where facts come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// A watch, which may be behind by any amount.
    Cache,
    /// Uncached lists made just now: first the pods, then the sets, so that no pod is newer than its set's spec.
    Fresh,
}

/// Decides the one next step for a set.
///
/// The sets of a group must be decided for one after the other, each takedown answered before the next read.
pub fn decide<M: AsReplica>(&Observed { now, source, member, group }: &Observed<M>) -> Step {
    let peers = group.iter().filter(|peer| peer.set.name != member.set.name);
    let peers: Vec<_> = peers.map(|peer| peer.census(now)).collect();
    match plan(&member.census(now), &peers).unwrap_or_else(Step::Wait) {
        Step::Evict(_) | Step::Delete(_) | Step::Finish | Step::Wait(Wait::Starting { .. })
            if source == Source::Cache =>
        {
            Step::Confirm
        }
        step => step,
    }
}

/// Whether one outdated replica may be changed now, by the same guards as [`decide`].
///
/// This is for members that are in several sets at once, so that no one set can choose whose turn it is.
pub fn may_change<M: AsReplica>(
    member: &Member<M>,
    ordinal: u32,
    now: Seconds,
) -> Result<(), Wait> {
    let census = &member.census(now);
    is_usable(census)?;
    if census.policy.paused {
        return Err(Wait::Paused);
    }
    let Some(replica) = census.replicas().find(|replica| replica.ordinal == ordinal) else {
        return census.none_is_missing();
    };
    members_allow_a_stop(census)?;
    if replica.is_drained {
        return revision::allows_deletion(census, replica);
    }
    budget_allows(census, replica)?;
    revision::allows_eviction(census)
}

fn plan(census: &Census, peers: &[Census]) -> Result<Step, Wait> {
    is_usable(census)?;
    if census.outdated().next().is_some() {
        if census.policy.paused {
            return Err(Wait::Paused);
        }
        no_unwanted_revision(census)?;
    }
    if let Some(member) = next_to_leave(census) {
        return Ok(Step::Delete(member.target.into_owned()));
    }
    if let Some(replica) = next_drained(census, peers)? {
        return Ok(Step::Delete(replica.target.into_owned()));
    }
    let Some(replica) = next_outdated(census) else { return conclude(census) };
    group_allows(census, peers)?;
    budget_allows(census, replica)?;
    not_scaling_down(census)?;
    revision::allows_eviction(census)?;
    members_allow_a_stop(census)?;
    revision::canary_is_named(census, replica)?;
    Ok(Step::Evict(replica.target.into_owned()))
}

fn is_usable(Census { set, .. }: &Census) -> Result<(), Wait> {
    set.policy.as_ref().map_err(|error| Wait::Invalid(error.clone()))?;
    if set.status_is_current() { Ok(()) } else { Err(Wait::StaleStatus) }
}

/// A member made after the spec changed should have the new revision. If not, something else is at work.
fn no_unwanted_revision(census: &Census) -> Result<(), Wait> {
    let Some(report) = &census.set.report else { return Ok(()) };
    let is_recent = |member: &&Replica| {
        member.created > report.started_at
            && census.now < end_of(member.created, UNWANTED_HOLD_SECONDS)
    };
    let Some(member) = census.outdated().find(is_recent) else { return Ok(()) };
    let (got, wanted) = (member.revision.to_owned(), census.set.update_revision.clone());
    Err(Wait::UnwantedRevision { pod: member.name(), got, wanted })
}

/// It does not come back, so no revision can harm it.
fn next_to_leave<'a>(census: &'a Census) -> Option<&'a Replica<'a>> {
    let leaving = census.outdated().filter(|member| !census.is_wanted(member) && member.may_leave);
    leaving.min_by_key(|member| member.ordinal)
}

/// A drained, outdated replica to replace. That takes nothing down, so it needs no eviction.
fn next_drained<'a>(census: &'a Census, peers: &[Census]) -> Result<Option<&'a Replica<'a>>, Wait> {
    let mut drained: Vec<_> =
        census.outdated().filter(|member| census.is_wanted(member) && member.is_drained).collect();
    // `OrderedReady` needs the lowest first. Otherwise those go first that an earlier revision has already cost, and one
    // that is merely unready goes last: it is the likeliest to recover, or to be on a dead node.
    let trust = |replica: &Replica| {
        let is_merely_unready = matches!(replica.stage(), None | Some(Stage::Runs));
        (replica.revision == census.set.current_revision, replica.has_served(), is_merely_unready)
    };
    drained.sort_by_key(|replica| ((!census.set.ordered).then(|| trust(replica)), replica.ordinal));
    let Some(&first) = drained.first() else { return Ok(None) };
    could_return(census, first)?;
    let replica = match revision::allows_deletion(census, first) {
        Ok(()) => first,
        Err(wait) => quorum::next_member(census, &drained).ok_or(wait)?,
    };
    // A group often gets one change in all its sets, so a member that failed since then waits for their new members too.
    if replica.has_served() && !census.failed_before_the_change(replica) {
        all_peers(peers, revision::has_none_down)?;
    }
    revision::canary_is_named(census, replica)?;
    Ok(Some(replica))
}

/// The least trusted replica goes first: one that is already down, or is left from an abandoned revision.
/// A zone that has been begun is finished before the next.
fn next_outdated<'a>(census: &'a Census) -> Option<&'a Replica<'a>> {
    let degraded_zones: BTreeSet<_> = census.down().map(|replica| replica.zone).collect();
    let begun_zones: BTreeSet<_> = census.updated().map(|replica| replica.zone).collect();
    census.outdated().filter(|member| census.is_wanted(member)).min_by_key(|replica| {
        (
            census.why_down(replica).is_none(),
            !degraded_zones.contains(&replica.zone),
            replica.revision == census.set.current_revision,
            !begun_zones.contains(&replica.zone),
            match census.policy.pod_order {
                PodOrder::Ascending => replica.ordinal,
                PodOrder::Descending => u32::MAX - replica.ordinal,
            },
        )
    })
}

fn group_allows(census: &Census, peers: &[Census]) -> Result<(), Wait> {
    let rolls_first = |peer: &&Census| {
        is_usable(peer).is_ok()
            && (peer.policy.order, &peer.set.name) < (census.policy.order, &census.set.name)
            && (peer.outdated().next().is_some() || conclude(peer).is_err())
    };
    match peers.iter().find(rolls_first) {
        Some(peer) => Err(Wait::Turn { set: peer.set.name.clone() }),
        None => all_peers(peers, Census::all_are_up),
    }
}

fn all_peers<'a>(
    peers: &[Census<'a>],
    guard: fn(&Census<'a>) -> Result<(), Wait>,
) -> Result<(), Wait> {
    peers.iter().try_for_each(|peer| {
        let verdict = is_usable(peer).and_then(|()| guard(peer));
        verdict.map_err(|why| Wait::Peer { set: peer.set.name.clone(), why: Box::new(why) })
    })
}

/// The budget, and two cases in which a replica must wait for the others although the budget has room.
fn budget_allows(census: &Census, replica: &Replica) -> Result<(), Wait> {
    let others = || census.down().filter(|other| other.ordinal != replica.ordinal);
    let over_budget = others().count() + census.missing() >= census.budget();
    // A missing replica, like one on an unlabelled node, could be in any zone.
    let across_zones = census.policy.zone_label.is_some()
        && (census.missing() > 0
            || others().any(|other| other.zone.is_none() || other.zone != replica.zone));
    if over_budget || across_zones { census.all_are_up() } else { could_return(census, replica) }
}

/// `OrderedReady` brings no replica back while a lower one is unready.
fn could_return(census: &Census, replica: &Replica) -> Result<(), Wait> {
    let blocks = |other: &Replica| {
        other.ordinal < replica.ordinal && other.outage.is_some() && other.termination.is_none()
    };
    if census.set.ordered && census.down().any(blocks) { census.all_are_up() } else { Ok(()) }
}

fn not_scaling_down(census: &Census) -> Result<(), Wait> {
    let highest = census.surplus().max_by_key(|member| member.ordinal);
    highest.map_or(Ok(()), |member| Err(Wait::ScalingDown { pod: member.name() }))
}

fn members_allow_a_stop(census: &Census) -> Result<(), Wait> {
    let objecting = census.replicas().filter(|replica| replica.may_stop.is_err());
    objecting
        .min_by_key(|replica| replica.ordinal)
        .map_or(Ok(()), |replica| replica.may_stop.clone())
}

/// With no replica left to replace, the rollout ends once all are up.
fn conclude(census: &Census) -> Result<Step, Wait> {
    let recorded = census.set.current_revision == census.set.update_revision;
    if census.has_ended {
        return Ok(if recorded { Step::Done } else { Step::Finish });
    }
    census.all_are_up()?;
    not_scaling_down(census)?;
    // In a set of one, the last replica is also the canary.
    if !recorded {
        revision::allows_eviction(census)?;
    }
    Ok(Step::Finish)
}

#[cfg(test)]
mod tests;
