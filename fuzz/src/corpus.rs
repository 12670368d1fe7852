//! The inputs that are worth changing further.
//!
//! Stable Rust reports no coverage to a running program, so outcomes stand in for it: an input is kept if its outcome
//! has two adjacent words that no outcome had before. Words that merely repeat the input do not count.

use std::collections::HashSet;

use fastrand::Rng;

/// The offspring of a larger input would be slow, and no more telling.
const LARGEST_KEPT: usize = 8 << 10;

#[derive(Default)]
pub(crate) struct Corpus {
    seeds: Vec<Vec<u8>>,
    kept: Vec<Vec<u8>>,
    phrases: HashSet<Vec<u8>>,
}

impl Corpus {
    pub(crate) fn plant(&mut self, seed: &[u8], outcome: &str) {
        self.learn(seed, outcome);
        self.seeds.push(seed.to_vec());
    }

    /// Returns whether the input is kept.
    pub(crate) fn offer(&mut self, input: Vec<u8>, outcome: &str) -> bool {
        let is_kept = input.len() <= LARGEST_KEPT && self.learn(&input, outcome);
        self.kept.extend(is_kept.then_some(input));
        is_kept
    }

    /// Half of the time a seed, as most of what is kept is broken early on.
    pub(crate) fn pick(&self, rng: &mut Rng) -> &[u8] {
        let pool = if self.kept.is_empty() || rng.bool() { &self.seeds } else { &self.kept };
        rng.choice(pool).map_or(&[], Vec::as_slice)
    }

    fn learn(&mut self, input: &[u8], outcome: &str) -> bool {
        let echoes: HashSet<_> = words(input).collect();
        let own = words(outcome.as_bytes()).filter(|word| !echoes.contains(word));
        let own: Vec<_> = [&b""[..]].into_iter().chain(own).collect();
        let known = self.phrases.len();
        self.phrases.extend(own.windows(2).map(|pair| pair.join(&b' ')));
        self.phrases.len() > known
    }
}

fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    // Shorter runs of letters are mostly the digits of escapes and hashes.
    text.split(|byte| !byte.is_ascii_alphabetic()).filter(|word| word.len() > 2)
}
