//! The sequence of changes that a user applies in a run.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::scenarios::Scenario;

const RANDOM_STEPS: usize = 6;

/// One version of a scenario's objects: a number for each knob, which is 0 until it is turned.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Knobs(BTreeMap<&'static str, usize>);

impl Knobs {
    pub fn at(&self, knob: &str) -> usize {
        self.0.get(knob).copied().unwrap_or_default()
    }

    pub fn is_on(&self, knob: &str) -> bool {
        self.at(knob) > 0
    }

    pub fn pick<T, const N: usize>(&self, knob: &str, choices: [T; N]) -> T {
        choices.into_iter().nth(self.at(knob)).unwrap()
    }
}

/// When the next change comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    WhenSettled,
    /// After this many writes, so usually in the middle of a reconcile.
    AfterWrites(usize),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Step {
    pub knobs: Knobs,
    pub then: Pace,
}

/// The scenario's scripted steps. The operator settles after each.
pub fn script(scenario: &Scenario) -> Vec<Step> {
    let mut knobs = Knobs::default();
    let step = |turns: &&[(&'static str, usize)]| {
        knobs.0.extend(turns.iter().copied());
        Step { knobs: knobs.clone(), then: Pace::WhenSettled }
    };
    scenario.script.iter().map(step).collect()
}

/// The first and last steps are valid: a refused resource keeps its previous spec, which a clean start never had.
pub fn random(scenario: &Scenario, seed: u64) -> Vec<Step> {
    let mut rng = Rng::with_seed(seed);
    let mut steps = script(scenario);
    steps.truncate(scenario.setup_steps);
    let mut knobs = steps.last().unwrap().knobs.clone();
    for left in (0..RANDOM_STEPS).rev() {
        for _ in 0..rng.usize(1..=scenario.knobs.len().div_ceil(2)) {
            let (knob, positions) = rng.choice(scenario.knobs).copied().unwrap();
            // A claim that shrinks is one of the flaws.
            let least = if knob == "size" { knobs.at(knob) } else { 0 };
            knobs.0.insert(knob, rng.usize(least..positions));
        }
        let is_flawed = left > 0 && scenario.flaws > 0 && rng.u8(..3) == 0;
        knobs.0.insert("flaw", if is_flawed { rng.usize(1..=scenario.flaws) } else { 0 });
        let then = if rng.bool() { Pace::WhenSettled } else { Pace::AfterWrites(rng.usize(..4)) };
        steps.push(Step { knobs: knobs.clone(), then });
    }
    steps
}

#[test]
fn seeds_are_deterministic_and_reach_every_position_of_every_knob() {
    for scenario in crate::scenarios::ALL {
        assert_eq!(random(scenario, 1), random(scenario, 1));
        let runs: Vec<_> =
            (0..100).map(|seed| random(scenario, seed)).chain([script(scenario)]).collect();
        assert!(runs.iter().all(|steps| !steps.last().unwrap().knobs.is_on("flaw")));
        for &(knob, positions) in scenario.knobs.iter().chain(&[("flaw", scenario.flaws + 1)]) {
            for position in 0..positions {
                assert!(runs.iter().flatten().any(|step| step.knobs.at(knob) == position));
            }
        }
    }
}
