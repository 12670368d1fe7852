//! What users do to a StatefulSet while it rolls.

use portwarden_e2e::{Test, text};
use serde_json::json;

use super::{Db, SLOW_TO_STOP, Watcher};

/// A canary that outlasts any test holds the rollout after its first pod.
const FOREVER: &str = "9999";

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_rollback_replaces_only_what_had_changed() {
    let t = Test::start();
    let mut db = Db::new(&t, "db", 3);
    let before = db.apply().completes();
    let watcher = Watcher::start(&t);
    let why = db.setting("canary-seconds", FOREVER).version("2").apply().reports("Canary");
    assert_eq!(why, "pod db-2 is the canary and must stay up for 9999 s");

    db.kubectl(&["rollout", "undo"]);
    db.has_updated(2);
    t.patch(
        "statefulset/db",
        json!({"metadata": {"annotations": {"portwarden.dev/canary-seconds": "0"}}}),
    );
    assert_eq!(db.completes()[..2], before[..2]);
    assert_eq!((watcher.most_down(), watcher.created()), (1, vec!["db-2".into(), "db-2".into()]));
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn scaling_up_and_down_in_mid_rollout() {
    let t = Test::start();
    let mut db = Db::new(&t, "db", 3);
    db.apply().completes();
    db.setting("canary-seconds", FOREVER).version("2").apply().reports("Canary");
    db.spec("replicas", 4).apply().has_updated(2);
    t.ready_pods("", 4);

    db.spec("replicas", 2).setting("canary-seconds", "0").apply();
    let watcher = Watcher::start(&t);
    assert_eq!(db.completes().len(), 2);
    let kept_are_up =
        |pods: &Vec<portwarden_e2e::Pod>| pods.iter().any(|pod| pod.ready && *pod.name < *"db-2");
    assert!(watcher.states().iter().all(kept_are_up));
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn kubectl_rollout_restart_with_a_start_ordinal() {
    let t = Test::start();
    let mut db = Db::new(&t, "db", 3);
    db.spec("ordinals", json!({"start": 9})).spec("podManagementPolicy", "OrderedReady");
    db.setting("pod-order", "ascending").apply().completes();
    let watcher = Watcher::start(&t);

    db.kubectl(&["rollout", "restart"]);
    db.completes();
    assert_eq!(watcher.created(), ["db-9", "db-10", "db-11"]);
    assert_eq!(watcher.most_down(), 1);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn pause_and_resume() {
    let t = Test::start();
    let mut db = Db::new(&t, "db", 2);
    let before = db.apply().completes();
    assert_eq!(db.command(&["pause"]), (Some(0), "statefulset/db paused\n".into()));
    db.version("2").apply().reports("Paused");

    let (code, printed) = db.command(&["status"]);
    assert!(
        code == Some(0) && printed.ends_with("db: Paused, 0 of 2 updated: the rollout is paused\n"),
        "{printed}"
    );
    assert_eq!(db.command(&["status", "--watch", "--timeout=1"]).0, Some(1));
    assert_eq!(db.pods(), before);
    assert_eq!(db.command(&["resume"]), (Some(0), "statefulset/db resumed\n".into()));
    db.completes();

    db.kubectl(&["patch", "--patch", r#"{"metadata": {"labels": null}}"#]);
    let (code, printed) = db.command(&["pause"]);
    assert!(
        code == Some(2) && printed.contains("lacks the label portwarden.dev/rollout"),
        "{printed}"
    );
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_pod_that_comes_back_with_an_unwanted_revision() {
    let t = Test::start();
    let mut db = Db::new(&t, "db", 2);
    let before = db.runs(SLOW_TO_STOP).apply().completes();
    db.setting("canary-seconds", FOREVER).version("2").apply();

    // What a mutating webhook might do.
    t.until("pod/db-1", "is back", |pod| pod["metadata"]["uid"] != *before[1].uid);
    t.patch("pod/db-1", json!({"metadata": {"labels": {"controller-revision-hash": "stray"}}}));
    let event =
        t.event("statefulset/db", "reports the pod", |event| event["reason"] == "UnwantedRevision");
    assert!(text(&event["message"]).starts_with(r#"pod db-1 came back with revision "stray""#));
    t.until("pod/db-1", "is replaced again", |pod| {
        pod["metadata"]["labels"]["controller-revision-hash"] != "stray"
    });
    assert_eq!(db.pods()[0], before[0]);
}
