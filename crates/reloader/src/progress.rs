//! What to load next, given how the program answered so far. Pure.

#[cfg(test)]
mod tests;

use std::time::Duration;

use backon::ExponentialBuilder;
use serde::{Deserialize, Serialize};

use crate::{
    backoff,
    report::{Digest, Problem, Report, ReportKey},
};

const RETRY: ExponentialBuilder =
    backoff::doubling(Duration::from_millis(200), Duration::from_secs(30));
/// Checking whether the program is up costs it nothing.
const RETRY_START: ExponentialBuilder = RETRY.with_max_delay(Duration::from_secs(3));
/// A program that is only starting or busy is not reported; these tries take about six seconds.
const UNREPORTED_FAILURES: u32 = 5;
/// How long a program that is down keeps its files before it gets the others, at each turn. The kubelet restarts it
/// after 10 s, doubling to 5 minutes; these grow faster, so that each later turn sees a restart.
const TURN_SECONDS: [u64; 4] = [5, 40, 160, 400];

/// All that a reload makes the program read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inputs {
    /// What the reloader writes, and so can roll back: the config, and then each copied volume.
    pub parts: Vec<Digest>,
    /// The directories that the program reads in place.
    pub watched: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// See that the program has come up with the files that are there.
    AwaitStart,
    /// Write what is wanted, or a part of it, and reload.
    LoadWanted,
    /// Write the last good files and reload.
    LoadLastGood,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Accepted,
    /// The program rejected the config, or exited because of it.
    Refused(String),
    /// The config cannot become files; the program was not asked.
    Unusable(String),
    /// There is no verdict.
    Failed(String),
    /// The program does not run, perhaps because of the files.
    Down(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Phase {
    /// Written before the program started.
    Starting(Inputs),
    Loaded(Inputs),
    /// The files or the program may hold anything.
    Unsure,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Rejection {
    /// The program was not known to accept anything, or it was another pod's. It is asked again once it does.
    Suspected,
    Certain {
        reason: String,
        /// Where several parts changed, those yet to be tried alone: a bad rule must not hold back a certificate.
        untried: Vec<usize>,
        trying: Option<usize>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Progress {
    wanted: Inputs,
    /// What to fall back to: the parts last accepted, here or in another pod, or else the first.
    last_good: Vec<Digest>,
    /// Whether the program has accepted `last_good` since it started.
    is_running: bool,
    phase: Phase,
    /// Whether the program accepted the last reload.
    accepting: bool,
    /// Set while `wanted` is rejected.
    rejection: Option<Rejection>,
    failing: Option<String>,
    failures: u32,
    /// How long the program has been down with these files, and how often they were exchanged for that.
    down_for: Duration,
    turn: usize,
}

impl Progress {
    /// Knows nothing of the files or the program.
    pub fn new(wanted: Inputs, last_good: Vec<Digest>) -> Self {
        Self {
            wanted,
            last_good,
            is_running: false,
            phase: Phase::Unsure,
            accepting: false,
            rejection: None,
            failing: None,
            failures: 0,
            down_for: Duration::ZERO,
            turn: 0,
        }
    }

    pub fn last_good(&self) -> &[Digest] {
        &self.last_good
    }

    /// Marks `wanted` as suspect, so that the last good files are loaded first.
    pub fn suspect(&mut self) {
        self.rejection.get_or_insert(Rejection::Suspected);
    }

    /// The program is yet to start, and will find [`Progress::target`].
    pub fn start(&mut self, wanted: Inputs) {
        let mut rejection = self.rejection.take().filter(|_| self.wanted.parts == wanted.parts);
        if let Some(Rejection::Certain { untried, trying, .. }) = &mut rejection {
            untried.extend(trying.take());
        }
        // A slow start is no reason to hurry back to files that were rejected.
        let turn = usize::from(rejection.is_some());
        *self = Self { rejection, turn, ..Self::new(wanted, self.last_good.clone()) };
        self.phase = Phase::Starting(self.target());
    }

    /// A change of any input gives a rejected config another chance: it may have lacked a watched file.
    pub fn want(&mut self, wanted: Inputs) {
        if self.wanted == wanted {
            return;
        }
        if self.is_running || self.wanted.parts != wanted.parts {
            // For a program that stays down on the last good files this may be the fix, which must last until a restart.
            let is_stuck =
                self.changed_parts().is_empty() && self.down_for.as_secs() >= TURN_SECONDS[0];
            self.turn = if is_stuck { TURN_SECONDS.len() } else { 0 };
            (self.rejection, self.down_for) = (None, Duration::ZERO);
        }
        (self.wanted, self.failing, self.failures) = (wanted, None, 0);
    }

    pub fn next(&self) -> Option<Step> {
        let target = self.target();
        match &self.phase {
            Phase::Loaded(inputs) if *inputs == target => None,
            Phase::Starting(inputs) if *inputs == target => Some(Step::AwaitStart),
            _ if self.rejection.is_some() && !self.has_fallback() => Some(Step::LoadLastGood),
            _ => Some(Step::LoadWanted),
        }
    }

    /// What the files are to hold for the next step.
    pub fn target(&self) -> Inputs {
        let is_wanted = |index| match &self.rejection {
            None => true,
            Some(Rejection::Suspected) => false,
            Some(Rejection::Certain { trying, .. }) => *trying == Some(index),
        };
        let pairs = self.wanted.parts.iter().zip(&self.last_good).enumerate();
        let parts = pairs.map(|(index, (new, good))| if is_wanted(index) { *new } else { *good });
        Inputs { parts: parts.collect(), watched: self.wanted.watched }
    }

    /// The files are about to change.
    pub fn mark_dirty(&mut self) {
        self.phase = Phase::Unsure;
    }

    /// Takes the outcome of the step that [`Progress::next`] gave, and returns how long to wait before the next.
    pub fn record(&mut self, outcome: Outcome) -> Duration {
        let (has_fallback, is_start) = (self.has_fallback(), self.next() == Some(Step::AwaitStart));
        match outcome {
            // Some programs start on anything. Only a reload's verdict may displace what other pods accepted.
            Outcome::Accepted if is_start && has_fallback => self.mark_dirty(),
            Outcome::Accepted => self.accept(),
            Outcome::Unusable(reason) if has_fallback => {
                self.reject(reason);
                if self.next().is_none() {
                    self.try_next_part();
                }
            }
            Outcome::Refused(reason) if has_fallback => {
                if self.accepting {
                    self.reject(reason);
                } else {
                    self.rejection = Some(Rejection::Suspected);
                }
                (self.accepting, self.phase) = (false, Phase::Unsure);
            }
            Outcome::Refused(reason) | Outcome::Unusable(reason) => {
                // The fault lies elsewhere, so a new config is not to blame and will be tried again.
                let reason = match self.rejection.take() {
                    Some(_) => format!("the last good config is refused too: {reason}"),
                    None => reason,
                };
                self.accepting = false;
                return self.fail(reason, 0, RETRY);
            }
            Outcome::Failed(reason) => {
                let backoff = if is_start { RETRY_START } else { RETRY };
                return self.fail(reason, UNREPORTED_FAILURES, backoff);
            }
            Outcome::Down(reason) => return self.wait_for_program(reason),
        }
        Duration::ZERO
    }

    /// The report, without its sequence number. A rejection shows once the last good files are back.
    pub fn report(&self, key: &ReportKey, volumes: &[String]) -> Report {
        let problem = |index: usize, reason: &String| {
            Some(Problem::new(key.hash(*self.wanted.parts.get(index)?), reason))
        };
        let rejected = |index| match &self.rejection {
            Some(Rejection::Certain { reason, untried, trying })
                if self.changed_parts().contains(&index)
                    && untried.is_empty()
                    && trying.is_none()
                    && (self.next() != Some(Step::LoadLastGood) || self.failing.is_some()) =>
            {
                problem(index, reason)
            }
            _ => None,
        };
        let running = |index: usize| {
            self.last_good.get(index).filter(|_| self.is_running).map(|part| key.hash(*part))
        };
        let volumes = || volumes.iter().cloned().zip(1..);
        Report {
            running: running(0),
            rejected: rejected(0),
            failing: self.failing.as_ref().and_then(|reason| problem(0, reason)),
            volumes: volumes().filter_map(|(name, index)| Some((name, running(index)?))).collect(),
            rejected_volumes: volumes()
                .filter_map(|(name, index)| Some((name, rejected(index)?)))
                .collect(),
            ..Report::default()
        }
    }

    fn has_fallback(&self) -> bool {
        self.target().parts != self.last_good
    }

    fn changed_parts(&self) -> Vec<usize> {
        let indexes = 0..self.last_good.len();
        indexes
            .filter(|index| self.wanted.parts.get(*index) != self.last_good.get(*index))
            .collect()
    }

    fn accept(&mut self) {
        let loaded = self.target();
        (self.last_good, self.phase) = (loaded.parts.clone(), Phase::Loaded(loaded));
        (self.is_running, self.accepting, self.failing, self.failures) = (true, true, None, 0);
        self.down_for = Duration::ZERO;
        if matches!(self.rejection, Some(Rejection::Suspected)) || self.changed_parts().is_empty() {
            self.rejection = None;
        }
        self.try_next_part();
    }

    fn reject(&mut self, reason: String) {
        let untried = match self.rejection.take() {
            Some(Rejection::Certain { untried, .. }) => untried,
            _ => Some(self.changed_parts()).filter(|parts| parts.len() > 1).unwrap_or_default(),
        };
        self.rejection = Some(Rejection::Certain { reason, untried, trying: None });
    }

    /// The config comes last, as it may need a new file of a volume.
    fn try_next_part(&mut self) {
        if let Some(Rejection::Certain { untried, trying, .. }) = &mut self.rejection {
            *trying = untried.pop();
        }
    }

    /// The new files may be what it crashes on, or the fix for its crash, so they take turns with the last good ones.
    fn wait_for_program(&mut self, reason: String) -> Duration {
        self.accepting = false;
        let pause = self.fail(reason, UNREPORTED_FAILURES, RETRY_START);
        let seconds = TURN_SECONDS.get(self.turn).or(TURN_SECONDS.last());
        if self.changed_parts().is_empty() || Some(&self.down_for.as_secs()) < seconds {
            self.down_for = self.down_for.saturating_add(pause);
            return pause;
        }
        (self.down_for, self.turn) = (Duration::ZERO, self.turn.saturating_add(1));
        match &mut self.rejection {
            None => self.suspect(),
            Some(Rejection::Suspected) => self.rejection = None,
            Some(Rejection::Certain { untried, trying, .. }) => untried.extend(trying.take()),
        }
        Duration::ZERO
    }

    fn fail(&mut self, reason: String, unreported: u32, backoff: ExponentialBuilder) -> Duration {
        self.failures = self.failures.saturating_add(1);
        // A time or a port in the text must not make each try a new report.
        let without_digits = |reason: &str| reason.replace(|c: char| c.is_ascii_digit(), "");
        if self.failures > unreported
            && self.failing.as_deref().map(without_digits) != Some(without_digits(&reason))
        {
            self.failing = Some(reason);
        }
        backoff::after(backoff, self.failures)
    }
}
