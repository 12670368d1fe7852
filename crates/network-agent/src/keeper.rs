//! Looks after one node's network: answers assignments, and repairs drift.

mod repair;
mod trial;

use std::{collections::HashMap, net::SocketAddr, time::Duration};

use anyhow::Result;
use portwarden_network::{Assignment, Ending, Host, Outcome, Plan, Report, Step, plan};
use prometheus_client::metrics::counter::Counter;

use self::repair::Setback;
use crate::journal::{Journal, Record, Trial};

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
    fn establish(
        &mut self,
        assignment: Option<&str>,
        neighbours: &[SocketAddr],
    ) -> Result<(), String>;
    /// Returns once all that, or the API server if there was nothing, has stayed within reach for this long.
    fn hold(&mut self, time: Duration) -> Result<(), Lost>;
}

/// Why a change is not kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lost {
    /// For this cause.
    Failed(String),
    /// Its assignment is withdrawn, or the agent is asked to stop and could no longer undo it.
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

/// Looks after one node's network.
pub struct Keeper<M> {
    /// The node's network.
    pub machine: M,
    /// What it has done.
    pub counters: Counters,
    journal: Journal,
    record: Record,
    /// The repairs that have failed, by their steps in words.
    setbacks: HashMap<String, Setback>,
}

impl<M: Machine> Keeper<M> {
    /// Undoes the change that was on trial when the last agent died, if there was one.
    pub fn recover(machine: M, journal: Journal, boot: &str) -> Result<Self> {
        let record = journal.read()?;
        let mut keeper = Self {
            machine,
            counters: Counters::default(),
            journal,
            record,
            setbacks: HashMap::new(),
        };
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
                )?;
            }
            keeper.record.interrupted = assignment;
            keeper.journal.write(&keeper.record)?;
        }
        Ok(keeper)
    }

    /// Acts on a new assignment, and repairs drift.
    pub fn converge(
        &mut self,
        assignment: Option<&Assignment>,
        contact: &mut dyn Contact,
    ) -> Result<Report> {
        if let Some(assignment) = assignment {
            let outcome =
                self.record.outcome.as_ref().filter(|own| own.assignment == assignment.id);
            match outcome.map(|outcome| outcome.result) {
                None => self.answer(assignment, !assignment.changes.is_empty(), contact)?,
                // The cause may pass, but the turn has gone to another node.
                Some(Ending::Declined) => self.answer(assignment, false, contact)?,
                Some(_) => {}
            }
        }
        let (host, drift) = self.repair(contact)?;
        let Record { templates, done, outcome, .. } = self.record.clone();
        Ok(Report { host: host.summary(&done), templates, done, outcome, drift })
    }

    fn answer(
        &mut self,
        assignment: &Assignment,
        has_turn: bool,
        contact: &mut dyn Contact,
    ) -> Result<()> {
        let Assignment { id, templates, node_addresses, .. } = assignment;
        let host = self.machine.observe()?;
        match plan(&host, &self.record.done, templates, node_addresses)
            .and_then(|plan| plan.whole(templates, &self.record.templates))
        {
            Err(refusals) => self.end(id, Ending::Declined, list(&refusals)),
            Ok(plan) if !has_turn && !plan.steps.is_empty() => {
                self.end(id, Ending::NeedsTurn, list(&plan.steps))
            }
            Ok(plan) => self.carry_out(assignment, plan, contact),
        }
    }

    fn carry_out(
        &mut self,
        assignment: &Assignment,
        Plan { steps, done, .. }: Plan,
        contact: &mut dyn Contact,
    ) -> Result<()> {
        let (Assignment { id, templates, neighbours, .. }, has_steps) =
            (assignment.clone(), !steps.is_empty());
        // Without contact before the change, its lack would prove nothing afterwards.
        if has_steps && let Err(cause) = contact.establish(Some(&id), &neighbours) {
            tracing::warn!("the change has to wait: {cause}");
            return Ok(());
        }
        let outcome =
            Outcome { assignment: id.clone(), result: Ending::Kept, message: String::new() };
        let kept =
            Record { templates, done, neighbours, outcome: Some(outcome), ..self.record.clone() };
        let hold = Duration::from_secs(assignment.hold_seconds.into());
        match self.try_out(Trial { assignment: Some(id.clone()), steps }, contact, hold, kept) {
            Ok(()) => {
                self.counters.kept.inc_by(has_steps.into());
                self.setbacks.clear();
                Ok(())
            }
            Err(Lost::Failed(cause)) => self.end(&id, Ending::Undone, cause),
            Err(Lost::Stopped) => self.journal.write(&self.record),
        }
    }

    fn end(&mut self, assignment: &str, result: Ending, message: String) -> Result<()> {
        let outcome = Outcome { assignment: assignment.to_owned(), result, message };
        if self.record.outcome.as_ref() == Some(&outcome) {
            return Ok(());
        }
        tracing::warn!(?result, "{}", outcome.message);
        self.record.outcome = Some(outcome);
        self.journal.write(&self.record)
    }
}

fn list(items: &[impl ToString]) -> String {
    let mut words: Vec<_> = items.iter().take(LISTED).map(ToString::to_string).collect();
    words.extend((items.len() > LISTED).then(|| format!("{} more", items.len() - LISTED)));
    words.join("; ")
}
