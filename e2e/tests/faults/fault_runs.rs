//! The tests. `FAULT_RUNS` names the runs, or a set of them: `quick`, `scripted`, or seeds such as `1..11`.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use axum::http::Request;
use portwarden_e2e::{Run as _, api::RUNTIME, eventually};
use serde_json::json;

use crate::brokers;
use crate::call::Call;
use crate::plan::{self, Plan, Run};
use crate::proxy::{Counts, KILLS};
use crate::scenarios;
use crate::steps;
use crate::testbed::{self, Testbed};

/// A run mostly waits, for a pod or for the operator's next try.
const AT_ONCE: u16 = 4;

#[derive(Default)]
struct Tally {
    counts: Counts,
    failed: Vec<String>,
}

impl Tally {
    fn add(&mut self, counts: &Counts) {
        for (what, count) in counts {
            *self.counts.entry(what.clone()).or_default() += count;
        }
    }
}

#[test]
#[ignore = "needs the test cluster: cargo xtask faults"]
fn every_run_ends_as_a_clean_start_does() {
    let names = std::env::var("FAULT_RUNS").expect("FAULT_RUNS, which `cargo xtask faults` sets");
    let has_brokers =
        names.split_whitespace().any(|name| [brokers::NAME, "quick", "scripted"].contains(&name));
    let runs = names.split_whitespace().filter(|name| *name != brokers::NAME);
    let runs = runs.map(runs_named).collect::<Result<Vec<_>>>();
    let (alone, together): (Vec<_>, Vec<_>) =
        runs.unwrap().concat().into_iter().partition(|run| run.plan.disrupts_the_cluster());
    let (_crds, tally) = (PrometheusCrds::install(), Mutex::new(Tally::default()));
    thread::scope(|scope| {
        if has_brokers {
            let builder = thread::Builder::new().name("brokers".into());
            let run = |_: &mut _| brokers::run().map(|counts| tally.lock().unwrap().add(&counts));
            let tally = &tally;
            builder.spawn_scoped(scope, move || perform(brokers::NAME, tally, run)).unwrap();
        }
        perform_all(together, AT_ONCE, &tally);
    });
    perform_all(alone, 1, &tally);

    let Tally { counts, failed } = tally.into_inner().unwrap();
    for (what, count) in &counts {
        println!("{count:>7} {what}");
    }
    assert!(failed.is_empty(), "to repeat what failed: cargo xtask faults {}", failed.join(" "));
    assert!(counts.contains_key("runs"), "{names:?} names no run");
}

#[test]
#[ignore = "needs the test cluster: cargo xtask faults"]
fn the_oracle_detects_each_kind_of_violation() {
    let _crds = PrometheusCrds::install();
    let scenario = &scenarios::DATABASE;
    let mut testbed =
        Testbed::new(scenario, steps::script(scenario).into_iter().take(1).collect(), 0);
    testbed.start_cleanly().unwrap();
    let mut session = testbed.open(Plan::Nothing).unwrap();
    session.apply_steps(Plan::Nothing).unwrap();
    session.conclude().unwrap();

    // The test now acts as a faulty operator. With the controllers frozen, no pod comes back in between.
    session.operator = None;
    let t = &testbed.t;
    t.pause_controllers();
    for pod in ["db-1", "db-0"] {
        let request = Request::delete(format!("/api/v1/namespaces/{}/pods/{pod}", t.name()));
        let call = Call { head: request.body(()).unwrap().into_parts().0, body: "".into() };
        RUNTIME.block_on(session.proxy.write(&call, pod));
    }
    t.delete("persistentvolumeclaim/data-db-1");
    t.delete("service/db-headless");
    t.patch("service/foreign", json!({"metadata": {"labels": {"touched": "yes"}}}));
    t.patch("statefulset/db", json!({"spec": {"minReadySeconds": 9}}));
    let stray =
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "stray"}});
    testbed::apply(t.name(), &stray).unwrap();

    let (differences, violations) = session.verdict().unwrap();
    for expected in [
        "service/db-headless is missing",
        "serviceaccount/stray is left over",
        "statefulset/db.spec.minReadySeconds is 9, not null",
    ] {
        assert!(differences.iter().any(|line| line == expected), "{expected}: {differences:#?}");
    }
    let expected = [
        "the claim data-db-1 is lost",
        "a foreign object has changed: service/foreign.metadata.labels.touched is \"yes\", not null",
        "the budget is exceeded: db-0 was taken down while db-1 was down",
    ];
    assert_eq!(violations, expected);
}

fn runs_named(name: &str) -> Result<Vec<Run>> {
    Ok(match (name, name.split_once("..")) {
        ("quick", _) => plan::quick(),
        ("scripted", _) => plan::scripted(),
        (_, Some((first, end))) => plan::seeded(first.parse()?..end.parse()?),
        _ => vec![name.parse()?],
    })
}

fn perform_all(runs: Vec<Run>, at_once: u16, tally: &Mutex<Tally>) {
    let queue = Mutex::new(runs.into_iter());
    let next = || queue.lock().unwrap().next();
    thread::scope(|scope| {
        for lane in 0..at_once {
            let work = move || {
                for run in std::iter::from_fn(next) {
                    perform(run, tally, |run| on_a_new_testbed(run, lane, tally));
                }
            };
            // Namespaces are named after the thread.
            thread::Builder::new().name("faults".into()).spawn_scoped(scope, work).unwrap();
        }
    });
}

fn perform<R: Display>(mut run: R, tally: &Mutex<Tally>, work: impl FnOnce(&mut R) -> Result<()>) {
    let outcome = catch_unwind(AssertUnwindSafe(|| work(&mut run)));
    if let Err(error) = outcome.unwrap_or_else(|_| Err(anyhow!("it panicked"))) {
        println!("FAILED {run}: {error:#}\nto repeat it: cargo xtask faults {run}");
        tally.lock().unwrap().failed.push(run.to_string());
    }
}

/// For `KillInTurn`, `run` is left at the `KillAt` that failed.
fn on_a_new_testbed(run: &mut Run, lane: u16, tally: &Mutex<Tally>) -> Result<()> {
    let steps = match run.plan {
        Plan::Seed(seed) => steps::random(run.scenario, seed),
        _ => steps::script(run.scenario),
    };
    let mut testbed = Testbed::new(run.scenario, steps, lane);
    let log = testbed.log();
    let mut all = || {
        testbed.start_cleanly()?;
        if run.plan != Plan::KillInTurn {
            return attempt(&testbed, *run, tally).map(drop);
        }
        for write in 1.. {
            run.plan = Plan::KillAt(write);
            if !attempt(&testbed, *run, tally)?.contains_key(KILLS) {
                break;
            }
        }
        Ok(())
    };
    let outcome = all().with_context(|| format!("see {}", log.display()));
    // The cluster-scoped objects would outlive the namespace.
    outcome.and(testbed.clear())?;
    Ok(std::fs::remove_file(log)?)
}

fn attempt(testbed: &Testbed, run: Run, tally: &Mutex<Tally>) -> Result<Counts> {
    let (start, mut session) = (Instant::now(), testbed.open(run.plan)?);
    session.proxy.count("runs");
    let outcome = session.apply_steps(run.plan).and_then(|()| session.conclude());
    let counts = session.proxy.counts.lock().unwrap().clone();
    tally.lock().unwrap().add(&counts);
    outcome?;
    println!("ok {run} in {:.0?}", start.elapsed());
    Ok(counts)
}

/// Stand-ins for the Prometheus operator's CRDs, until dropped: the same names, and any content.
struct PrometheusCrds(String);

impl PrometheusCrds {
    fn install() -> Self {
        let definition = |kind: &str| {
            let plural = format!("{}s", kind.to_lowercase());
            let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
            let crd = json!({
                "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
                "metadata": {"name": format!("{plural}.monitoring.coreos.com")},
                "spec": {
                    "group": "monitoring.coreos.com", "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                    "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
                },
            });
            format!("---\n{crd}\n")
        };
        let kinds = ["PodMonitor", "PrometheusRule", "ServiceMonitor"];
        let crds = Self(kinds.map(definition).concat());
        crds.kubectl("apply");
        for kind in kinds.map(str::to_lowercase) {
            eventually("the CRD is served", || crate::snapshot::take("default", [kind.as_str()]));
        }
        crds
    }

    fn kubectl(&self, verb: &str) {
        Command::new("kubectl").args([verb, "--filename=-"]).input(&self.0).read();
    }
}

impl Drop for PrometheusCrds {
    fn drop(&mut self) {
        self.kubectl("delete");
    }
}
