//! Takes one guard away by lying to `decide`, or by carrying out its step carelessly. `decide` itself has no switches.

use portwarden_rollout::{AsReplica, Down, Member, Replica, Seconds, Set, Stage};

use crate::cluster::{History, Phase, Pod, Revision, facts};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    UncachedRead,
    PodsBeforeSet,
    ObservedGeneration,
    CountMissing,
    CountTerminating,
    CountUnready,
    MinReadySeconds,
    CountRestarted,
    Canary,
    BrokenFirst,
    NamedCanary,
    LostQuorum,
    SparePodsThatWorked,
    MayStop,
    IsDrained,
    HasRecovered,
    MayLeave,
    UidPrecondition,
    VersionPrecondition,
    NoRetry,
}

/// Hides from `decide` the fact about the set, or the member, that the guard rests on.
pub fn hide_fact(guard: Guard, Member { set, pods }: &mut Member) {
    let steady = Pod {
        revision: Revision::New,
        phase: Phase::Steady,
        restarted: false,
        history: History::Ready,
        objects: false,
    };
    match guard {
        Guard::ObservedGeneration => set.observed_generation = set.generation,
        Guard::MinReadySeconds => set.min_ready_seconds = 0,
        Guard::Canary => set.policy.as_mut().unwrap().canary_seconds = 0,
        // As if the report were lost once the canary has gone.
        Guard::NamedCanary => {
            set.canary = set.canary.filter(|canary| pods.iter().any(|pod| pod.ordinal == *canary));
        }
        Guard::CountTerminating => {
            for pod in pods.iter_mut().filter(|pod| pod.is_terminating()) {
                *pod = facts(pod.ordinal as usize, steady);
            }
        }
        Guard::CountMissing => {
            for ordinal in set.ordinals.clone() {
                if pods.iter().all(|pod| pod.ordinal != ordinal) {
                    pods.push(facts(ordinal as usize, steady));
                }
            }
        }
        _ => {}
    }
}

/// A member of any kind, with one false answer.
pub struct Liar<M>(pub M, pub Guard);

impl<M: AsReplica> AsReplica for Liar<M> {
    fn as_replica(&self, set: &Set, now: Seconds) -> Replica<'_> {
        let mut replica = self.0.as_replica(set, now);
        let is_updated = replica.revision == set.update_revision;
        match (self.1, &replica.availability, &mut replica.outage) {
            (Guard::MayStop, ..) => replica.may_stop = Ok(()),
            (Guard::IsDrained, ..) => replica.is_drained = true,
            (Guard::BrokenFirst, ..) => replica.is_drained = false,
            (Guard::HasRecovered, ..) => replica.has_recovered = Ok(()),
            (Guard::MayLeave, ..) => replica.may_leave = true,
            (Guard::CountRestarted, Err(Down::Restarted(_)), _) => replica.availability = Ok(()),
            (Guard::CountUnready, _, Some(_)) if is_updated => {
                (replica.availability, replica.is_steady) = (Ok(()), true);
            }
            (Guard::LostQuorum, _, Some(outage)) => {
                _ = outage.stage.take_if(|stage| *stage == Stage::Runs);
            }
            (Guard::SparePodsThatWorked, _, Some(outage)) => outage.has_served = false,
            _ => {}
        }
        replica
    }
}
