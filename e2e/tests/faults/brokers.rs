//! An update and a scale-down of Redpanda's brokers, by an operator that is killed after each thing that it changes.

use std::{
    fs::File,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use portwarden_e2e::redpanda::{Brokers, TAGS, quick_values, resource};
use portwarden_e2e::{Test, eventually_within, find};
use serde_json::{Value, json};

use crate::{
    faults::Faults,
    operator::Operator,
    plan::Plan,
    proxy::{Counts, KILLS, Proxy},
};

/// The name of the run.
pub const NAME: &str = "brokers/kill-each";
const RESOURCE: &str = "redpanda/redpanda";

pub fn run() -> Result<Counts> {
    let (t, start) = (Test::start(), Instant::now());
    let brokers = Brokers::start(&t, 4);
    let log = File::create(Path::new(env!("CARGO_TARGET_TMPDIR")).join("brokers.log"))?;
    let proxy = Proxy::new(t.name(), Faults::new(Plan::Nothing, false), 2, log);
    let _operator = Operator::start(&proxy, "rollouts,redpanda");
    let mut values = quick_values(4);
    values["image"]["tag"] = json!(TAGS[1]);
    t.create(&resource(&values)).unwrap();
    ready(&t);
    brokers.take_history();

    *proxy.faults.lock().unwrap() = Faults::new(Plan::KillEach, false);
    let killer = Arc::clone(&proxy);
    brokers.cluster().after_a_change = Some(Box::new(move || {
        killer.count(KILLS);
        killer.count("kills before the admin API's answer");
        killer.kill.notify_waiters();
    }));
    let changes = [json!({"image": {"tag": TAGS[0]}}), json!({"statefulset": {"replicas": 2}})];
    for change in changes {
        t.patch(RESOURCE, json!({"spec": {"clusterSpec": change}}));
        ready(&t);
    }

    let violations = [brokers.violations(), proxy.violations.lock().unwrap().clone()].concat();
    ensure!(violations.is_empty(), "{violations:#?}");
    let steps = |names: &[&str], ordinal| {
        names.iter().map(|name| format!("{name} redpanda-{ordinal}")).collect::<Vec<_>>()
    };
    let restarts = [0, 1, 2, 3].map(|ordinal| steps(&["drain", "stop", "release"], ordinal));
    let removals = [3, 2].map(|ordinal| steps(&["decommission", "remove"], ordinal));
    let mut history = brokers.take_history();
    history.retain(|step| step != "configure");
    ensure!(history == [restarts.concat(), removals.concat()].concat(), "{history:#?}");
    let claims = t.list("persistentvolumeclaims", "");
    let is_retired = |claim: &Value| {
        claim["metadata"]["annotations"]["portwarden.dev/decommissioned-broker"].is_string()
    };
    ensure!(claims.iter().map(is_retired).eq([false, false, true, true]), "{claims:#?}");
    proxy.count("runs");
    println!("ok {NAME} in {:.0?}", start.elapsed());
    Ok(proxy.counts.lock().unwrap().clone())
}

fn ready(t: &Test) {
    eventually_within(Duration::from_mins(8), "the brokers are Ready", || {
        let seen = t.get(RESOURCE);
        let is_current = seen["status"]["observedGeneration"] == seen["metadata"]["generation"];
        let ready = find(&seen["status"]["conditions"], "type", "Ready");
        ensure!(is_current && ready["status"] == "True", "{ready}");
        Ok(())
    });
}
