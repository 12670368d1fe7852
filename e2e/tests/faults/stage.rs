//! A namespace in which one story is played, as often as there are plans for it.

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

use crate::casts::{self, Cast, Site};
use crate::faults::Faults;
use crate::operator::Operator;
use crate::oracle;
use crate::plan::Plan;
use crate::proxy::{Proxy, TAKEDOWNS, WRITES};
use crate::snapshot::{self, Objects, ROLLOUT_STATUS, name_of};
use crate::story::{Pace, Step};

/// How long the operator must have been silent before its work is looked at.
const LULL: Duration = Duration::from_millis(300);
/// The same where the look is final. It is longer than the operator puts off any write when nothing fails.
const SILENCE: Duration = Duration::from_millis(1500);
/// No story needs nearly so many, so an operator that gets there goes round in circles.
const MOST_WRITES: usize = 500;

pub struct Stage {
    pub t: Test,
    cast: &'static Cast,
    story: Vec<Step>,
    site: Site,
    /// As they were made.
    foreign: Objects,
    /// What a clean start from the last step comes to.
    expected: Objects,
}

/// One playing of the story.
pub struct Play<'a> {
    stage: &'a Stage,
    pub proxy: Arc<Proxy>,
    pub operator: Option<Operator>,
    claims: Recording,
    /// The user's objects, as sent and as stored.
    sent: Objects,
    stored: Objects,
}

impl Stage {
    pub fn new(cast: &'static Cast, story: Vec<Step>, lane: u16) -> Self {
        let t = Test::start();
        let site = Site::new(&t, lane);
        let mut leftovers =
            t.kubectl(["delete", "storageclasses,persistentvolumes", "--wait=false"]);
        leftovers.arg(format!("--selector=test-cluster/of={}", t.name()));
        if !cast.claims.is_empty() {
            t.defer(move || _ = leftovers.read());
            apply(t.name(), &casts::storage_class(&site)).unwrap();
        }
        let made = |object: &Value| (name_of(object), apply(t.name(), object).unwrap());
        let foreign = casts::foreign(&site).iter().map(made).collect();
        Self { t, cast, story, site, foreign, expected: Objects::new() }
    }

    pub fn log(&self) -> PathBuf {
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}.log", self.t.name()))
    }

    /// Gives a new operator the last step alone, with no fault, and notes what comes of it.
    pub fn start_cleanly(&mut self) -> Result<()> {
        let mut play = self.open(Plan::Nothing)?;
        play.take(self.story.last().unwrap())?;
        play.start_operator();
        let expected = play.after(SILENCE, "a clean start is ready", || {
            play.has_settled(true)?;
            let objects = self.objects()?;
            ensure!(play.proxy.is_idle_for(SILENCE), "the operator is at work again");
            Ok(snapshot::comparable(&objects))
        })?;
        drop(play);
        self.expected = expected;
        Ok(())
    }

    /// Clears away the last play, and begins one in which no operator runs yet.
    pub fn open(&self, plan: Plan) -> Result<Play<'_>> {
        self.clear()?;
        for claim in self.cast.claims {
            self.t.create(&casts::volume(&self.site, claim)).map_err(anyhow::Error::msg)?;
        }
        let replicas = self.story.iter().map(|step| (self.cast.replicas)(&step.knobs)).min();
        let faults = Faults::new(plan, self.cast.bears_old_lists);
        Ok(Play {
            stage: self,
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
        snapshot::take(self.t.name(), self.cast.kinds())
    }
}

impl Play<'_> {
    fn start_operator(&mut self) {
        self.operator = Some(Operator::start(&self.proxy, self.stage.cast.parts));
    }

    pub fn tell_the_story(&mut self, plan: Plan) -> Result<()> {
        self.start_operator();
        for (index, step) in self.stage.story.iter().enumerate() {
            self.proxy.faults.lock().unwrap().next_step();
            self.proxy.count("changes");
            if step.knobs.is_on("flaw") {
                self.proxy.count("changes that are invalid");
            }
            let writes = self.proxy.count_of(WRITES);
            self.take(step)?;
            if index == 1 && plan.upsets_the_cluster() {
                self.upset(plan)?;
            }
            let what = format!("step {index} is taken up");
            match step.then {
                // Kubernetes tells ages in seconds, and what comes first is to be the older.
                Pace::AtRest if index == 0 => {
                    self.after(SILENCE, &what, || self.has_settled(false))?;
                }
                Pace::AtRest => self.after(LULL, &what, || self.has_settled(false))?,
                Pace::AfterWrites(more) => self.after(Duration::ZERO, &what, || {
                    if self.proxy.count_of(WRITES) < writes + more {
                        ensure!(self.proxy.is_idle_for(LULL), "the operator is at work");
                        self.has_settled(false)?;
                    }
                    Ok(())
                })?,
            }
        }
        Ok(())
    }

    /// Waits until an observation succeeds that is made after the operator has been silent for this long.
    fn after<T>(
        &self,
        silence: Duration,
        what: &str,
        observe: impl Fn() -> Result<T>,
    ) -> Result<T> {
        let mut last = String::new();
        let mut look = || {
            if self.operator.as_ref().is_none_or(Operator::has_ended_by_itself) {
                return Ok(None);
            }
            ensure!(
                silence.is_zero() || self.proxy.is_idle_for(silence),
                "the operator is at work"
            );
            observe().map(Some).inspect_err(|error| {
                if std::mem::replace(&mut last, error.to_string()) != last {
                    self.proxy.note(&format!("waiting until {what}: {error}"));
                }
            })
        };
        loop {
            let writes = self.proxy.count_of(WRITES);
            match try_eventually(what, &mut look) {
                // On a busy machine, a step with a new process for each write outlasts any fixed patience.
                Err(_) if (writes + 1..MOST_WRITES).contains(&self.proxy.count_of(WRITES)) => {}
                outcome => return outcome?.context("the operator has ended by itself"),
            }
        }
    }

    /// Applies the objects that have changed, and deletes those that are no more.
    fn take(&mut self, step: &Step) -> Result<()> {
        let (Stage { t, cast, site, .. }, _busy) = (self.stage, self.proxy.busy());
        self.proxy.note(&format!("{step:?}"));
        let objects = (cast.objects)(&step.knobs, site);
        for object in objects.iter().filter(|it| self.sent.get(&name_of(it)) != Some(it)) {
            self.stored.insert(name_of(object), apply(t.name(), object)?);
        }
        self.sent = objects.into_iter().map(|object| (name_of(&object), object)).collect();
        for (name, _) in self.stored.extract_if(.., |name, _| !self.sent.contains_key(name)) {
            delete(t.name(), &name)?;
        }
        Ok(())
    }

    /// Strikes once the first pod of a rollout has been taken down.
    fn upset(&self, plan: Plan) -> Result<()> {
        try_eventually("a pod is taken down", || {
            ensure!(self.proxy.count_of(TAKEDOWNS) > 0, "none is");
            Ok(())
        })?;
        if plan == Plan::ApiServer {
            self.proxy.count("restarts of the API server");
            return cluster::script(["restart-api-server"]).try_read().map(drop);
        }
        self.proxy.count("stopped nodes");
        let pod = self.stage.t.get("pod/db-0");
        let node = text(&pod["spec"]["nodeName"]);
        cluster::script(["stop-node", node]).try_read()?;
        let noticed = try_eventually("Kubernetes misses the node", || {
            let status = &self.stage.t.get(&format!("node/{node}"))["status"];
            ensure!(find(&status["conditions"], "type", "Ready")["status"] != "True", "not yet");
            Ok(())
        });
        cluster::script(["start-node", node]).try_read().and(noticed)
    }

    /// Whether each of the user's objects says that no more will come of its spec; or, `happily`, that it runs.
    fn has_settled(&self, happily: bool) -> Result<()> {
        let kinds: BTreeSet<_> = self.sent.keys().filter_map(|it| it.split('/').next()).collect();
        let reporting = kinds
            .into_iter()
            .filter(|kind| ["workload", "statefulset"].contains(kind) || kind.starts_with("vm"));
        for (name, object) in snapshot::take(self.stage.t.name(), reporting)? {
            let (metadata, status) = (&object["metadata"], &object["status"]);
            let report = text(&metadata["annotations"][ROLLOUT_STATUS]);
            let report: Value = serde_json::from_str(report).unwrap_or_default();
            let condition = |name| find(&status["conditions"], "type", name);
            let (generation, is_happy, is_stuck) = if name.starts_with("statefulset/") {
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
                *generation == metadata["generation"] && (is_happy || is_stuck && !happily);
            ensure!(is_settled || !self.sent.contains_key(&name), "{name}: {report} {status}");
        }
        Ok(())
    }

    /// Waits until the objects are those of a clean start and the operator leaves them so, and then judges the run.
    pub fn conclude(&self) -> Result<()> {
        let outcome = self.after(SILENCE, "the objects are those of a clean start", || {
            let (differences, harm) = self.verdict()?;
            ensure!(differences.is_empty(), "\n{}", [differences, harm].concat().join("\n"));
            Ok(harm)
        })?;
        ensure!(outcome.is_empty(), "{}", outcome.join("\n"));
        Ok(())
    }

    /// What differs from a clean start, and the harm that no waiting mends.
    pub fn verdict(&self) -> Result<(Vec<String>, Vec<String>)> {
        let (claims, objects) = (self.claims.states(), self.stage.objects()?);
        let mut foreign = self.stage.foreign.clone();
        // The operator writes nothing of a user's object but its status, which a StatefulSet has in an annotation.
        foreign
            .extend(self.stored.clone().into_iter().filter(|(name, _)| name != "statefulset/db"));
        let harm = [
            oracle::lost_claims(&claims, &objects),
            oracle::foreign_changes(&foreign, &objects),
            self.proxy.violations.lock().unwrap().clone(),
        ];
        let comparable = snapshot::comparable(&objects);
        Ok((oracle::differences(&self.stage.expected, &comparable), harm.concat()))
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
