//! The decision. Each guard is a function that passes, or says why to wait.

use std::collections::BTreeSet;

use crate::{
    Down, Member, Observed, Pod, PodOrder, Seconds, Source, Step, Wait,
    health::{Census, UNWANTED_HOLD_SECONDS, end_of},
};

/// Decides the one next step for a StatefulSet.
///
/// The sets of a group must be decided for one after the other, each takedown answered before the next read.
pub fn decide(observed: &Observed) -> Step {
    match plan(observed).unwrap_or_else(Step::Wait) {
        Step::Evict(_) | Step::Delete(_) | Step::Finish if observed.source == Source::Cache => {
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
    // Lowest first, as `OrderedReady` brings none back until those before it are up.
    if let Some(broken) =
        member.outdated().filter(|pod| member.is_broken(pod, now)).min_by_key(|pod| pod.ordinal)
    {
        return Ok(Step::Delete(broken.into()));
    }
    let Some(pod) = next_outdated(&census) else { return conclude(&census) };
    group_allows(&census, group)?;
    room_for(&census, pod)?;
    not_scaling_down(member)?;
    canary_allows(&census)?;
    nodes_allow(&census)?;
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

/// The promise, and two cases in which a pod must wait for the others although the budget has room.
fn room_for(census: &Census, pod: &Pod) -> Result<(), Wait> {
    let set = &census.member.set;
    let others = || census.others_down(pod);
    let budget = census.policy.max_unavailable.of(set.replicas());
    let over_budget = others().count() + census.missing >= budget as usize;
    // A missing pod, like one on an unlabelled node, could be in any zone.
    let across_zones = census.policy.zone_label.is_some()
        && (census.missing > 0
            || others().any(|other| other.zone.is_none() || other.zone != pod.zone));
    let could_not_return = set.ordered
        && others().any(|other| {
            other.ordinal < pod.ordinal && other.ready_since.is_none() && !other.terminating
        });
    if over_budget || across_zones || could_not_return { whole(census) } else { Ok(()) }
}

fn not_scaling_down(member: &Member) -> Result<(), Wait> {
    let surplus = member.pods.iter().filter(|pod| !member.set.ordinals.contains(&pod.ordinal));
    surplus
        .max_by_key(|pod| pod.ordinal)
        .map_or(Ok(()), |pod| Err(Wait::ScalingDown { pod: pod.name.clone() }))
}

/// Until the new revision is proven, only one pod may have it or be about to get it.
fn canary_allows(census: &Census) -> Result<(), Wait> {
    if census.revision_is_proven() {
        return Ok(());
    }
    let member = census.member;
    let canary = member
        .replicas()
        .filter(|pod| member.is_updated(pod))
        .min_by_key(|pod| (pod.created, pod.ordinal));
    let on_its_way =
        census.missing > 0 || census.down.iter().any(|(_, why)| *why == Down::Terminating);
    if canary.is_some() || on_its_way {
        whole(census)?;
    }
    canary.map_or(Ok(()), |pod| {
        Err(Wait::Canary { pod: pod.name.clone(), seconds: census.policy.canary_seconds })
    })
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
        canary_allows(census)?;
    }
    Ok(Step::Finish)
}

#[cfg(test)]
mod tests;
