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
        // The operator writes that down, and decides again.
        Step::Wait(Wait::Starting { ordinal, .. }) => {
            let set = crate::Set { canary: Some(ordinal), ..member.set.clone() };
            in_group(&Member { set, pods: member.pods.clone() }, group)
        }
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
fn never_writes_from_cached_facts() {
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
    let warming = |pods| step_with(pods, &[], |member| member.set.min_ready_seconds = 5);
    assert_eq!(warming("old new,up=5 new"), "pod db-1 must stay ready for 5 s");
    assert_eq!(warming("old new,up=6 new"), "evict db-0");
}

#[test]
fn a_larger_budget_is_used_to_the_full() {
    assert_eq!(step("old old - new,unready new", &[THREE]), "evict db-1");
    assert_eq!(step("old - - new,failing new", &[THREE]), "pod db-3 is failing: CrashLoopBackOff");
}

#[test]
fn the_least_trusted_pod_goes_first() {
    assert_eq!(step("old,unready old,failing old,failing old", &[]), "delete db-1");
    assert_eq!(step("old,failing old abandoned,unready", &[]), "delete db-2");
    assert_eq!(step("old,failing old old,never", &[]), "delete db-2");
    assert_eq!(step("old,restarted=2 old old", &[]), "evict db-0");
    assert_eq!(step("abandoned old old", &[]), "evict db-0");
    assert_eq!(step("old,restarted=2 new,unready", &[]), "pod db-1 is not ready");
}

#[test]
fn a_broken_pod_gets_no_revision_that_is_failing_or_untried() {
    let beside = |new| step(&format!("old,unready old,failing old old old {new}"), &[THREE]);
    assert_eq!(beside("new,unpullable"), "pod db-5 is failing: ImagePullBackOff");
    assert_eq!(beside("new,runs=999"), "pod db-5 is not ready");
    assert_eq!(beside("old,terminating"), "pod db-5 is terminating");
    assert_eq!(beside("-"), "pod db-5 does not exist yet");
    assert_eq!(beside("new,up=30"), "pod db-5 is the canary and must stay up for 30 s");
    assert_eq!(beside("new,up=31"), "delete db-1");
    assert_eq!(beside("new new,failing"), "pod db-6 is failing: CrashLoopBackOff");
}

#[test]
fn broken_pods_are_replaced_a_budget_at_a_time() {
    let pods = "old,failing old,failing old,failing old,failing new,unready new";
    assert_eq!(step(pods, &[]), "pod db-4 is not ready");
    assert_eq!(step(pods, &[(MAX_UNAVAILABLE, "2")]), "delete db-0");
    assert_eq!(step("old,failing new,unready", &[(CANARY_SECONDS, "0")]), "pod db-1 is not ready");
}

#[test]
fn a_crash_after_the_canary_stops_the_rollout_whatever_the_budget() {
    assert_eq!(step("old old new,failing new", &[THREE]), "pod db-2 is failing: CrashLoopBackOff");
    assert_eq!(
        step("old old new,restarted=2 new", &[THREE]),
        "pod db-2 restarted and must stay up for 30 s"
    );
}

#[test]
fn the_canary_is_named_before_it_goes() {
    let named = |canary, source| {
        let mut member = member("old old", &[]);
        member.set.canary = canary;
        decide(&Observed { now: NOW, source, member: &member, group: &[] })
    };
    let starting = Step::Wait(Wait::Starting { pod: "db-1".into(), ordinal: 1 });
    assert_eq!(named(None, Source::Cache), Step::Confirm);
    assert_eq!(named(None, Source::Fresh), starting);
    assert_eq!(named(Some(0), Source::Fresh), starting);
    assert!(matches!(named(Some(1), Source::Fresh), Step::Evict(_)));
}

#[test]
fn healing_does_not_wait_for_a_pod_that_cannot_return_unless_it_is_the_canary() {
    let with = |pods, ordered, canary| {
        step_with(pods, &[], |member| (member.set.ordered, member.set.canary) = (ordered, canary))
    };
    assert_eq!(with("old,failing old -", true, None), "delete db-0");
    assert_eq!(with("old,failing old -", true, Some(2)), "pod db-2 does not exist yet");
    assert_eq!(with("old,never old -", true, Some(2)), "delete db-0");
    assert_eq!(with("old,failing new -", true, Some(2)), "delete db-0");
    assert_eq!(with("old,failing old old,stuck", false, None), "delete db-0");
    assert_eq!(with("old,failing old old,stuck", false, Some(2)), "pod db-2 is terminating");
}

#[test]
fn a_lost_quorum_is_healed_with_pods_that_have_nothing_to_lose() {
    let heals = |new, old| step(&format!("new,{new} old,{old} old,{old}"), &[]) == "delete db-1";
    assert!(heals("runs=31", "never,runs=31"));
    assert!(heals("runs=31", "never,unpullable"));
    assert!(heals("failing", "never,failing"));
    assert!(heals("runs=31", "failing"));

    assert!(!heals("runs=30", "never,failing"));
    assert!(!heals("unpullable", "never,failing"));
    assert!(!heals("failing", "never,runs=31"));
    assert!(!heals("runs=31", "never"), "it is still starting");
    assert!(!heals("runs=31", "runs=999"), "it has worked, and may again");
    assert!(!heals("failing", "failing"));
    assert!(!heals("runs=31", "failing,fell=40"), "the new pod may be what crashes it");
    assert_eq!(step("new,runs=31 old,never,failing old", &[]), "pod db-0 is not ready");
    assert_eq!(step("new,runs=31 bad,never,failing old", &[]), "delete db-1");
}

#[test]
fn a_pod_that_turns_unready_in_mid_rollout_has_time_to_recover() {
    let unready_for = |pods, seconds, rolling_for| {
        step_with(pods, &[], |member| {
            member.set.report =
                Some(Report::waiting(member, &Wait::StaleStatus, NOW - rolling_for));
            member.pods[0].unready_since = NOW - seconds;
        })
    };
    let pods = "old,unready old,restarted=1 new";
    assert_eq!(unready_for(pods, 30, 60), "pod db-0 is not ready");
    assert_eq!(unready_for(pods, 31, 60), "delete db-0");
    assert_eq!(unready_for(pods, 5, 2), "delete db-0");
    assert_eq!(unready_for("old,failing old,restarted=1 new", 5, 60), "delete db-0");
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
    let same_revision =
        |pods| step_with(pods, &[], |member| member.set.current_revision = "new".into());
    assert_eq!(same_revision("new,up=0 new,up=0"), "Finish");
    assert_eq!(same_revision("new abandoned"), "evict db-1");
    assert_eq!(same_revision("new -"), "pod db-1 does not exist yet");
}

#[test]
fn a_stale_status_a_bad_annotation_and_a_pause_stop_even_free_replacements() {
    let stale = step_with("old,failing", &[], |member| member.set.generation += 1);
    assert_eq!(stale, Wait::StaleStatus.to_string());
    assert_eq!(step("old,failing", &[(PAUSED, "true")]), "the rollout is paused");
    assert!(step("old,failing", &[(MAX_UNAVAILABLE, "0")]).starts_with("annotation "));
}

#[test]
fn a_pod_that_comes_back_unwanted_holds_the_set_for_a_while() {
    let created = |ago| {
        step_with("old old,unready", &[], |member| {
            member.set.report = Some(Report::waiting(member, &Wait::StaleStatus, NOW - 60));
            member.pods[1].created = NOW - ago;
        })
    };
    assert_eq!(created(10), r#"pod db-1 came back with revision "old", not "new""#);
    assert_eq!(created(11), "delete db-1");
}

#[test]
fn only_the_wanted_ordinals_count_and_scaling_down_goes_first() {
    let ordinals = |pods, range| step_with(pods, &[], |member| member.set.ordinals = range);
    assert_eq!(ordinals("- - old old", 2..4), "evict db-3");
    assert_eq!(ordinals("old old old", 0..2), "pod db-2 is being scaled away");
    assert_eq!(ordinals("old old,failing old,failing", 0..1), "delete db-1");
    assert_eq!(ordinals("old", 0..u32::MAX), "pod db-1 does not exist yet");
}

#[test]
fn under_ordered_ready_no_pod_goes_that_could_not_come_back() {
    let ordered = |pods| step_with(pods, &[THREE], |member| member.set.ordered = true);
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
        step_with(pods, &[], |member| {
            member.set.current_revision = current.into();
            member.set.report = Some(Report::complete(member, NOW));
        })
    };
    assert_eq!(complete("new,unready new", "new"), "Done");
    assert_eq!(complete("new new", "old"), "Finish");
    assert_eq!(complete("old new", "new"), "evict db-0");
}

#[test]
fn a_group_rolls_in_order_and_only_while_the_others_are_up() {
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
fn a_pod_that_fails_in_mid_rollout_waits_for_the_new_pods_of_its_group() {
    let beside = |pods, peer_pods| {
        let (mut member, mut peer) = (member(pods, &[]), member(peer_pods, &[]));
        member.set.report = Some(Report::waiting(&member, &Wait::StaleStatus, NOW - 60));
        peer.set.name = "a".into();
        in_group(&member, &[peer])
    };
    assert!(beside("old,fell=45", "old new,failing").starts_with("StatefulSet a of the same"));
    assert_eq!(beside("old,fell=45", "old,fell=45 new"), "delete db-0");
    assert_eq!(beside("old,fell=90", "old new,failing"), "delete db-0");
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
