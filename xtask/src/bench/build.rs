//! What a release build costs against that of an earlier revision, and how fast its `check` is.

use std::path::Path;

use anyhow::Result;

use super::generate::{self, Shape};
use super::goals::Goals;
use super::measure::{medians, once};
use crate::cargo::cargo;
use crate::shell::{ROOT, Run, command, step};

#[derive(clap::Args)]
pub struct Args {
    /// The revision to compare with
    #[arg(long, default_value = "044daeb")]
    against: String,
}

pub fn run(args: &Args, goals: &mut Goals) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (earlier, archive) = (scratch.path().join("source"), scratch.path().join("source.tar"));
    command("git")
        .args(["archive", "--prefix=source/", "--output"])
        .arg(&archive)
        .arg(&args.against)
        .run()?;
    command("tar").arg("-xf").arg(&archive).arg("-C").arg(scratch.path()).run()?;
    let targets = ["earlier", "current"].map(|name| scratch.path().join(name));
    let before = build(&args.against, &earlier, &targets[0])?;
    let after = build("the working tree", Path::new(ROOT), &targets[1])?;
    goals.at_most("build, current / earlier, CPU time", after / before, 0.6);

    let input = scratch.path().join("input");
    generate::write(
        &input,
        &Shape { workloads: 10_000, per_file: 20, nodes: 5000, on_one_port: 0 },
    )?;
    let checks = targets.map(|target| {
        let mut check = command(target.join("release/portwarden"));
        check.arg("check").arg(&input);
        check
    });
    let [before, after] = medians(checks, 9)?;
    println!(
        "  check of 10,000 workloads: {:.2} s of CPU before, {:.2} s now",
        before.cpu, after.cpu
    );
    goals.at_most("check, current / earlier, CPU time", after.cpu / before.cpu, 1.1);
    Ok(())
}

/// Builds from nothing, and returns the seconds of CPU time. Downloads do not count.
fn build(name: &str, source: &Path, target: &Path) -> Result<f64> {
    step(&format!("Building {name}"));
    cargo(["fetch", "--locked", "--quiet"]).current_dir(source).run()?;
    let mut build = cargo(["build", "--release", "--locked", "--quiet", "--package=portwarden"]);
    let cost = once(build.arg("--target-dir").arg(target).current_dir(source))?;
    println!("  {name}: {:.0} s of CPU, {:.0} s of wall time", cost.cpu, cost.wall);
    Ok(cost.cpu)
}
