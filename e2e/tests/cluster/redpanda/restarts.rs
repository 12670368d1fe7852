//! Updates, as the brokers see them.

use anyhow::ensure;
use portwarden_e2e::redpanda::TAGS;
use portwarden_e2e::{eventually, items};
use serde_json::json;

use super::{BROKERS, RESOURCE, change, ready, reports, restarts_of, start};
use crate::fixtures::changes_by_the_operator;

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn an_upgrade_waits_for_the_admin_api_and_then_drains_one_broker_at_a_time() {
    let (t, brokers) = start(3, json!({"image": {"tag": TAGS[1]}}));
    let old = t.ready_pods(BROKERS, 3);
    change(&t, json!({"image": {"tag": "v26.3.1"}}));
    assert!(reports(&t, "Accepted", "UnsupportedVersion").contains("26.2"));

    brokers.cluster().is_silent = true;
    change(&t, json!({"image": {"tag": TAGS[0]}}));
    assert!(reports(&t, "Ready", "AdminApiUnavailable").contains("answered 503"));
    assert_eq!(t.pods(BROKERS), old);
    brokers.cluster().is_silent = false;

    t.replaced_pods(BROKERS, 3, &old);
    ready(&t, 3);
    assert_eq!(brokers.violations(), [""; 0]);
    assert_eq!(brokers.take_history(), restarts_of(&[0, 1, 2]));

    // Nothing is written while nothing changes.
    let before = changes_by_the_operator(&t);
    t.patch(RESOURCE, json!({"metadata": {"labels": {"touched": "yes"}}}));
    crate::fixtures::wait_for_the_operator(&t);
    assert_eq!(changes_by_the_operator(&t), before);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn an_update_that_is_abandoned_leaves_no_broker_drained() {
    let (t, brokers) = start(3, json!({}));
    let old = t.ready_pods(BROKERS, 3);
    brokers.cluster().is_stuck = true;
    change(&t, json!({"logging": {"logLevel": "debug"}}));
    assert!(reports(&t, "Ready", "Draining").contains("redpanda-0"));

    change(&t, json!({"logging": null}));
    eventually("the broker works again", || {
        ensure!(!brokers.cluster().has_maintenance());
        Ok(())
    });
    assert_eq!(ready(&t, 3), old);
    assert_eq!(brokers.take_history(), ["drain redpanda-0", "release redpanda-0"]);
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_property_restarts_brokers_only_if_the_cluster_asks_for_it() {
    let (t, brokers) = start(2, json!({}));
    let old = t.ready_pods(BROKERS, 2);
    let set = |properties| change(&t, json!({"config": {"cluster": properties}}));
    set(json!({"no_such_thing": 1}));
    assert!(
        reports(&t, "ConfigurationApplied", "PropertiesRejected")
            .contains("no_such_thing (Unknown property)")
    );

    set(json!({"no_such_thing": null, "auto_create_topics_enabled": true}));
    assert_eq!(ready(&t, 2), old);
    assert_eq!(brokers.cluster().properties["auto_create_topics_enabled"], true);
    assert_eq!(brokers.take_history(), ["configure"]);

    set(json!({"disable_metrics": true}));
    t.replaced_pods(BROKERS, 2, &old);
    ready(&t, 2);
    assert_eq!(brokers.violations(), [""; 0]);
    assert_eq!(brokers.take_history()[1..], restarts_of(&[0, 1]));
}

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn a_node_port_that_moves_stays_open_until_no_broker_advertises_it() {
    let off = json!({"external": {"default": {"enabled": false}}});
    let on = |port: u16| json!({"external": {"public": {"port": 9095, "advertisedPorts": [port]}}});
    let listeners = json!({"admin": off, "http": off, "schemaRegistry": off, "kafka": on(31292)});
    let (t, _brokers) = start(1, json!({"external": {"enabled": true}, "listeners": listeners}));
    let opens = |expected: &[u64]| {
        t.until("service/redpanda-external", &format!("opens {expected:?}"), |service| {
            let mut ports: Vec<_> = items(&service["spec"]["ports"])
                .iter()
                .filter_map(|port| port["nodePort"].as_u64())
                .collect();
            ports.sort_unstable();
            ports == expected
        });
    };
    let pause = |is_paused: &str| {
        t.patch(
            RESOURCE,
            json!({"metadata": {"annotations": {"portwarden.dev/paused": is_paused}}}),
        );
    };
    change(&t, json!({"clusterDomain": "clutser.local"}));
    assert!(reports(&t, "Accepted", "AddressChanged").contains("clusterDomain"));

    pause("true");
    change(&t, json!({"clusterDomain": null, "listeners": {"kafka": on(31293)}}));
    reports(&t, "Ready", "Paused");
    opens(&[31292, 31293]);
    pause("false");
    opens(&[31293]);
    ready(&t, 1);
}
