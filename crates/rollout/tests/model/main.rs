//! Checks the real `decide` against every interleaving of a small cluster, and then shows that each guard is needed.

#![expect(clippy::unwrap_used, reason = "all of this is a test")]

mod cluster;
mod guards;
mod operator;
mod system;

use cluster::{
    History, Phase,
    Revision::{self, Absent, Bad, Hanging, New, Old},
    Spec,
};
use guards::Guard;
use stateright::{Checker, HasDiscoveries, Model};
use system::{Scenario, System};

fn scenario(specs: &[(Revision, u8)], faults: u8) -> Scenario {
    let specs = specs.iter().map(|&(revision, replicas)| Spec { revision, replicas }).collect();
    Scenario {
        specs,
        budget: 1,
        pod_order: "descending",
        ordered: false,
        min_ready: false,
        quorum: false,
        demanding: false,
        start: (Phase::Steady, History::Ready),
        faults,
        without: None,
    }
}

fn check(scenario: Scenario) -> impl Checker<System> {
    System::new(scenario).checker().finish_when(HasDiscoveries::AnyFailures).spawn_bfs().join()
}

/// Checks the scenario under both pod management policies.
fn holds(scenario: &Scenario) {
    for ordered in [false, true] {
        holds_as_it_is(&Scenario { ordered, ..scenario.clone() });
    }
}

fn holds_as_it_is(scenario: &Scenario) {
    let checker = check(scenario.clone());
    let failures: Vec<_> =
        checker.discoveries().into_iter().map(|(name, path)| (name, path.into_actions())).collect();
    assert_eq!(failures, [], "{scenario:?}");
    println!("{} states in {scenario:?}", checker.unique_state_count());
}

#[test]
fn an_update_of_up_to_four_replicas() {
    for replicas in 1..=4 {
        holds(&scenario(&[(Old, replicas), (New, replicas)], if replicas < 4 { 3 } else { 2 }));
    }
}

#[test]
fn an_update_with_min_ready_seconds() {
    holds(&Scenario { min_ready: true, ..scenario(&[(Old, 4), (New, 4)], 2) });
}

#[test]
fn an_update_with_a_budget_of_two() {
    holds(&Scenario { budget: 2, ..scenario(&[(Old, 4), (New, 4)], 1) });
}

#[test]
fn members_that_object_to_a_stop_and_take_time_to_recover() {
    for budget in [1, 2] {
        holds(&Scenario { budget, demanding: true, ..scenario(&[(Old, 3), (New, 3)], 2) });
    }
}

#[test]
fn an_update_in_ascending_order() {
    holds(&Scenario {
        budget: 2,
        pod_order: "ascending",
        ..scenario(&[(Old, 4), (Bad, 4), (New, 4)], 1)
    });
}

#[test]
fn a_bad_revision_and_its_fix() {
    holds(&scenario(&[(Old, 4), (Bad, 4), (New, 4)], 2));
    holds(&Scenario { budget: 2, min_ready: true, ..scenario(&[(Old, 3), (Bad, 3), (New, 3)], 1) });
}

#[test]
fn old_pods_fail_while_a_bad_revision_is_out() {
    for bad in [Bad, Hanging, Absent] {
        holds(&scenario(&[(Old, 3), (bad, 3), (New, 3)], 2));
    }
}

#[test]
fn scaling_gives_a_bad_revision_no_second_pod() {
    holds(&scenario(&[(Old, 2), (Absent, 2), (Absent, 3), (New, 3)], 1));
}

/// Every pod is down at the start. `OrderedReady` cannot form such a quorum in the first place.
fn quorum(specs: &[Revision], start: (Phase, History), faults: u8) -> Scenario {
    let specs: Vec<_> = specs.iter().map(|&revision| (revision, 3)).collect();
    Scenario { quorum: true, start, ..scenario(&specs, faults) }
}

#[test]
fn a_quorum_that_is_wholly_down_heals() {
    holds_as_it_is(&quorum(&[Hanging, New], (Phase::Unready, History::NeverReady), 1));
    holds_as_it_is(&quorum(&[Absent, Hanging, New], (Phase::Crashed, History::NeverReady), 1));
    holds_as_it_is(&quorum(&[Bad, New], (Phase::Crashed, History::FailedBefore), 1));
}

#[test]
fn a_quorum_is_lost_while_a_bad_revision_is_out() {
    for bad in [Hanging, Absent] {
        holds_as_it_is(&quorum(&[Old, bad, New], (Phase::Steady, History::Ready), 2));
    }
}

#[test]
fn a_rollback_at_any_moment() {
    holds(&scenario(&[(Old, 4), (New, 4), (Old, 4)], 1));
    holds(&scenario(&[(Old, 4), (Bad, 4), (Old, 4)], 1));
}

#[test]
fn scaling_at_any_moment() {
    holds(&scenario(&[(Old, 2), (New, 2), (New, 4)], 1));
    holds(&scenario(&[(Old, 4), (New, 4), (New, 2)], 1));
}

/// The check passes with every guard, and finds `property` broken without this one.
fn needs(guard: Guard, property: &'static str, scenario: Scenario) {
    assert!(check(scenario.clone()).discoveries().is_empty());
    let checker = System::new(Scenario { without: Some(guard), ..scenario }).checker();
    let checker = checker.finish_when(HasDiscoveries::AnyOf([property].into())).spawn_bfs().join();
    let path = checker.discovery(property);
    assert!(path.is_some(), "{property:?} still holds without {guard:?}");
    println!("without {guard:?}: {:?}", path.unwrap().into_actions());
}

macro_rules! needed {
    ($($test:ident: $guard:ident, $property:literal, $scenario:expr;)*) => {
        $(#[test]
        fn $test() {
            needs(Guard::$guard, $property, $scenario);
        })*
    };
}

fn update(replicas: u8) -> Scenario {
    scenario(&[(Old, replicas), (New, replicas)], 1)
}

fn through(first: Revision, last: Revision) -> Scenario {
    scenario(&[(Old, 2), (first, 2), (last, 2)], 0)
}

needed! {
    needs_the_uncached_read: UncachedRead, "keeps the promise", Scenario { faults: 2, ..update(2) };
    needs_to_count_missing_pods: CountMissing, "keeps the promise", update(2);
    needs_to_count_terminating_pods: CountTerminating, "keeps the promise", update(2);
    needs_to_count_unready_pods: CountUnready, "keeps the promise", update(2);
    needs_min_ready_seconds: MinReadySeconds, "keeps the promise", Scenario { min_ready: true, ..update(3) };
    needs_the_version_precondition: VersionPrecondition, "keeps the promise", Scenario { faults: 2, ..update(2) };
    needs_a_client_that_does_not_retry: NoRetry, "keeps the promise", update(2);
    needs_the_uid_precondition: UidPrecondition, "spares up-to-date pods", update(2);
    needs_the_observed_generation: ObservedGeneration, "spares up-to-date pods", through(New, Old);
    needs_to_read_pods_before_the_set: PodsBeforeSet, "spares up-to-date pods", through(New, Old);
    needs_to_count_restarted_pods: CountRestarted, "distrusts a restart", update(3);
    needs_to_ask_if_a_member_may_stop: MayStop, "respects an objection", Scenario { demanding: true, ..update(2) };
    needs_to_ask_if_a_member_is_drained: IsDrained, "keeps the promise", update(2);
    needs_to_ask_if_a_member_has_recovered: HasRecovered, "waits for recovery", Scenario { demanding: true, ..update(3) };
    needs_to_ask_if_a_member_may_leave: MayLeave, "keeps the promise", scenario(&[(Old, 3), (New, 2)], 1);
    needs_the_canary: Canary, "contains a bad revision", through(Bad, New);
    needs_to_replace_broken_pods_first: BrokenFirst, "completes", Scenario { start: (Phase::Crashed, History::FailedBefore), ..update(2) };
    needs_to_name_the_canary: NamedCanary, "contains a bad revision", Scenario { ordered: true, faults: 1, ..through(Absent, New) };
    needs_the_rule_for_a_lost_quorum: LostQuorum, "completes", quorum(&[Hanging, New], (Phase::Unready, History::NeverReady), 0);
    needs_to_spare_pods_that_worked: SparePodsThatWorked, "contains a bad revision", quorum(&[Old, Hanging, New], (Phase::Unready, History::FailedBefore), 0);
}
