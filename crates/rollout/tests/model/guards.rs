//! Takes one guard away by lying to `decide`, or by carrying out its step carelessly. `decide` itself has no switches.

use portwarden_rollout::Member;

use crate::cluster::{Past, Phase, Pod, Revision, facts};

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
    UidPrecondition,
    VersionPrecondition,
    NoRetry,
}

/// Hides from `decide` the fact that the guard rests on.
pub fn blind(guard: Guard, Member { set, pods }: &mut Member) {
    let steady =
        Pod { revision: Revision::New, phase: Phase::Steady, restarted: false, past: Past::Ready };
    match guard {
        Guard::ObservedGeneration => set.observed_generation = set.generation,
        Guard::MinReadySeconds => set.min_ready_seconds = 0,
        Guard::Canary => set.policy.as_mut().unwrap().canary_seconds = 0,
        // As if the report were lost once the canary has gone.
        Guard::NamedCanary => {
            set.canary = set.canary.filter(|canary| pods.iter().any(|pod| pod.ordinal == *canary));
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
    for pod in pods {
        let updated = pod.revision == set.update_revision;
        match guard {
            Guard::CountTerminating if pod.is_terminating() => {
                *pod = facts(pod.ordinal as usize, steady);
            }
            Guard::CountUnready if updated => pod.ready_since = pod.ready_since.or(Some(0)),
            Guard::CountRestarted => pod.restarted_at = None,
            // Down, but not to be touched.
            Guard::BrokenFirst if !updated && pod.ready_since.is_none() => {
                pod.terminates_at = Some(i64::MAX);
            }
            Guard::LostQuorum => pod.running_since = None,
            Guard::SparePodsThatWorked => pod.was_ready = false,
            _ => {}
        }
    }
}
