//! A namespace in which one sequence of steps is applied, once for each plan.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use kube::api::{DeleteParams, Patch, PatchParams};
use portwarden_e2e::api::{RUNTIME, api, to_json};
use portwarden_e2e::{Recording, Run as _, Test, cluster, find, text, try_eventually};
use serde_json::Value;

use crate::faults::Faults;
use crate::operator::Operator;
use crate::oracle;
use crate::plan::Plan;
use crate::proxy::{Proxy, TAKEDOWNS, WRITES};
use crate::scenarios::{self, Reservation, Scenario};
use crate::snapshot::{self, Objects, ROLLOUT_STATUS, name_of};
use crate::steps::{Pace, Step};

/// How long the operator must be idle before its work is checked.
const SHORT_IDLE: Duration = Duration::from_millis(300);
/// The same for the final check. The operator never delays a write this long unless something fails.
const LONG_IDLE: Duration = Duration::from_millis(1500);
/// Far more than any run needs, so an operator that gets here is looping.
const MAX_WRITES: usize = 500;

pub struct Testbed {
    pub t: Test,
    scenario: &'static Scenario,
    steps: Vec<Step>,
    reserved: Reservation,
    /// The foreign objects, as first stored.
    foreign: Objects,
    /// The result of a clean start from the last step.
    expected: Objects,
}

/// One pass through the steps, under one plan.
pub struct Session<'a> {
    testbed: &'a Testbed,
    pub proxy: Arc<Proxy>,
    pub operator: Option<Operator>,
    claims: Recording,
    /// The user's objects, as sent and as stored.
    sent: Objects,
    stored: Objects,
}

impl Testbed {
    pub fn new(scenario: &'static Scenario, steps: Vec<Step>, lane: u16) -> Self {
        let t = Test::start();
        let reserved = Reservation::new(&t, lane);
        let mut leftovers =
            t.kubectl(["delete", "storageclasses,persistentvolumes", "--wait=false"]);
        leftovers.arg(format!("--selector=test-cluster/of={}", t.name()));
        if !scenario.claims.is_empty() {
            t.defer(move || _ = leftovers.read());
            apply(t.name(), &scenarios::storage_class(&reserved)).unwrap();
        }
        let made = |object: &Value| (name_of(object), apply(t.name(), object).unwrap());
        let foreign = scenarios::foreign(&reserved).iter().map(made).collect();
        Self { t, scenario, steps, reserved, foreign, expected: Objects::new() }
    }

    pub fn log(&self) -> PathBuf {
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}.log", self.t.name()))
    }

    /// Gives a new operator the last step alone, with no fault, and records the result.
    pub fn start_cleanly(&mut self) -> Result<()> {
        let mut session = self.open(Plan::Nothing)?;
        session.apply_step(self.steps.last().unwrap())?;
        session.start_operator();
        let expected = session.after(LONG_IDLE, "a clean start is ready", || {
            session.has_settled(true)?;
            let objects = self.objects()?;
            ensure!(session.proxy.is_idle_for(LONG_IDLE), "the operator is busy again");
            Ok(snapshot::comparable(&objects))
        })?;
        drop(session);
        self.expected = expected;
        Ok(())
    }

    /// Empties the namespace and begins a session, without starting the operator.
    pub fn open(&self, plan: Plan) -> Result<Session<'_>> {
        self.clear()?;
        for claim in self.scenario.claims {
            self.t.create(&scenarios::volume(&self.reserved, claim)).map_err(anyhow::Error::msg)?;
        }
        let replicas = self.steps.iter().map(|step| (self.scenario.replicas)(&step.knobs)).min();
        let faults = Faults::new(plan, self.scenario.allows_old_lists);
        Ok(Session {
            testbed: self,
            proxy: Proxy::new(self.t.name(), faults, replicas.unwrap(), File::create(self.log())?),
            operator: None,
            claims: self.t.record("persistentvolumeclaims", ""),
            sent: Objects::new(),
            stored: Objects::new(),
        })
    }

    /// The user's Secret stays, as the pod templates are salted with its UID.
    pub fn clear(&self) -> Result<()> {
        try_eventually("the namespace is empty", || {
            let mut left = self.objects()?;
            left.extend(snapshot::take(self.t.name(), ["controllerrevision"])?);
            left.retain(|name, _| !name.contains("/foreign") && name != "secret/input");
            for name in left.keys() {
                delete(self.t.name(), name)?;
            }
            ensure!(left.is_empty(), "{:?}", left.keys());
            Ok(())
        })
    }

    fn objects(&self) -> Result<Objects> {
        snapshot::take(self.t.name(), self.scenario.kinds())
    }
}

impl Session<'_> {
    fn start_operator(&mut self) {
        self.operator = Some(Operator::start(&self.proxy, self.testbed.scenario.parts));
    }

    pub fn apply_steps(&mut self, plan: Plan) -> Result<()> {
        self.start_operator();
        for (index, step) in self.testbed.steps.iter().enumerate() {
            self.proxy.faults.lock().unwrap().next_step();
            self.proxy.count("changes");
            if step.knobs.is_on("flaw") {
                self.proxy.count("changes that are invalid");
            }
            let writes = self.proxy.count_of(WRITES);
            self.apply_step(step)?;
            if index == 1 && plan.disrupts_the_cluster() {
                self.disrupt(plan)?;
            }
            let what = format!("step {index} is reconciled");
            match step.then {
                // Creation times are in whole seconds, and the first objects must be older than later ones.
                Pace::WhenSettled if index == 0 => {
                    self.after(LONG_IDLE, &what, || self.has_settled(false))?;
                }
                Pace::WhenSettled => self.after(SHORT_IDLE, &what, || self.has_settled(false))?,
                Pace::AfterWrites(more) => self.after(Duration::ZERO, &what, || {
                    if self.proxy.count_of(WRITES) < writes + more {
                        ensure!(self.proxy.is_idle_for(SHORT_IDLE), "the operator is busy");
                        self.has_settled(false)?;
                    }
                    Ok(())
                })?,
            }
        }
        Ok(())
    }

    /// Retries `observe` until it succeeds while the operator has been idle for `idle`.
    fn after<T>(&self, idle: Duration, what: &str, observe: impl Fn() -> Result<T>) -> Result<T> {
        let mut last = String::new();
        let mut look = || {
            if self.operator.as_ref().is_none_or(Operator::has_exited) {
                return Ok(None);
            }
            ensure!(idle.is_zero() || self.proxy.is_idle_for(idle), "the operator is busy");
            observe().map(Some).inspect_err(|error| {
                if std::mem::replace(&mut last, error.to_string()) != last {
                    self.proxy.note(&format!("waiting until {what}: {error}"));
                }
            })
        };
        loop {
            let writes = self.proxy.count_of(WRITES);
            match try_eventually(what, &mut look) {
                // On a busy machine, restarting after each write outlasts any fixed timeout, so wait while there is progress.
                Err(_) if (writes + 1..MAX_WRITES).contains(&self.proxy.count_of(WRITES)) => {}
                outcome => return outcome?.context("the operator exited unexpectedly"),
            }
        }
    }

    /// Applies the objects that have changed, and deletes those that the step drops.
    fn apply_step(&mut self, step: &Step) -> Result<()> {
        let (Testbed { t, scenario, reserved, .. }, _busy) = (self.testbed, self.proxy.busy());
        self.proxy.note(&format!("{step:?}"));
        let objects = (scenario.objects)(&step.knobs, reserved);
        for object in objects.iter().filter(|new| self.sent.get(&name_of(new)) != Some(new)) {
            self.stored.insert(name_of(object), apply(t.name(), object)?);
        }
        self.sent = objects.into_iter().map(|object| (name_of(&object), object)).collect();
        for (name, _) in self.stored.extract_if(.., |name, _| !self.sent.contains_key(name)) {
            delete(t.name(), &name)?;
        }
        Ok(())
    }

    /// Stops the API server or a node once the first pod of a rollout has been taken down.
    fn disrupt(&self, plan: Plan) -> Result<()> {
        try_eventually("a pod is taken down", || {
            ensure!(self.proxy.count_of(TAKEDOWNS) > 0, "none is");
            Ok(())
        })?;
        if plan == Plan::ApiServer {
            self.proxy.count("restarts of the API server");
            return cluster::script(["restart-api-server"]).try_read().map(drop);
        }
        self.proxy.count("stopped nodes");
        let pod = self.testbed.t.get("pod/db-0");
        let node = text(&pod["spec"]["nodeName"]);
        cluster::script(["stop-node", node]).try_read()?;
        let noticed = try_eventually("the node is NotReady", || {
            let status = &self.testbed.t.get(&format!("node/{node}"))["status"];
            ensure!(find(&status["conditions"], "type", "Ready")["status"] != "True", "not yet");
            Ok(())
        });
        cluster::script(["start-node", node]).try_read().and(noticed)
    }

    /// Whether each of the user's objects has reached a final status. With `must_be_ready`, a refusal or stall does not count.
    fn has_settled(&self, must_be_ready: bool) -> Result<()> {
        let kinds: BTreeSet<_> =
            self.sent.keys().filter_map(|name| name.split('/').next()).collect();
        let reporting = kinds
            .into_iter()
            .filter(|kind| ["workload", "statefulset"].contains(kind) || kind.starts_with("vm"));
        for (name, object) in snapshot::take(self.testbed.t.name(), reporting)? {
            let (metadata, status) = (&object["metadata"], &object["status"]);
            let report = text(&metadata["annotations"][ROLLOUT_STATUS]);
            let report: Value = serde_json::from_str(report).unwrap_or_default();
            let condition = |name| find(&status["conditions"], "type", name);
            let (generation, is_ready, is_stuck) = if name.starts_with("statefulset/") {
                (
                    &report["generation"],
                    report["state"] == "Complete",
                    report["state"] != "Progressing",
                )
            } else if condition("Ready").is_null() {
                (&status["observedGeneration"], status["updateStatus"] != "expanding", false)
            } else {
                let is_refused = condition("Accepted")["status"] == "False";
                let reason = text(&condition("Ready")["reason"]);
                (
                    &status["observedGeneration"],
                    reason == "Available" || is_refused && name == "workload/rival",
                    is_refused || ["PodFailing", "Paused"].contains(&reason),
                )
            };
            let is_settled =
                *generation == metadata["generation"] && (is_ready || is_stuck && !must_be_ready);
            ensure!(is_settled || !self.sent.contains_key(&name), "{name}: {report} {status}");
        }
        Ok(())
    }

    /// Waits until the objects are those of a clean start and the operator leaves them so, and then judges the run.
    pub fn conclude(&self) -> Result<()> {
        let outcome = self.after(LONG_IDLE, "the objects are those of a clean start", || {
            let (differences, violations) = self.verdict()?;
            ensure!(differences.is_empty(), "\n{}", [differences, violations].concat().join("\n"));
            Ok(violations)
        })?;
        ensure!(outcome.is_empty(), "{}", outcome.join("\n"));
        Ok(())
    }

    /// What differs from a clean start, and the violations, which waiting cannot undo.
    pub fn verdict(&self) -> Result<(Vec<String>, Vec<String>)> {
        let (claims, objects) = (self.claims.states(), self.testbed.objects()?);
        let mut foreign = self.testbed.foreign.clone();
        // The operator writes nothing of a user's object but its status, which a StatefulSet has in an annotation.
        foreign
            .extend(self.stored.clone().into_iter().filter(|(name, _)| name != "statefulset/db"));
        let violations = [
            oracle::lost_claims(&claims, &objects),
            oracle::foreign_changes(&foreign, &objects),
            self.proxy.violations.lock().unwrap().clone(),
        ];
        let comparable = snapshot::comparable(&objects);
        Ok((oracle::differences(&self.testbed.expected, &comparable), violations.concat()))
    }
}

/// Returns the object as it is stored.
pub fn apply(namespace: &str, object: &Value) -> Result<Value> {
    let api = api(namespace, &text(&object["kind"]).to_lowercase())?;
    let (name, params) = (text(&object["metadata"]["name"]), PatchParams::apply("user").force());
    let stored = RUNTIME.block_on(api.patch(name, &params, &Patch::Apply(object)));
    stored.map(to_json).with_context(|| format!("cannot apply {object}"))
}

pub fn delete(namespace: &str, object: &str) -> Result<()> {
    let (kind, name) = object.split_once('/').unwrap();
    let api = api(namespace, kind)?;
    RUNTIME.block_on(api.delete_opt(name, &DeleteParams::background()))?;
    Ok(())
}
