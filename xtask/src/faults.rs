//! `cargo xtask faults`: the tests in `e2e/tests/faults`.

use std::path::Path;

use anyhow::Result;

use crate::cargo;
use crate::cluster::{self, Cluster};
use crate::shell::{Run, command, step};

/// The module of the tests that need the cluster.
pub const TESTS: &str = "fault_runs::";

#[derive(clap::Args)]
pub struct Options {
    /// Only these: a run such as `workload/seed-7`, or the set `quick` or `scripted` [default: `scripted` and 10 seeds]
    runs: Vec<String>,
    /// Make this many random runs of each scenario
    #[arg(long, value_name = "COUNT")]
    seeds: Option<u64>,
    /// The seed of the first random run
    #[arg(long, value_name = "SEED", default_value_t = 1)]
    first_seed: u64,
}

pub fn run(Options { runs, seeds, first_seed }: &Options) -> Result<()> {
    let (runs, seeds) = match seeds {
        None if runs.is_empty() => ("scripted".to_owned(), 10),
        seeds => (runs.join(" "), seeds.unwrap_or(0)),
    };
    cluster::prepare()?;
    let binary = cargo::debug_binary(&cargo::FAULT_TESTS)?;
    let cluster = Cluster::acquire()?;
    cluster.reuse()?;
    if runs == "quick" && seeds == 0 {
        return quick(&cluster, &binary);
    }
    let runs = format!("{runs} {first_seed}..{}", first_seed.saturating_add(seeds));
    test(&cluster, &binary, &runs, "every_run")
}

/// The quick set, and the test of the oracle.
pub fn quick(cluster: &Cluster, binary: &Path) -> Result<()> {
    test(cluster, binary, "quick", TESTS)
}

fn test(cluster: &Cluster, binary: &Path, runs: &str, filter: &str) -> Result<()> {
    step("Running the operator under faults");
    // Each run starts an operator of its own, and an installed one would compete with it.
    let installed = "deployments,mutatingwebhookconfigurations,validatingwebhookconfigurations";
    cluster
        .kubectl(["delete", installed, "portwarden", "--namespace=portwarden-system"])
        .args(["--ignore-not-found", "--cascade=foreground"])
        .read()?;
    cluster.apply(&command(binary).args(["install", "--crds"]).read()?)?;
    cluster.apply_product_crds(binary)?;
    cluster
        .command(["cargo", "test"])
        .args(cargo::FAULT_TESTS)
        .args(["--", "--ignored", "--nocapture", "--test-threads=1", filter])
        .env("PORTWARDEN_BINARY", binary)
        .env("FAULT_RUNS", runs)
        .run()
}
