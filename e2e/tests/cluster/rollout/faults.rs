//! Ten replicas and a budget of one, while something goes wrong. Nobody deletes a pod by hand.

use std::hash::{BuildHasher, RandomState};
use std::thread::sleep;
use std::time::Duration;

use portwarden_e2e::{Run, Test, cluster, operator, text};
use serde_json::json;

use super::{ABSENT_IMAGE, Db, HEALTHY, IMAGE, Watcher};

fn descending(count: usize) -> Vec<String> {
    (0..count).rev().map(|ordinal| format!("db-{ordinal}")).collect()
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_clean_update_replaces_each_pod_once() {
    let t = Test::start();
    let mut db = Db::new(&t, "db", 10);
    db.apply().completes();
    let watcher = Watcher::start(&t);

    let (code, printed) = db.version("2").apply().command(&["status", "--watch", "--timeout=300"]);
    assert!(code == Some(0) && printed.contains("db: Complete, 10 of 10 updated"), "{printed}");
    db.completes();
    assert_eq!((watcher.most_down(), watcher.created()), (1, descending(10)));
    t.event("statefulset/db", "names the last pod", |event| {
        text(&event["message"]).starts_with("evicted pod db-0 ")
    });
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_second_update_while_the_controller_manager_is_frozen() {
    let t = Test::start_alone();
    let mut db = Db::new(&t, "db", 10);
    db.apply().completes();
    let watcher = Watcher::start(&t);
    db.version("2").apply().has_updated(2);

    t.pause_controllers();
    db.version("3").apply().reports("StaleStatus");
    let written = operator::writes_in(&t).len();
    // The length of the fault, not a wait for anything.
    sleep(Duration::from_secs(20));
    let meanwhile = operator::writes_in(&t).split_off(written);
    assert!(meanwhile.iter().all(|write| !write.contains("pods")), "{meanwhile:?}");
    t.resume_controllers();
    db.completes();
    assert_eq!(watcher.most_down(), 1);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_broken_image_and_then_a_fix() {
    let t = Test::start();
    let mut db = Db::new(&t, "db", 10);
    // The policy under which Kubernetes' own controller stays stuck after the fix.
    db.spec("podManagementPolicy", "OrderedReady").apply().completes();
    let watcher = Watcher::start(&t);

    let stall = db.container("image", ABSENT_IMAGE).apply().stalls();
    assert_eq!(stall, "db: Stalled, 1 of 10 updated: pod db-9 is failing: ErrImageNeverPull");
    t.event("statefulset/db", "warns", |event| {
        event["reason"] == "PodFailing" && event["type"] == "Warning"
    });
    db.container("image", IMAGE).version("2").apply().completes();
    assert_eq!(
        (watcher.most_down(), watcher.created()),
        (1, [descending(10)[..1].to_vec(), descending(10)].concat())
    );
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_pod_that_is_already_unready_goes_first() {
    let t = Test::start();
    let mut db = Db::new(&t, "db", 10);
    let probe = json!({"httpGet": {"path": "/up", "port": "http"}, "periodSeconds": 1, "timeoutSeconds": 20});
    db.container("readinessProbe", probe).apply().completes();
    let watcher = Watcher::start(&t);
    t.exec("db-3", "main", "rm /tmp/up").unwrap();
    t.condition("pod/db-3", "Ready", "False");

    db.version("2").apply().completes();
    assert_eq!((watcher.most_down(), &*watcher.created()[0]), (1, "db-3"));
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn old_pods_that_flap_beside_a_broken_image_are_kept() {
    let t = Test::start();
    let mut db = Db::new(&t, "db", 10);
    let probe = json!({"httpGet": {"path": "/up", "port": "http"}, "periodSeconds": 1, "timeoutSeconds": 20});
    db.without_settings().container("readinessProbe", probe).apply().completes();
    let watcher = Watcher::start(&t);
    db.container("image", ABSENT_IMAGE).apply().stalls();

    let faltering = ["db-0", "db-4", "db-8"];
    for pod in faltering {
        t.exec(pod, "main", "rm /tmp/up").unwrap();
    }
    for pod in faltering {
        t.condition(&format!("pod/{pod}"), "Ready", "False");
    }
    // The length of the fault, not a wait for anything.
    sleep(Duration::from_secs(45));
    assert_eq!(watcher.created(), ["db-9"]);
    for pod in faltering {
        t.exec(pod, "main", "touch /tmp/up").unwrap();
    }
    for pod in faltering {
        t.condition(&format!("pod/{pod}"), "Ready", "True");
    }
    let down: Vec<_> = db.pods().into_iter().filter(|pod| !pod.ready).map(|pod| pod.name).collect();
    assert_eq!(down, ["db-9"]);
}

fn crashes_six_seconds_after_ready(min_ready_seconds: u32) {
    let t = Test::start();
    let mut db = Db::new(&t, "db", 10);
    db.without_settings().spec("minReadySeconds", min_ready_seconds).apply().completes();
    let watcher = Watcher::start(&t);

    let stall = db.runs("trap exit TERM; sleep 6 & wait; exit 1").apply().stalls();
    assert_eq!(stall, "db: Stalled, 1 of 10 updated: pod db-9 is failing: CrashLoopBackOff");
    assert_eq!(watcher.created(), ["db-9"]);
    db.runs(HEALTHY).version("2").apply().completes();
    assert_eq!(watcher.most_down(), 1);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_crash_after_ready_and_then_a_fix() {
    crashes_six_seconds_after_ready(0);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_crash_after_min_ready_seconds_and_then_a_fix() {
    // Shorter than the pod lives, so that it does become available.
    crashes_six_seconds_after_ready(2);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_node_is_drained_in_mid_rollout() {
    let t = Test::start_alone();
    let mut db = Db::new(&t, "db", 10);
    db.protect();
    let node = db.apply().completes().remove(0).node;
    let watcher = Watcher::start(&t);
    // The pauses leave the drain some of the disruption budget to compete for.
    db.setting("pause-seconds", "1").version("2").apply().has_updated(1);

    let mut uncordon = t.kubectl(["uncordon", &node]);
    t.defer(move || _ = uncordon.read());
    t.kubectl(["drain", &node, "--pod-selector=app=db", "--timeout=5m"]).read();
    // The drain retries by name, so its last eviction may hit a new pod after the rollout has ended.
    t.ready_pods("", 10);
    assert!(db.completes().iter().all(|pod| pod.node != node));
    assert_eq!(watcher.most_down(), 1);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn the_operator_is_killed_at_random_moments() {
    let t = Test::start_alone();
    let mut db = Db::new(&t, "db", 10);
    db.apply().completes();
    let watcher = Watcher::start(&t);
    t.defer(|| _ = operator::pod());

    db.setting("canary-seconds", "2").version("2").apply();
    for updated in [1, 3, 5, 7] {
        db.has_updated(updated);
        let delay = Duration::from_millis(RandomState::new().hash_one(updated) % 2000);
        println!("killing the operator {delay:?} after {updated} pods");
        sleep(delay);
        kill_operator();
    }
    db.completes();
    assert_eq!((watcher.most_down(), watcher.created()), (1, descending(10)));
}

fn kill_operator() {
    let (home, pod) = (operator::namespace(), operator::pod());
    let object = format!("pod/{}", pod.name);
    let status = &home.get(&object)["status"]["containerStatuses"][0];
    let container = text(&status["containerID"]).trim_start_matches("containerd://");
    cluster::script([
        "exec", &pod.node, "ctr", "-n", "k8s.io", "tasks", "kill", "-s", "KILL", container,
    ])
    .read();
    // A new pod starts sooner than the kubelet's back-off would let this one.
    home.delete(&object);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn two_crash_looping_pods_heal_under_a_disruption_budget() {
    let t = Test::start();
    let mut db = Db::new(&t, "db", 4);
    db.protect();
    let two_crash = format!("case $HOSTNAME in db-1|db-2) exit 1;; esac; {HEALTHY}");
    // Without a probe, a container that is about to crash is Ready for a moment.
    let probe = json!({"tcpSocket": {"port": "http"}, "periodSeconds": 1, "timeoutSeconds": 20});
    db.container("readinessProbe", probe).runs(&two_crash).apply().stalls();
    for healthy in ["pod/db-0", "pod/db-3"] {
        t.condition(healthy, "Ready", "True");
    }
    let watcher = Watcher::start(&t);

    db.runs(HEALTHY).apply().completes();
    let mut created = watcher.created();
    created[..2].sort();
    assert_eq!(created, ["db-1", "db-2", "db-3", "db-0"]);
    assert_eq!(watcher.most_down(), 2);
}
