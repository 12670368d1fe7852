//! What each product's part adds to the memory of an operator that has nothing to do.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::goals::{Goals, median};
use super::operator;
use super::process::Memory;
use crate::cargo;
use crate::cluster::{self, Cluster, PRODUCTS};
use crate::shell::{Run, command};

const ROUNDS: usize = 7;

#[derive(clap::Args)]
pub struct Args {
    /// Also measure this earlier binary, with the default parts
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
}

pub fn run(args: &Args, goals: &mut Goals) -> Result<()> {
    cluster::prepare()?;
    let binary = cargo::static_binary()?;
    Cluster::with_frozen_control_plane(|cluster| {
        cluster.apply_product_crds(&binary)?;
        let without = idle(cluster, &binary, &[])?;
        println!("  the default parts: {without}");
        if let Some(earlier) = &args.against {
            println!("  {}: {}", earlier.display(), idle(cluster, earlier, &[])?);
        }
        cluster.apply(&command(&binary).args(["install", "--node-network-crds"]).read()?)?;
        for name in PRODUCTS.into_iter().chain(["node-network"]) {
            let with = idle(cluster, &binary, &["--with", name])?;
            println!("  with {name}: {with}");
            goals.at_most(&format!("MiB that {name} adds"), with.resident - without.resident, 5.0);
        }
        Ok(())
    })
}

/// The medians of several starts.
fn idle(cluster: &Cluster, binary: &Path, options: &[&str]) -> Result<Memory> {
    // How much of a file is resident depends on how it came into the page cache, so each binary comes the same way.
    let directory = tempfile::tempdir()?;
    let copy = directory.path().join("portwarden");
    std::fs::copy(binary, &copy)?;
    operator::install(cluster, &copy, options)?;
    let samples = (0..ROUNDS).map(|_| operator::start(cluster, &copy)?.memory());
    let samples = samples.collect::<Result<Vec<_>>>()?;
    let of = |part: fn(&Memory) -> f64| median(&samples.iter().map(part).collect::<Vec<_>>());
    Ok(Memory { resident: of(|m| m.resident), private: of(|m| m.private), peak: of(|m| m.peak) })
}
