//! Groups, and the annotations that are off by default.

use std::collections::BTreeSet;

use portwarden_e2e::{Pod, Run, Test, text};
use serde_json::json;

use super::{ABSENT_IMAGE, Db, IMAGE, SLOW_TO_STOP, Watcher};

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_group_rolls_in_order_and_only_while_whole() {
    let t = Test::start();
    let [mut a, mut b, mut c] =
        [("a", 2), ("b", 2), ("c", 1)].map(|(name, replicas)| Db::new(&t, name, replicas));
    a.apply().completes();
    b.setting("rollout-order", "-1").apply().completes();
    c.container("image", ABSENT_IMAGE).apply().stalls();
    let watcher = Watcher::start(&t);

    b.version("2").apply();
    let why = "StatefulSet c of the same group is not whole: pod c-0 is failing: ErrImageNeverPull";
    b.until("waits for c", |report| report["message"] == why);
    assert_eq!(a.version("2").apply().reports("GroupOrder"), "StatefulSet b rolls first");
    c.container("image", IMAGE).apply();
    a.completes();
    assert_eq!(watcher.created(), ["c-0", "b-1", "b-0", "a-1", "a-0"]);
    assert_eq!(watcher.most_down(), 1);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_gate_holds_a_pod_that_is_ready_but_not_recovered() {
    let t = Test::start();
    let mut db = Db::new(&t, "db", 2);
    let before = db.apply().completes();
    let closed =
        |db: &Db, why: &str| db.until(why, |report| text(&report["message"]).ends_with(why));
    let lag = |pod, lag| {
        t.exec(pod, "main", &format!("echo 'lag{{of=\"wal\"}} {lag}' >/tmp/metrics")).unwrap()
    };

    db.setting("gate-port", "http").setting("gate-metric", "lag < 10").version("2").apply();
    closed(&db, "pod db-1 has not passed the gate: GET /metrics answered 404");
    lag("db-1", 50);
    closed(&db, "pod db-1 has not passed the gate: `lag < 10` does not hold");
    assert_eq!(db.pods()[0], before[0]);
    lag("db-1", 3);
    closed(&db, "pod db-0 has not passed the gate: GET /metrics answered 404");
    lag("db-0", 0);
    db.completes();
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_pause_between_pods_keeps_the_budget_spent() {
    let t = Test::start();
    let mut db = Db::new(&t, "db", 2);
    let before = db.apply().completes();
    let why = db.setting("pause-seconds", "9999").version("2").apply().reports("PauseBetweenPods");
    assert_eq!((&*why, &db.pods()[0]), ("pod db-1 rests for 9999 s", &before[0]));
    db.setting("pause-seconds", "1").apply().completes();
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn batches_stay_within_one_zone() {
    let t = Test::start();
    let mut db = Db::new(&t, "db", 4);
    db.manifest["spec"]["template"]["spec"]["topologySpreadConstraints"] = json!([{
        "maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "DoNotSchedule",
        "nodeTaintsPolicy": "Honor", "labelSelector": {"matchLabels": {"app": "db"}},
    }]);
    let before = db.runs(SLOW_TO_STOP).apply().completes();
    let watcher = Watcher::start(&t);

    db.setting("max-unavailable", "100%").setting("zone-label", "kubernetes.io/hostname");
    db.version("2").apply().completes();
    for state in watcher.states() {
        let stopping = |pod: &&Pod| !pod.ready && before.iter().any(|old| old.uid == pod.uid);
        let zones: BTreeSet<_> = state.iter().filter(stopping).map(|pod| &pod.node).collect();
        assert!(zones.len() <= 1, "{state:#?}");
    }
    assert!((2..4).contains(&watcher.most_down()));
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_disruption_budget_is_respected_and_a_long_wait_is_a_stall() {
    let t = Test::start();
    let mut db = Db::new(&t, "db", 1);
    let before = db.apply().completes();
    db.protect();
    t.patch("poddisruptionbudget/db", json!({"spec": {"maxUnavailable": 0}}));

    db.version("2").apply().reports("DisruptionBudget");
    let stall = db.setting("progress-deadline-seconds", "2").apply().stalls();
    assert!(
        stall.contains("no progress for 2 s: a disruption budget protects pod db-0"),
        "{stall}"
    );
    assert_eq!(db.pods(), before);
    t.kubectl(["delete", "poddisruptionbudget/db"]).read();
    db.completes();
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_bad_annotation_or_strategy_is_reported_and_evicts_nothing() {
    let t = Test::start();
    let mut db = Db::new(&t, "db", 1);
    let before = db.apply().completes();

    let why =
        db.setting("max-unavailable", "half").version("2").apply().reports("InvalidAnnotation");
    assert_eq!(
        why,
        r#"annotation portwarden.dev/max-unavailable is "half", but must be a number from 1, or 1% to 100%"#
    );
    t.event("statefulset/db", "says so", |event| {
        event["type"] == "Warning" && event["message"] == *why
    });
    assert!(db.stalls().ends_with(&why));

    let held = json!({"type": "RollingUpdate", "rollingUpdate": {"partition": 1}});
    db.setting("max-unavailable", "1")
        .spec("updateStrategy", held)
        .apply()
        .reports("InvalidStrategy");
    assert_eq!(db.pods(), before);
    db.spec("updateStrategy", json!({"type": "OnDelete", "rollingUpdate": null}))
        .apply()
        .completes();
}
