//! Takes a plan's steps on trial, and keeps or undoes them.

use std::time::{Duration, Instant};

use anyhow::Result;
use portwarden_network::{Assignment, Ending, Host, Outcome, Plan, Refusal, Report, Step, plan};
use prometheus_client::metrics::counter::Counter;

use crate::journal::{Journal, Record, Trial};

/// A repair that failed may cut the node off again, so each wait is four times the last.
const FIRST_WAIT: Duration = Duration::from_mins(1);
const LONGEST_WAIT: Duration = Duration::from_hours(6);
const LISTED: usize = 4;

/// A node's network.
pub trait Machine {
    /// Reads all of it.
    fn observe(&mut self) -> Result<Host>;
    /// Takes a step, unless it has been taken, and makes sure that it has had its effect.
    fn take(&mut self, step: &Step) -> Result<()>;
}

/// The node's contact with its cluster.
pub trait Contact {
    /// Finds out what can be reached before a change. Fails if the API server cannot, or no longer has this assignment.
    fn establish(&mut self, assignment: Option<&str>) -> Result<(), String>;
    /// Returns once all that has stayed within reach for this long.
    fn hold(&mut self, time: Duration) -> Result<(), Lost>;
}

/// Why a change is not kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lost {
    /// For this cause.
    Failed(String),
    /// The agent is asked to stop, and could no longer undo it.
    Stopped,
}

/// What the agent has done since it started.
#[derive(Clone, Debug, Default)]
pub struct Counters {
    /// Assignments that took steps, and were kept.
    pub kept: Counter,
    /// Repairs that were kept.
    pub repaired: Counter,
    /// Trials of either kind that were undone.
    pub undone: Counter,
}

/// A repair that failed.
struct Setback {
    cause: String,
    at: Instant,
    wait: Duration,
}

/// Looks after one node's network.
pub struct Keeper<M> {
    /// The node's network.
    pub machine: M,
    /// What it has done.
    pub counters: Counters,
    journal: Journal,
    record: Record,
    setback: Option<Setback>,
}

impl<M: Machine> Keeper<M> {
    /// Undoes the change that was on trial when the last agent died, if there was one.
    pub fn recover(machine: M, journal: Journal, boot: &str) -> Result<Self> {
        let record = journal.read()?;
        let mut keeper =
            Self { machine, counters: Counters::default(), journal, record, setback: None };
        let mut begun = keeper.journal.begun().unwrap_or(usize::MAX);
        if keeper.record.boot != boot {
            // The kernel has forgotten all, and what we found there before may not be there again.
            keeper.record.done.retain(Step::is_in_the_switch);
            keeper
                .record
                .trial
                .iter_mut()
                .for_each(|trial| trial.steps.retain(Step::is_in_the_switch));
            (keeper.record.boot, begun) = (boot.to_owned(), usize::MAX);
        }
        if let Some(Trial { assignment, steps }) = keeper.record.trial.clone() {
            tracing::warn!("undoing the change that the last agent left on trial");
            let last = steps
                .iter()
                .take(begun)
                .next_back()
                .map(|step| format!("{step}: "))
                .unwrap_or_default();
            let remains = keeper.undo(begun);
            // Once may be chance. Twice, and the change may be the cause.
            if let Some(id) = assignment.clone().filter(|_| assignment == keeper.record.interrupted)
            {
                keeper.end(
                    &id,
                    Ending::Undone,
                    format!("{last}the agent died twice during this change{remains}"),
                );
            }
            keeper.record.interrupted = assignment;
            keeper.journal.write(&keeper.record)?;
        }
        Ok(keeper)
    }

    /// Acts on a new assignment, or else repairs drift.
    pub fn converge(
        &mut self,
        assignment: Option<&Assignment>,
        contact: &mut dyn Contact,
    ) -> Result<Report> {
        let answered = self.record.outcome.as_ref().map(|outcome| &outcome.assignment);
        if let Some(assignment) = assignment.filter(|new| Some(&new.id) != answered) {
            self.carry_out(assignment, contact)?;
        }
        let mut host = self.machine.observe()?;
        let drift = match plan(&host, &self.record.done, &self.record.templates, &[]) {
            Err(refusals) => Some(list(&refusals)),
            Ok(plan) => {
                let missing = Some(list(&plan.missing)).filter(|text| !text.is_empty());
                let has_steps = !plan.steps.is_empty();
                let failure = self.repair(plan, contact)?;
                if has_steps {
                    host = self.machine.observe()?;
                }
                failure.or(missing)
            }
        };
        let Record { templates, done, outcome, .. } = self.record.clone();
        Ok(Report { host: host.summary(&done), templates, done, outcome, drift })
    }

    fn carry_out(&mut self, assignment: &Assignment, contact: &mut dyn Contact) -> Result<()> {
        let Assignment { id, templates, node_addresses, .. } = assignment;
        let host = self.machine.observe()?;
        let plan = plan(&host, &self.record.done, templates, node_addresses).and_then(Plan::whole);
        let plan = plan.map_err(|refusals: Vec<Refusal>| list(&refusals)).and_then(|plan| {
            let is_out_of_turn = assignment.changes.is_empty() && !plan.steps.is_empty();
            if is_out_of_turn {
                Err(format!("it is not the node's turn to {}", list(&plan.steps)))
            } else {
                Ok(plan)
            }
        });
        let plan = match plan {
            Ok(plan) => plan,
            Err(cause) => {
                self.end(id, Ending::Declined, cause);
                return self.journal.write(&self.record);
            }
        };
        // Without contact before the change, its lack would prove nothing afterwards.
        if !plan.steps.is_empty()
            && let Err(cause) = contact.establish(Some(id))
        {
            tracing::warn!("the change has to wait: {cause}");
            return Ok(());
        }
        let outcome =
            Outcome { assignment: id.clone(), result: Ending::Kept, message: String::new() };
        let kept = Record {
            templates: templates.clone(),
            done: plan.done,
            outcome: Some(outcome),
            ..self.record.clone()
        };
        let hold = Duration::from_secs(assignment.hold_seconds.into());
        let has_steps = !plan.steps.is_empty();
        match self.try_out(
            Trial { assignment: Some(id.clone()), steps: plan.steps },
            Some((contact, hold)),
            kept,
        ) {
            Ok(()) => {
                self.counters.kept.inc_by(has_steps.into());
                self.setback = None;
                return Ok(());
            }
            Err(Lost::Failed(cause)) => self.end(id, Ending::Undone, cause),
            Err(Lost::Stopped) => {}
        }
        self.journal.write(&self.record)
    }

    /// Returns why the node is left as it is.
    fn repair(&mut self, plan: Plan, contact: &mut dyn Contact) -> Result<Option<String>> {
        let repaired = Record { done: plan.done, ..self.record.clone() };
        if plan.steps.is_empty() {
            if repaired != self.record {
                self.journal.write(&repaired)?;
            }
            self.record = repaired;
            return Ok(None);
        }
        if let Some(setback) = self.setback.as_ref().filter(|own| own.at.elapsed() < own.wait) {
            return Ok(Some(setback.cause.clone()));
        }
        // If the node is out of contact already, the repair may be what it lacks.
        let contact = contact.establish(None).is_ok().then_some((contact, Duration::ZERO));
        match self.try_out(Trial { assignment: None, steps: plan.steps }, contact, repaired) {
            Ok(()) => {
                self.counters.repaired.inc();
                self.setback = None;
                return Ok(None);
            }
            Err(Lost::Failed(cause)) => {
                let wait = self
                    .setback
                    .as_ref()
                    .map_or(FIRST_WAIT, |last| LONGEST_WAIT.min(last.wait * 4));
                self.setback = Some(Setback { cause, at: Instant::now(), wait });
            }
            Err(Lost::Stopped) => {}
        }
        self.journal.write(&self.record)?;
        Ok(self.setback.as_ref().map(|setback| setback.cause.clone()))
    }

    /// Either `kept` is the record afterwards, or all is undone and the caller has to write the record.
    fn try_out(
        &mut self,
        trial: Trial,
        contact: Option<(&mut dyn Contact, Duration)>,
        kept: Record,
    ) -> Result<(), Lost> {
        let (steps, mut begun) = (trial.steps.clone(), 0);
        let failed = |error: anyhow::Error| Lost::Failed(format!("{error:#}"));
        self.record.trial = Some(trial);
        let attempt = || {
            self.journal
                .set_begun(0)
                .and_then(|()| self.journal.write(&self.record))
                .map_err(failed)?;
            for step in &steps {
                self.journal.set_begun(begun + 1).map_err(failed)?;
                begun += 1;
                tracing::info!("{step}");
                self.machine
                    .take(step)
                    .map_err(|error| failed(error.context(format!("cannot {step}"))))?;
            }
            if let Some((contact, time)) = contact.filter(|_| begun > 0) {
                contact
                    .hold(time)
                    .map_err(|lost| lost.and(|cause| format!("after {}: {cause}", list(&steps))))?;
            }
            self.journal.write(&kept).map_err(failed)
        };
        if let Err(lost) = attempt() {
            tracing::warn!(?lost, "undoing the change");
            let remains = self.undo(begun);
            return Err(lost.and(|cause| cause + &remains));
        }
        self.record = kept;
        Ok(())
    }

    /// Takes back the first `begun` steps of the trial, as far as it can. Returns what remains, as a clause.
    fn undo(&mut self, begun: usize) -> String {
        let steps = self.record.trial.take().map(|trial| trial.steps).unwrap_or_default();
        let (mut remaining, mut errors) = (Vec::new(), Vec::new());
        for (index, step) in steps.into_iter().enumerate().take(begun).rev() {
            let undo = step.undo();
            tracing::info!("{undo}");
            if let Err(error) = self.machine.take(&undo) {
                errors.push(format!("cannot {undo}: {error:#}"));
                remaining.push(step);
            }
            // A full disk must not keep the node cut off.
            if remaining.is_empty()
                && let Err(error) = self.journal.set_begun(index)
            {
                tracing::warn!("{error:#}");
            }
        }
        self.counters.undone.inc();
        // No template asks for them, so each repair tries again.
        self.record.done.extend(remaining.into_iter().rev());
        if errors.is_empty() {
            String::new()
        } else {
            format!("; the undo is incomplete: {}", list(&errors))
        }
    }

    fn end(&mut self, assignment: &str, result: Ending, message: String) {
        tracing::warn!(?result, "{message}");
        self.record.outcome = Some(Outcome { assignment: assignment.to_owned(), result, message });
    }
}

impl Lost {
    fn and(self, reword: impl FnOnce(String) -> String) -> Self {
        match self {
            Self::Failed(cause) => Self::Failed(reword(cause)),
            Self::Stopped => Self::Stopped,
        }
    }
}

fn list(items: &[impl ToString]) -> String {
    let mut words: Vec<_> = items.iter().take(LISTED).map(ToString::to_string).collect();
    words.extend((items.len() > LISTED).then(|| format!("{} more", items.len() - LISTED)));
    words.join("; ")
}
