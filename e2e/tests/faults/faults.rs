//! Decides what goes wrong with each request and each watch event.
//!
//! A seeded choice depends on the step, on what is asked for and on how often that has been asked. It does not depend on
//! the order in which concurrent requests arrive.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use fastrand::Rng;

use crate::call::Call;
use crate::plan::Plan;

/// The operator backs off exponentially, so without a limit on errors a step would take minutes.
const MAX_ERRORS_PER_STEP: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The request gets this status, and never reaches the API server.
    Refuse(u16),
    /// The write is made, and answered with 500.
    LoseAnswer,
    /// The write is made, and the operator dies before the answer.
    Kill,
    /// The answer or the event is stale by the time it arrives.
    Delay(Duration),
    /// A cache is filled with an earlier answer, and its watch replays what has happened since.
    OldList,
    /// The event and those behind it are lost, and the watch ends with 410.
    Expire,
    /// The event and those behind it are lost with the connection.
    Cut,
}

pub struct Faults {
    plan: Plan,
    with_old_lists: bool,
    step: usize,
    /// In this step, by key.
    asked: HashMap<String, usize>,
    errors: usize,
    writes: usize,
}

impl Faults {
    pub fn new(plan: Plan, with_old_lists: bool) -> Self {
        Self { plan, with_old_lists, step: 0, asked: HashMap::new(), errors: 0, writes: 0 }
    }

    pub fn next_step(&mut self) {
        (self.step, self.errors) = (self.step + 1, 0);
        self.asked.clear();
    }

    pub fn for_request(&mut self, call: &Call, key: &str) -> Option<Fault> {
        let turn = self.next_occurrence(key);
        self.writes += usize::from(call.is_write());
        match self.plan {
            Plan::KillEach => call.is_write().then_some(Fault::Kill),
            Plan::KillAt(write) => (call.is_write() && self.writes == write).then_some(Fault::Kill),
            Plan::Conflicts => {
                (call.is_conditional() && turn % 2 == 1).then_some(Fault::Refuse(409))
            }
            Plan::SlowHolder if call.head.method == "DELETE" => Some(Fault::Kill),
            Plan::SlowHolder if call.path().ends_with("/workloads/db") => {
                Some(Fault::Delay(Duration::from_secs(1)))
            }
            Plan::Seed(seed) => {
                let fault = self.at_random(call, &mut self.rng(seed, key, turn))?;
                self.within_the_limit(fault)
            }
            _ => None,
        }
    }

    pub fn for_event(&mut self, watch: &str) -> Option<Fault> {
        let key = format!("an event of {watch}");
        let turn = self.next_occurrence(&key);
        match self.plan {
            // The watches across all namespaces are those that know who holds which port.
            Plan::Lag if !watch.contains("NAMESPACE") && turn <= 4 => {
                Some(Fault::Delay(Duration::from_millis(700)))
            }
            Plan::Seed(seed) => {
                let mut rng = self.rng(seed, &key, turn);
                match rng.u8(..100) {
                    0..15 => Some(Fault::Delay(Duration::from_millis(rng.u64(100..1500)))),
                    15..22 => Some(Fault::Expire),
                    22..26 => Some(Fault::Cut),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn at_random(&self, call: &Call, rng: &mut Rng) -> Option<Fault> {
        let (roll, late) = (rng.u8(..100), Fault::Delay(Duration::from_millis(rng.u64(50..600))));
        let mut refuse = |codes: &[u16]| Some(Fault::Refuse(codes[rng.usize(..codes.len())]));
        if call.is_write() {
            match roll {
                0..15 => refuse(&[409, 429, 500]),
                15..21 => Some(Fault::LoseAnswer),
                21..26 => Some(Fault::Kill),
                26..31 => Some(late),
                _ => None,
            }
        } else if call.is_watch() || call.fills_a_cache() {
            match roll {
                0..2 => refuse(&[410, 429, 500]),
                2..30 if call.fills_a_cache() && self.with_old_lists => Some(Fault::OldList),
                _ => None,
            }
        } else {
            match roll {
                0..2 => refuse(&[429, 500]),
                2..7 if !call.is_read() => refuse(&[409, 429, 500]),
                7..11 => Some(late),
                _ => None,
            }
        }
    }

    fn within_the_limit(&mut self, fault: Fault) -> Option<Fault> {
        let is_error = matches!(fault, Fault::Refuse(_) | Fault::LoseAnswer);
        self.errors += usize::from(is_error);
        (!is_error || self.errors <= MAX_ERRORS_PER_STEP).then_some(fault)
    }

    fn next_occurrence(&mut self, key: &str) -> usize {
        *self.asked.entry(key.to_owned()).and_modify(|turn| *turn += 1).or_insert(1)
    }

    fn rng(&self, seed: u64, key: &str, turn: usize) -> Rng {
        let mut hasher = DefaultHasher::new();
        (seed, self.step, key, turn).hash(&mut hasher);
        Rng::with_seed(hasher.finish())
    }
}

#[test]
fn a_seed_gives_each_watch_the_same_faults_however_their_events_interleave() {
    let of_pods = |seed, others: usize| {
        let mut faults = Faults::new(Plan::Seed(seed), true);
        let next = |_| {
            (0..others).for_each(|_| _ = faults.for_event("services"));
            faults.for_event("pods")
        };
        (0..100).map(next).collect::<Vec<_>>()
    };
    assert_eq!(of_pods(1, 0), of_pods(1, 3));
    assert_ne!(of_pods(1, 0), of_pods(2, 0));
}
