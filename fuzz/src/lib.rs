//! A seeded mutation fuzzer for Portwarden's tests. `docs/fuzzing.md` lists its targets.
//!
//! ```text
//! seeds ─mutate─▶ input ─target─▶ outcome ─says something new─▶ the input becomes a seed
//!                           └─panics─▶ shrink ─▶ the test fails
//! ```

#![expect(clippy::panic, clippy::missing_panics_doc, reason = "that is how a test fails")]

mod campaign;
mod catch;
mod corpus;
mod seeds;
mod shrink;
mod style;
mod text;
mod tree;
mod watchdog;

use std::{env, fmt::Debug, thread};

use self::campaign::Campaign;
pub use self::seeds::files;

/// How a target's inputs are made, and how many.
pub struct Fuzzer {
    seeds: Vec<Vec<u8>>,
    as_manifests: bool,
    inputs: u64,
}

impl Fuzzer {
    /// Changes the bytes, words and lines of the seeds.
    pub fn of_text(seeds: impl IntoIterator<Item: Into<Vec<u8>>>) -> Self {
        let seeds = seeds.into_iter().map(Into::into).collect();
        Self { seeds, as_manifests: false, inputs: 1_000 }
    }

    /// Also changes their fields and objects, and writes them in any style of YAML or JSON.
    pub fn of_manifests(seeds: impl IntoIterator<Item: Into<Vec<u8>>>) -> Self {
        Self { as_manifests: true, ..Self::of_text(seeds) }
    }

    /// How many inputs the short run tries. `FUZZ_TIMES` multiplies it.
    #[must_use]
    pub fn inputs(self, inputs: u64) -> Self {
        Self { inputs, ..self }
    }

    /// Fails the test if `target` panics or hangs on some input. What it returns steers the search.
    pub fn run<T: Debug>(self, target: impl Fn(&str) -> T + Send + 'static) {
        self.run_on_bytes(move |bytes| target(&String::from_utf8_lossy(bytes)));
    }

    /// Like [`Self::run`], for input that need not be UTF-8.
    pub fn run_on_bytes<T: Debug>(self, target: impl Fn(&[u8]) -> T + Send + 'static) {
        let (seed, inputs) = (setting("FUZZ_SEED", 0), self.inputs * setting("FUZZ_TIMES", 1));
        let name = thread::current().name().unwrap_or_default().to_owned();
        // Said first, since nothing can be said after a stack overflow.
        println!("{name}: seed {seed}");
        let campaign = Campaign::new(self.seeds, self.as_manifests, seed);
        let report = campaign.run(inputs, Box::new(move |input| format!("{:?}", target(input))));
        println!("{name}: {report}");
        assert!(report.failures.is_empty(), "{name} failed with seed {seed}");
    }
}

fn setting(variable: &str, default: u64) -> u64 {
    env::var(variable).map_or(default, |text| {
        text.parse().unwrap_or_else(|_| panic!("{variable} is {text:?}, which is no whole number"))
    })
}
