//! Healing a set whose pods are Ready only as part of a quorum.
//!
//! With the quorum lost, the canary cannot become Ready, however good its revision. Further pods then get that revision,
//! but only those that have nothing to lose by it.

use std::collections::BTreeSet;

use crate::{Pod, Trouble, health::Census};

/// How far a pod that is not Ready gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    CannotStart,
    Crashes,
    Runs,
}

/// The first of the `broken` pods that may get a revision which is not yet Ready anywhere.
pub(super) fn next_member<'a>(census: &Census, broken: &[&'a Pod]) -> Option<&'a Pod> {
    let (member, now) = (census.member, census.now);
    let ready: Vec<_> = member.replicas().filter(|pod| pod.ready_since.is_some()).collect();
    let is_lost = ready.len() <= member.set.ordinals.len() / 2
        && !ready.iter().any(|pod| member.is_updated(pod));
    let is_in_flux = census.missing > 0
        || member.replicas().any(|pod| pod.is_terminating() && !pod.is_stuck_terminating(now));
    // `OrderedReady` makes no second pod before the first is Ready.
    if !is_lost || is_in_flux || member.set.ordered {
        return None;
    }
    let new_pods = || member.replicas().filter(|pod| member.is_updated(pod));
    let first_created = new_pods().map(|pod| pod.created).min()?;
    // `None` is the least, so one new pod that has not yet shown how far it gets holds the rest.
    let new = new_pods().map(|pod| reach(census, pod)).min()??;
    let working: BTreeSet<_> = ready.iter().map(|pod| &pod.revision).collect();
    broken.iter().copied().filter(|pod| !working.contains(&pod.revision)).find(|pod| {
        let failed_first =
            member.failed_before_the_change(pod, now) && pod.unready_since < first_created;
        reach(census, pod).is_some_and(|old| {
            if pod.was_ready {
                // One that merely is not Ready may wait for something else, which a bad revision would outlast.
                failed_first && new == Reach::Runs && old < Reach::Runs
            } else {
                new > Reach::CannotStart && new >= old
            }
        })
    })
}

fn reach(census: &Census, pod: &Pod) -> Option<Reach> {
    match pod.trouble {
        Some(Trouble::CrashLoop) => Some(Reach::Crashes),
        Some(Trouble::Unschedulable | Trouble::CannotStart(_)) => Some(Reach::CannotStart),
        None => pod.has_run_at(census.policy).filter(|at| *at <= census.now).map(|_| Reach::Runs),
    }
}
