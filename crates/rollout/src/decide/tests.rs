use super::*;
use crate::{
    Report,
    annotation::*,
    fixtures::{NOW, member},
};

fn in_group(member: &Member, group: &[Member]) -> String {
    match decide(&Observed { now: NOW, source: Source::Fresh, member, group }) {
        Step::Evict(pod) => format!("evict {}", pod.name),
        Step::Delete(pod) => format!("delete {}", pod.name),
        Step::Wait(wait) => wait.to_string(),
        step => format!("{step:?}"),
    }
}

fn step(pods: &str, annotations: &[(&str, &str)]) -> String {
    in_group(&member(pods, annotations), &[])
}

fn step_with(pods: &str, annotations: &[(&str, &str)], change: impl FnOnce(&mut Member)) -> String {
    let mut member = member(pods, annotations);
    change(&mut member);
    in_group(&member, &[])
}

const THREE: (&str, &str) = (MAX_UNAVAILABLE, "3");

#[test]
fn goes_through_the_ordinals_in_order() {
    assert_eq!(step("old old old", &[]), "evict db-2");
    assert_eq!(step("old new new,up=0", &[]), "evict db-0");
    assert_eq!(step("new,up=0 new new", &[]), "Finish");
    assert_eq!(step("", &[]), "Finish");
    assert_eq!(step("new old old", &[(POD_ORDER, "ascending")]), "evict db-1");
}

#[test]
fn never_writes_on_the_word_of_a_cache() {
    for pods in ["old old", "old,unready old", "new new"] {
        let member = &member(pods, &[]);
        assert_eq!(
            decide(&Observed { now: NOW, source: Source::Cache, member, group: &[] }),
            Step::Confirm
        );
    }
}

#[test]
fn every_kind_of_down_spends_the_budget() {
    assert_eq!(step("old - new", &[]), "pod db-1 does not exist yet");
    assert_eq!(step("old old,terminating new", &[]), "pod db-1 is terminating");
    assert_eq!(step("old new,unready new", &[]), "pod db-1 is not ready");
    assert_eq!(
        step("old new,restarted=30 new", &[]),
        "pod db-1 restarted and must stay up for 30 s"
    );
    assert_eq!(step("old new,restarted=31 new", &[]), "evict db-0");
    let warming = |pods| step_with(pods, &[], |it| it.set.min_ready_seconds = 5);
    assert_eq!(warming("old new,up=5 new"), "pod db-1 must stay ready for 5 s");
    assert_eq!(warming("old new,up=6 new"), "evict db-0");
}

#[test]
fn a_larger_budget_is_used_to_the_full() {
    assert_eq!(step("old old - new,unready new", &[THREE]), "evict db-1");
    assert_eq!(step("old - - new,failing new", &[THREE]), "pod db-3 is failing: CrashLoopBackOff");
}

#[test]
fn broken_outdated_pods_go_first_and_cost_nothing() {
    assert_eq!(step("old old,failing old,failing -", &[]), "delete db-1");
    assert_eq!(step("old,restarted=2 old old", &[]), "evict db-0");
    assert_eq!(step("abandoned old old", &[]), "evict db-0");
    assert_eq!(step("old,restarted=2 new,unready", &[]), "pod db-1 is not ready");
}

#[test]
fn a_pod_that_falters_in_mid_rollout_has_time_to_recover() {
    let unready_for = |pods, seconds, rolling_for| {
        step_with(pods, &[], |it| {
            it.set.report = Some(Report::waiting(it, &Wait::StaleStatus, NOW - rolling_for));
            it.pods[0].unready_since = NOW - seconds;
        })
    };
    assert_eq!(unready_for("old,unready old -", 30, 60), "pod db-0 is not ready");
    assert_eq!(unready_for("old,unready old -", 31, 60), "delete db-0");
    assert_eq!(unready_for("old,unready old -", 5, 2), "delete db-0");
    assert_eq!(unready_for("old,failing old -", 5, 60), "delete db-0");
    assert_eq!(unready_for("old,unready old new", 5, 60), "evict db-0");
}

#[test]
fn the_canary_goes_alone_whatever_the_budget() {
    assert_eq!(step("old old old,terminating", &[THREE]), "pod db-2 is terminating");
    assert_eq!(step("old old -", &[THREE]), "pod db-2 does not exist yet");
    assert_eq!(
        step("old old new,up=30", &[THREE]),
        "pod db-2 is the canary and must stay up for 30 s"
    );
    assert_eq!(step("old old new,up=31", &[THREE]), "evict db-1");
    assert_eq!(step("old old -", &[THREE, (CANARY_SECONDS, "0")]), "evict db-1");
    assert_eq!(step("new,up=3", &[]), "pod db-0 is the canary and must stay up for 30 s");
}

#[test]
fn a_new_set_needs_no_canary_and_a_rollback_is_not_over_early() {
    let same_revision = |pods| step_with(pods, &[], |it| it.set.current_revision = "new".into());
    assert_eq!(same_revision("new,up=0 new,up=0"), "Finish");
    assert_eq!(same_revision("new abandoned"), "evict db-1");
    assert_eq!(same_revision("new -"), "pod db-1 does not exist yet");
}

#[test]
fn a_stale_status_a_bad_annotation_and_a_pause_stop_even_free_replacements() {
    let stale = step_with("old,failing", &[], |it| it.set.generation += 1);
    assert_eq!(stale, Wait::StaleStatus.to_string());
    assert_eq!(step("old,failing", &[(PAUSED, "true")]), "the rollout is paused");
    assert!(step("old,failing", &[(MAX_UNAVAILABLE, "0")]).starts_with("annotation "));
}

#[test]
fn a_pod_that_comes_back_unwanted_holds_the_set_for_a_while() {
    let created = |ago| {
        step_with("old old,unready", &[], |it| {
            it.set.report = Some(Report::waiting(it, &Wait::StaleStatus, NOW - 60));
            it.pods[1].created = NOW - ago;
        })
    };
    assert_eq!(created(10), r#"pod db-1 came back with revision "old", not "new""#);
    assert_eq!(created(11), "delete db-1");
}

#[test]
fn only_the_wanted_ordinals_count_and_scaling_down_goes_first() {
    let ordinals = |pods, range| step_with(pods, &[], |it| it.set.ordinals = range);
    assert_eq!(ordinals("- - old old", 2..4), "evict db-3");
    assert_eq!(ordinals("old old old", 0..2), "pod db-2 is being scaled away");
    assert_eq!(ordinals("old old,failing old,failing", 0..1), "delete db-1");
    assert_eq!(ordinals("old", 0..u32::MAX), "pod db-1 does not exist yet");
}

#[test]
fn under_ordered_ready_no_pod_goes_that_could_not_come_back() {
    let ordered = |pods| step_with(pods, &[THREE], |it| it.set.ordered = true);
    assert_eq!(ordered("new,unready old new"), "pod db-0 is not ready");
    assert_eq!(ordered("new old new,unready"), "evict db-1");
}

#[test]
fn a_batch_stays_within_one_zone() {
    let zoned = |pods| step(pods, &[THREE, (CANARY_SECONDS, "0"), (ZONE_LABEL, "zone")]);
    assert_eq!(zoned("old,zone=a old,zone=b old,zone=a,terminating"), "evict db-0");
    assert_eq!(zoned("old,zone=a old,zone=b new,zone=a"), "evict db-0");
    assert_eq!(zoned("new,zone=a old,zone=b new,zone=a,unready"), "pod db-2 is not ready");
    assert_eq!(zoned("old,zone=a -"), "pod db-1 does not exist yet");
    assert_eq!(zoned("old new,unready"), "pod db-1 is not ready");
}

#[test]
fn a_gate_and_a_pause_hold_each_new_pod() {
    assert_eq!(
        step("old new", &[(GATE_PORT, "80")]),
        "pod db-1 has not passed the gate: not asked yet"
    );
    assert_eq!(step("old new,open", &[(GATE_PORT, "80")]), "evict db-0");
    assert_eq!(step("old new,up=9 new", &[(PAUSE_SECONDS, "9")]), "pod db-1 rests for 9 s");
    assert_eq!(step("old new,up=10 new", &[(PAUSE_SECONDS, "9")]), "evict db-0");
}

#[test]
fn a_complete_rollout_stays_complete_unless_a_pod_is_outdated() {
    let complete = |pods, current: &str| {
        step_with(pods, &[], |it| {
            it.set.current_revision = current.into();
            it.set.report = Some(Report::complete(it, NOW));
        })
    };
    assert_eq!(complete("new,unready new", "new"), "Done");
    assert_eq!(complete("new new", "old"), "Finish");
    assert_eq!(complete("old new", "new"), "evict db-0");
}

#[test]
fn a_group_rolls_in_order_and_only_while_the_others_are_whole() {
    let beside = |pods, name: &str, peer_pods, annotations: &[_]| {
        let mut peer = member(peer_pods, annotations);
        peer.set.name = name.into();
        in_group(&member(pods, &[]), &[member(pods, &[]), peer])
    };
    assert_eq!(beside("old", "a", "old", &[]), "StatefulSet a rolls first");
    assert_eq!(beside("old", "a", "new,up=3", &[]), "StatefulSet a rolls first");
    assert_eq!(beside("old", "a", "new", &[]), "evict db-0");
    assert_eq!(beside("old", "a", "old", &[(ORDER, "1")]), "evict db-0");
    assert_eq!(beside("old", "z", "old", &[(ORDER, "-1")]), "StatefulSet z rolls first");
    assert_eq!(
        beside("old", "z", "old -", &[]),
        "StatefulSet z of the same group is not whole: pod z-1 does not exist yet"
    );
    assert!(
        beside("old", "z", "new", &[(ORDER, "x")])
            .starts_with("StatefulSet z of the same group is not whole")
    );
    assert_eq!(beside("old,failing", "a", "old", &[]), "delete db-0");
}

#[test]
fn the_next_deadline_is_when_the_wait_ends() {
    assert_eq!(member("old new,up=4", &[]).next_deadline(NOW), Some(NOW + 27));
    assert_eq!(member("old new,unready", &[]).next_deadline(NOW), None);
}

#[test]
fn a_node_over_the_memory_limit_holds_the_evictions_of_a_set_that_asks_for_it() {
    let stalling = |pods, wait| {
        step_with(pods, &[(WAIT_FOR_MEMORY, wait)], |member| {
            (member.pods[0].node, member.pods[0].node_over_memory_limit) = (Some("a".into()), true);
        })
    };
    assert_eq!(
        stalling("old old", "true"),
        "node a, which hosts pod db-0, is over the memory limit"
    );
    assert_eq!(stalling("old old", "false"), "evict db-1");
    assert_eq!(stalling("old old,failing", "true"), "delete db-1");
    assert_eq!(stalling("new new", "true"), "Finish");
}
