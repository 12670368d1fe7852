//! One fuzz target.

use std::hint::black_box;

use crate::seeds::regressions;

type Check = dyn Fn(&[u8]) + Send + Sync;

/// A check that must not panic or hang on any input, and valid inputs to start from.
pub struct Target {
    pub(crate) seeds: Vec<Vec<u8>>,
    pub(crate) check: Box<Check>,
}

impl Target {
    /// For a check that takes any bytes.
    pub fn bytes<T>(
        seeds: impl IntoIterator<Item: Into<Vec<u8>>>,
        check: impl Fn(&[u8]) -> T + Send + Sync + 'static,
    ) -> Self {
        let seeds = seeds.into_iter().map(Into::into).collect();
        Self { seeds, check: Box::new(move |input| drop(black_box(check(input)))) }
    }

    /// For a check that takes UTF-8.
    pub fn text<T>(
        seeds: impl IntoIterator<Item: Into<Vec<u8>>>,
        check: impl Fn(&str) -> T + Send + Sync + 'static,
    ) -> Self {
        Self::bytes(seeds, move |input| check(&String::from_utf8_lossy(input)))
    }

    /// Checks the seeds, and the files in `fuzz/regressions/NAME`.
    pub fn replay(self, name: &str) {
        for input in self.seeds.into_iter().chain(regressions(name)) {
            // The test shows its output only if it fails.
            println!("input: {}", input.escape_ascii());
            (self.check)(&input);
        }
    }
}
