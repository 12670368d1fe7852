//! The specs that a user goes through.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::casts::Cast;

const RANDOM_STEPS: usize = 6;

/// One version of a cast's objects: a number for each knob, which is 0 until it is turned.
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
    AtRest,
    /// After so many writes, and so mostly in the middle of a reconcile.
    AfterWrites(usize),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Step {
    pub knobs: Knobs,
    pub then: Pace,
}

/// The cast's own story, which comes to rest after each change.
pub fn tour(cast: &Cast) -> Vec<Step> {
    let mut knobs = Knobs::default();
    let step = |turns: &&[(&'static str, usize)]| {
        knobs.0.extend(turns.iter().copied());
        Step { knobs: knobs.clone(), then: Pace::AtRest }
    };
    cast.tour.iter().map(step).collect()
}

/// It begins and ends without a flaw: a refused resource keeps what it ran before, which no clean start can know.
pub fn random(cast: &Cast, seed: u64) -> Vec<Step> {
    let mut dice = Rng::with_seed(seed);
    let mut steps = tour(cast);
    steps.truncate(cast.prelude);
    let mut knobs = steps.last().unwrap().knobs.clone();
    for left in (0..RANDOM_STEPS).rev() {
        for _ in 0..dice.usize(1..=cast.knobs.len().div_ceil(2)) {
            let (knob, positions) = dice.choice(cast.knobs).copied().unwrap();
            // A claim that shrinks is one of the flaws.
            let least = if knob == "size" { knobs.at(knob) } else { 0 };
            knobs.0.insert(knob, dice.usize(least..positions));
        }
        let is_flawed = left > 0 && cast.flaws > 0 && dice.u8(..3) == 0;
        knobs.0.insert("flaw", if is_flawed { dice.usize(1..=cast.flaws) } else { 0 });
        let then = if dice.bool() { Pace::AtRest } else { Pace::AfterWrites(dice.usize(..4)) };
        steps.push(Step { knobs: knobs.clone(), then });
    }
    steps
}

#[test]
fn a_seed_fixes_the_story_and_the_seeds_reach_every_position_of_every_knob() {
    for cast in crate::casts::ALL {
        assert_eq!(random(cast, 1), random(cast, 1));
        let stories: Vec<_> = (0..100).map(|seed| random(cast, seed)).chain([tour(cast)]).collect();
        assert!(stories.iter().all(|story| !story.last().unwrap().knobs.is_on("flaw")));
        for &(knob, positions) in cast.knobs.iter().chain(&[("flaw", cast.flaws + 1)]) {
            for position in 0..positions {
                assert!(stories.iter().flatten().any(|step| step.knobs.at(knob) == position));
            }
        }
    }
}
