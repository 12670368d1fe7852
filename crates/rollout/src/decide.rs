//! The decision. Each guard is a function that passes, or says why to wait.

mod quorum;
mod revision;

use std::collections::BTreeSet;

use crate::{
    Member, Observed, Pod, PodOrder, Seconds, Source, Step, Wait,
    health::{Census, UNWANTED_HOLD_SECONDS, end_of},
};

/// Decides the one next step for a StatefulSet.
///
/// The sets of a group must be decided for one after the other, each takedown answered before the next read.
pub fn decide(observed: &Observed) -> Step {
    match plan(observed).unwrap_or_else(Step::Wait) {
        Step::Evict(_) | Step::Delete(_) | Step::Finish | Step::Wait(Wait::Starting { .. })
            if observed.source == Source::Cache =>
        {
            Step::Confirm
        }
        step => step,
    }
}

fn plan(&Observed { now, member, group, .. }: &Observed) -> Result<Step, Wait> {
    let census = census(member, now)?;
    if member.outdated().next().is_some() {
        if census.policy.paused {
            return Err(Wait::Paused);
        }
        no_unwanted_revision(member, now)?;
    }
    if let Some(step) = heal(&census, group)? {
        return Ok(step);
    }
    let Some(pod) = next_outdated(&census) else { return conclude(&census) };
    group_allows(&census, group)?;
    room_for(&census, pod)?;
    not_scaling_down(member)?;
    revision::allows_eviction(&census)?;
    nodes_allow(&census)?;
    revision::canary_is_named(&census, pod)?;
    Ok(Step::Evict(pod.into()))
}

fn census(member: &Member, now: Seconds) -> Result<Census<'_>, Wait> {
    let policy = member.set.policy.as_ref().map_err(|error| Wait::Invalid(error.clone()))?;
    if !member.set.status_is_current() {
        return Err(Wait::StaleStatus);
    }
    Ok(Census::take(member, policy, now))
}

/// A pod made after the spec changed should have the new revision. If not, something else is at work.
fn no_unwanted_revision(member: &Member, now: Seconds) -> Result<(), Wait> {
    let Some(report) = &member.set.report else { return Ok(()) };
    let recent = |pod: &&Pod| {
        pod.created > report.started_at && now < end_of(pod.created, UNWANTED_HOLD_SECONDS)
    };
    member.outdated().find(recent).map_or(Ok(()), |pod| {
        let wanted = member.set.update_revision.clone();
        Err(Wait::UnwantedRevision { pod: pod.name.clone(), got: pod.revision.clone(), wanted })
    })
}

/// Replaces a broken outdated pod, if there is one. That takes no available pod down, so it needs no eviction.
fn heal(census: &Census, group: &[Member]) -> Result<Option<Step>, Wait> {
    let member = census.member;
    let broken = member.outdated().filter(|pod| member.is_broken(pod, census.now));
    let (mut replicas, surplus): (Vec<_>, Vec<_>) =
        broken.partition(|pod| member.set.ordinals.contains(&pod.ordinal));
    // It does not come back, so no revision can harm it.
    if let Some(&pod) = surplus.iter().min_by_key(|pod| pod.ordinal) {
        return Ok(Some(Step::Delete(pod.into())));
    }
    // `OrderedReady` needs the lowest first. Otherwise those go first that an earlier revision has already cost, and one
    // that is merely unready goes last: it is the likeliest to recover, or to be on a dead node.
    let trust = |pod: &Pod| {
        (pod.revision == member.set.current_revision, pod.was_ready, pod.trouble.is_none())
    };
    replicas.sort_by_key(|pod| ((!member.set.ordered).then(|| trust(pod)), pod.ordinal));
    let Some(&first) = replicas.first() else { return Ok(None) };
    could_return(census, first)?;
    let pod = match revision::allows_deletion(census, first) {
        Ok(()) => first,
        Err(wait) => quorum::next_member(census, &replicas).ok_or(wait)?,
    };
    // A group often gets one change in all its sets, so a pod that fell since then waits for their new pods too.
    if pod.was_ready && !member.failed_before_the_change(pod, census.now) {
        peers_have_no_pod_down(census, group)?;
    }
    revision::canary_is_named(census, pod)?;
    Ok(Some(Step::Delete(pod.into())))
}

fn peers_have_no_pod_down(census: &Census, group: &[Member]) -> Result<(), Wait> {
    group.iter().filter(|peer| peer.set.name != census.member.set.name).try_for_each(|peer| {
        self::census(peer, census.now)
            .and_then(|peer| revision::has_no_pod_down(&peer))
            .map_err(|why| Wait::Peer { set: peer.set.name.clone(), why: Box::new(why) })
    })
}

/// The least trusted pod goes first: one that is already down, or is left from an abandoned revision.
/// A zone that has been begun is finished before the next.
fn next_outdated<'a>(census: &Census<'a>) -> Option<&'a Pod> {
    let member = census.member;
    let down: BTreeSet<_> = census.down.iter().map(|(pod, _)| pod.ordinal).collect();
    let hurt_zones: BTreeSet<_> = census.down.iter().map(|(pod, _)| &pod.zone).collect();
    let begun_zones: BTreeSet<_> =
        member.replicas().filter(|pod| member.is_updated(pod)).map(|pod| &pod.zone).collect();
    member.outdated().filter(|pod| member.set.ordinals.contains(&pod.ordinal)).min_by_key(|pod| {
        (
            !down.contains(&pod.ordinal),
            !hurt_zones.contains(&pod.zone),
            pod.revision == member.set.current_revision,
            !begun_zones.contains(&pod.zone),
            match census.policy.pod_order {
                PodOrder::Ascending => pod.ordinal,
                PodOrder::Descending => u32::MAX - pod.ordinal,
            },
        )
    })
}

fn group_allows(census: &Census, group: &[Member]) -> Result<(), Wait> {
    let place = (census.policy.order, &census.member.set.name);
    let mut not_whole = Ok(());
    for peer in group.iter().filter(|peer| peer.set.name != census.member.set.name) {
        let set = || peer.set.name.clone();
        let peer_census = self::census(peer, census.now);
        if let Ok(it) = &peer_census
            && (it.policy.order, &peer.set.name) < place
            && (peer.outdated().next().is_some() || conclude(it).is_err())
        {
            return Err(Wait::Turn { set: set() });
        }
        let whole = peer_census.and_then(|it| whole(&it));
        not_whole =
            not_whole.and(whole.map_err(|why| Wait::Peer { set: set(), why: Box::new(why) }));
    }
    not_whole
}

/// The budget, and two cases in which a pod must wait for the others although the budget has room.
fn room_for(census: &Census, pod: &Pod) -> Result<(), Wait> {
    let others = || census.others_down(pod);
    let over_budget = others().count() + census.missing >= census.budget();
    // A missing pod, like one on an unlabelled node, could be in any zone.
    let across_zones = census.policy.zone_label.is_some()
        && (census.missing > 0
            || others().any(|other| other.zone.is_none() || other.zone != pod.zone));
    if over_budget || across_zones { whole(census) } else { could_return(census, pod) }
}

/// `OrderedReady` brings no pod back while a lower one is unready.
fn could_return(census: &Census, pod: &Pod) -> Result<(), Wait> {
    let is_blocked = census.member.set.ordered
        && census.others_down(pod).any(|other| {
            other.ordinal < pod.ordinal && other.ready_since.is_none() && !other.is_terminating()
        });
    if is_blocked { whole(census) } else { Ok(()) }
}

fn not_scaling_down(member: &Member) -> Result<(), Wait> {
    let surplus = member.pods.iter().filter(|pod| !member.set.ordinals.contains(&pod.ordinal));
    surplus
        .max_by_key(|pod| pod.ordinal)
        .map_or(Ok(()), |pod| Err(Wait::ScalingDown { pod: pod.name.clone() }))
}

/// The pods that stay must take over the work of the one that goes, which a stalling node cannot.
fn nodes_allow(census: &Census) -> Result<(), Wait> {
    let pods = census.member.replicas().filter(|_| census.policy.wait_for_memory);
    pods.filter(|pod| pod.node_over_memory_limit).min_by_key(|pod| pod.ordinal).map_or(
        Ok(()),
        |pod| {
            let node = pod.node.clone().unwrap_or_default();
            Err(Wait::NodeOverMemoryLimit { node, pod: pod.name.clone() })
        },
    )
}

fn whole(census: &Census) -> Result<(), Wait> {
    census.worst().map_or(Ok(()), |(pod, why)| Err(Wait::PodDown { pod, why }))
}

/// With no pod left to replace, the rollout ends once all are up.
fn conclude(census: &Census) -> Result<Step, Wait> {
    let member = census.member;
    let recorded = member.set.current_revision == member.set.update_revision;
    if member.has_ended() {
        return Ok(if recorded { Step::Done } else { Step::Finish });
    }
    whole(census)?;
    not_scaling_down(member)?;
    // In a set of one, the last pod is also the canary.
    if !recorded {
        revision::allows_eviction(census)?;
    }
    Ok(Step::Finish)
}

#[cfg(test)]
mod tests;
