//! `cargo xtask vm`: the tests that need a kernel and devices which the test cluster lacks.

use std::path::Path;

use anyhow::{Context, Result};

use crate::cargo::{JSON_MESSAGES, cargo, executables};
use crate::cluster;
use crate::shell::{ROOT, Run, command, step};

pub fn run(filters: &[String]) -> Result<()> {
    cluster::prepare()?;
    step("Building the network agent's tests");
    let built = executables(&mut cargo([
        "test",
        "--workspace",
        "--test=kernel",
        "--no-run",
        JSON_MESSAGES,
    ]))?;
    let (_, tests) =
        built.into_iter().find(|(name, _)| name == "kernel").context("cargo built no tests")?;
    step("Running them in a virtual machine");
    command(Path::new(ROOT).join("cluster/vm"))
        .arg(tests)
        .args(["--ignored", "--test-threads=1"])
        .args(filters)
        .run()
}
