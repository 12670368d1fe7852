//! Brokers that leave, and brokers that come back.

use portwarden_e2e::Run;
use serde_json::json;

use super::{BROKERS, change, ready, reports, start};

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn brokers_leave_one_at_a_time_and_keep_their_claims() {
    let (t, brokers) = start(4, json!({}));
    let old = t.ready_pods(BROKERS, 4);
    let scale = |replicas: u32| change(&t, json!({"statefulset": {"replicas": replicas}}));
    brokers.cluster().topic_replicas = Some(3);
    scale(2);
    assert!(reports(&t, "Accepted", "TooFewBrokers").contains("kafka/events has 3 replicas"));

    brokers.cluster().is_stuck = true;
    brokers.cluster().topic_replicas = Some(2);
    assert!(reports(&t, "Ready", "Decommissioning").contains("7 replicas are left"));
    scale(4);
    assert_eq!(ready(&t, 4), old);
    let steps = || {
        brokers.take_history().into_iter().filter(|step| step != "configure").collect::<Vec<_>>()
    };
    assert_eq!(steps(), ["decommission redpanda-3", "recommission redpanda-3"]);

    brokers.cluster().is_stuck = false;
    scale(2);
    assert_eq!(ready(&t, 2), old[..2]);
    assert_eq!(
        steps(),
        [
            "decommission redpanda-3",
            "remove redpanda-3",
            "decommission redpanda-2",
            "remove redpanda-2"
        ]
    );
    assert_eq!(t.list("persistentvolumeclaims", "").len(), 4);

    scale(3);
    assert!(reports(&t, "Accepted", "ClaimRetired").contains("datadir-redpanda-2"));
    t.kubectl(["delete", "persistentvolumeclaim/datadir-redpanda-2"]).read();
    brokers.provide_volume(2);
    assert_eq!(ready(&t, 3)[..2], old[..2]);
    assert_eq!(brokers.cluster().pods(), ["redpanda-0", "redpanda-1", "redpanda-2"]);
    assert_eq!(brokers.violations(), [""; 0]);
}
