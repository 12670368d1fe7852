//! How far a revision that may be bad is allowed to spread.

use crate::{Down, Pod, Wait, health::Census};

/// Until the new revision is proven, only one pod may have it or be about to get it. Once a pod has crashed on it, no
/// further pod gets it, whatever the budget.
pub(super) fn allows_eviction(census: &Census) -> Result<(), Wait> {
    no_new_pod_has_crashed(census)?;
    if census.revision_is_proven() {
        return Ok(());
    }
    Exposed::all(census).fewer_than(1)?;
    canary_has_passed(census)
}

/// A broken pod might recover by itself, but not once it has a bad revision. So it waits for the canary like any other,
/// and then for room in the budget, of which the other broken pods take none.
pub(super) fn allows_deletion(census: &Census, broken: &Pod) -> Result<(), Wait> {
    no_new_pod_has_crashed(census)?;
    // Under `OrderedReady` no canary is taken above a pod that has never been Ready: somebody else took that one.
    let canary_may_be_ours = broken.was_ready || !census.member.set.ordered;
    if canary_may_be_ours && census.member.canary_is_taken() && !census.has_new_pod_up() {
        Exposed::all(census).fewer_than(1)?;
    }
    let exposed = Exposed::before(census, broken);
    if census.revision_is_proven() {
        return exposed.fewer_than(census.budget());
    }
    exposed.fewer_than(1)?;
    canary_has_passed(census)
}

/// Passes unless a rollout is under way and a pod is down for it.
pub(super) fn has_no_pod_down(census: &Census) -> Result<(), Wait> {
    if census.member.has_ended() { Ok(()) } else { Exposed::all(census).fewer_than(1) }
}

/// The first pod to get a revision is named in the report before it goes. While it is away, nothing else would tell it
/// from a pod that somebody else took down.
pub(super) fn canary_is_named(census: &Census, pod: &Pod) -> Result<(), Wait> {
    let member = census.member;
    if member.set.canary == Some(pod.ordinal) || member.canary_is_taken() || census.has_new_pod_up()
    {
        return Ok(());
    }
    Err(Wait::Starting { pod: pod.name.clone(), ordinal: pod.ordinal })
}

fn no_new_pod_has_crashed(census: &Census) -> Result<(), Wait> {
    let crashed = census.down.iter().filter(|(pod, why)| {
        census.member.is_updated(pod) && matches!(why, Down::Failing(_) | Down::Restarted(_))
    });
    crashed
        .min_by_key(|(pod, why)| (why, pod.ordinal))
        .map_or(Ok(()), |(pod, why)| Err(Wait::PodDown { pod: pod.name.clone(), why: why.clone() }))
}

fn canary_has_passed(census: &Census) -> Result<(), Wait> {
    census.new_pods_up().min_by_key(|pod| (pod.created, pod.ordinal)).map_or(Ok(()), |pod| {
        Err(Wait::Canary { pod: pod.name.clone(), seconds: census.policy.canary_seconds })
    })
}

/// The replicas that are down with the new revision, or will have it when they come back.
struct Exposed<'a> {
    census: &'a Census<'a>,
    present: Vec<&'a (&'a Pod, Down)>,
    missing: usize,
}

impl<'a> Exposed<'a> {
    fn all(census: &'a Census<'a>) -> Self {
        let is_exposed = |pod: &Pod| pod.is_terminating() || census.member.is_updated(pod);
        let present = census.down.iter().filter(|(pod, _)| is_exposed(pod)).collect();
        Self { census, present, missing: census.missing }
    }

    /// Leaves out the pods that `broken` would wait for in vain: one that is stuck terminating, and those that
    /// `OrderedReady` brings back only after it.
    fn before(census: &'a Census<'a>, broken: &Pod) -> Self {
        let (member, mut exposed) = (census.member, Self::all(census));
        exposed.present.retain(|(pod, _)| !pod.is_stuck_terminating(census.now));
        if member.set.ordered {
            exposed
                .present
                .retain(|(pod, _)| !pod.is_terminating() || pod.ordinal < broken.ordinal);
            let lower = member.replicas().filter(|pod| pod.ordinal < broken.ordinal).count();
            exposed.missing = (member.set.ordinals.start..broken.ordinal).len() - lower;
        }
        exposed
    }

    fn fewer_than(&self, limit: usize) -> Result<(), Wait> {
        if self.present.len() + self.missing < limit {
            return Ok(());
        }
        let worst = self.present.iter().min_by_key(|(pod, why)| (why, pod.ordinal));
        let named = worst.map(|(pod, why)| (pod.name.clone(), why.clone()));
        named
            .or_else(|| self.census.first_missing())
            .map_or(Ok(()), |(pod, why)| Err(Wait::PodDown { pod, why }))
    }
}
