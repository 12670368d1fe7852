//! What to load next, given how the program answered so far. Pure.

#[cfg(test)]
mod tests;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    backoff::Backoff,
    report::{Digest, Problem, Report, ReportKey},
};

const RETRY: Backoff =
    Backoff { first: Duration::from_millis(200), longest: Duration::from_secs(30) };
/// Looking whether the program is up costs it nothing.
const RETRY_START: Backoff = Backoff { longest: Duration::from_secs(3), ..RETRY };
/// A program that is only starting or busy is no news; these tries take about six seconds.
const UNREPORTED_FAILURES: u32 = 5;

/// All that a reload makes the program read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inputs {
    pub config: Digest,
    pub watched: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// See that the program has come up with the files that are there.
    AwaitStart,
    /// Write the wanted config and reload.
    LoadWanted,
    /// Write the last good config and reload.
    LoadLastGood,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Accepted,
    /// The program said no.
    Refused(String),
    /// The config cannot become files; the program was not asked.
    Unusable(String),
    /// There is no verdict.
    Failed(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Phase {
    /// Written before the program started.
    Starting(Inputs),
    Loaded(Inputs),
    /// The files or the program may hold anything.
    Unsure,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Rejection {
    reason: String,
    /// A program that is not known to accept anything may be refusing for reasons of its own.
    certain: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Progress {
    wanted: Inputs,
    /// What to fall back to: the config last accepted, or else the first.
    last_good: Digest,
    running: Option<Digest>,
    phase: Phase,
    /// Whether the program's last verdict was a yes.
    accepting: bool,
    /// Of `wanted`.
    rejection: Option<Rejection>,
    failing: Option<String>,
    failures: u32,
}

impl Progress {
    /// Knows nothing of the files or the program.
    pub fn new(wanted: Inputs, last_good: Digest) -> Self {
        Self {
            wanted,
            last_good,
            running: None,
            phase: Phase::Unsure,
            accepting: false,
            rejection: None,
            failing: None,
            failures: 0,
        }
    }

    pub fn last_good(&self) -> Digest {
        self.last_good
    }

    pub fn has_rejected(&self, config: Digest) -> bool {
        self.rejection.is_some() && self.wanted.config == config
    }

    /// `written` is there for a program that is yet to start.
    pub fn start_with(&mut self, written: Inputs) {
        *self = Self {
            phase: Phase::Starting(written),
            rejection: self.rejection.take(),
            ..Self::new(self.wanted, self.last_good)
        };
    }

    /// A change of either input gives a rejected config another chance: it may have lacked a watched file.
    pub fn want(&mut self, wanted: Inputs) {
        if self.wanted != wanted {
            (self.wanted, self.rejection, self.failing, self.failures) = (wanted, None, None, 0);
        }
    }

    pub fn next(&self) -> Option<Step> {
        match self.phase {
            Phase::Loaded(inputs) if inputs == self.target() => None,
            Phase::Starting(inputs) if inputs == self.target() => Some(Step::AwaitStart),
            _ if self.rejection.is_some() => Some(Step::LoadLastGood),
            _ => Some(Step::LoadWanted),
        }
    }

    /// The files are about to change.
    pub fn unsettle(&mut self) {
        self.phase = Phase::Unsure;
    }

    /// Takes the outcome of the step that [`Progress::next`] gave, and returns how long to wait before the next.
    pub fn record(&mut self, outcome: Outcome) -> Duration {
        let has_fallback = self.target().config != self.last_good;
        match outcome {
            Outcome::Accepted => self.accept(),
            Outcome::Unusable(reason) if has_fallback => {
                self.rejection = Some(Rejection { reason, certain: true });
            }
            Outcome::Refused(reason) if has_fallback => {
                self.rejection = Some(Rejection { reason, certain: self.accepting });
                (self.accepting, self.phase) = (false, Phase::Unsure);
            }
            Outcome::Refused(reason) | Outcome::Unusable(reason) => {
                // The fault lies elsewhere, so a new config is not to blame and will be tried again.
                let reason = match self.rejection.take() {
                    Some(_) => format!("the last good config is refused too: {reason}"),
                    None => reason,
                };
                self.accepting = false;
                return self.fail(reason, 0);
            }
            Outcome::Failed(reason) => return self.fail(reason, UNREPORTED_FAILURES),
        }
        Duration::ZERO
    }

    /// The report, without its sequence number. A rejection shows once the last good files are back.
    pub fn report(&self, key: &ReportKey) -> Report {
        let problem = |reason: &String| Problem::new(key.hash(self.wanted.config), reason);
        let is_back = self.next() != Some(Step::LoadLastGood) || self.failing.is_some();
        let rejection = self.rejection.as_ref().filter(|rejection| rejection.certain && is_back);
        Report {
            sequence: 0,
            running: self.running.map(|config| key.hash(config)),
            rejected: rejection.map(|rejection| problem(&rejection.reason)),
            failing: self.failing.as_ref().map(problem),
        }
    }

    fn target(&self) -> Inputs {
        if self.rejection.is_some() {
            Inputs { config: self.last_good, ..self.wanted }
        } else {
            self.wanted
        }
    }

    fn accept(&mut self) {
        let loaded = self.target();
        (self.last_good, self.running, self.phase) =
            (loaded.config, Some(loaded.config), Phase::Loaded(loaded));
        (self.accepting, self.failing, self.failures) = (true, None, 0);
        self.rejection.take_if(|rejection| !rejection.certain);
    }

    fn fail(&mut self, reason: String, unreported: u32) -> Duration {
        self.failures = self.failures.saturating_add(1);
        // A time or a port in the text must not make each try a new report.
        let gist = |reason: &str| reason.replace(|c: char| c.is_ascii_digit(), "");
        if self.failures > unreported && self.failing.as_deref().map(gist) != Some(gist(&reason)) {
            self.failing = Some(reason);
        }
        if self.next() == Some(Step::AwaitStart) { RETRY_START } else { RETRY }.after(self.failures)
    }
}
