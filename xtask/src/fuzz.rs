//! `cargo xtask fuzz`: the tests named `fuzz_*`, for longer and with another seed.

use std::hash::{BuildHasher, RandomState};

use anyhow::{Context, Result};

use crate::cargo::cargo;
use crate::shell::{Run, step};

#[derive(clap::Args)]
pub struct Fuzz {
    /// Run only the targets whose names start with this, such as `fix`
    #[arg(default_value = "", hide_default_value = true)]
    target: String,
    /// Try this many times the inputs of `cargo test`
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    times: u32,
    /// Repeat the run that had this seed [default: a new one]
    #[arg(long)]
    seed: Option<u64>,
}

impl Fuzz {
    pub fn run(&self) -> Result<()> {
        let Self { target, times, seed } = self;
        let seed = seed.unwrap_or_else(|| RandomState::new().hash_one(()) % 1_000_000);
        let filter = format!("fuzz_{}", target.trim_start_matches("fuzz_"));
        let tests = || {
            let mut tests =
                cargo(["test", "--workspace", "--lib", "--bin=portwarden", "--test=fuzz"]);
            tests.args(["--quiet", "--no-fail-fast", "--", &filter]);
            tests
        };
        step("Building the fuzz targets");
        let is_known = tests().arg("--list").read()?.contains(&filter);
        anyhow::ensure!(is_known, "no test is named {filter}; docs/fuzzing.md lists the targets");
        step(&format!("Fuzzing with seed {seed}"));
        let settings = [("FUZZ_SEED", seed.to_string()), ("FUZZ_TIMES", times.to_string())];
        tests().arg("--nocapture").envs(settings).run().with_context(|| {
            format!("to repeat it, run `cargo xtask fuzz --seed {seed} --times {times} {target}`")
        })
    }
}
