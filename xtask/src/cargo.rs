//! Builds the `portwarden` binary.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::shell::{Run, command, step};

pub fn cargo<'a>(args: impl IntoIterator<Item = &'a str>) -> Command {
    let mut cargo = command("cargo");
    cargo.args(args);
    cargo
}

/// Selects the end-to-end tests with the features of `cargo test`, so that no dependency is built twice.
pub const CLUSTER_TESTS: [&str; 2] = ["--workspace", "--test=cluster"];

pub fn debug_binary() -> Result<PathBuf> {
    step("Building the debug binary and the end-to-end tests");
    binary("build", &CLUSTER_TESTS)
}

/// The same for the tests under faults.
pub const FAULT_TESTS: [&str; 2] = ["--workspace", "--test=faults"];

pub fn debug_binary_for_faults() -> Result<PathBuf> {
    step("Building the debug binary and the tests under faults");
    binary("build", &FAULT_TESTS)
}

/// A release build that needs no library, not even libc.
pub fn static_binary() -> Result<PathBuf> {
    step("Building the static release binary");
    // Only the last link needs the flag, so the dependencies are those of any release build.
    let statically = "-Ctarget-feature=+crt-static";
    binary("rustc", &["--package=portwarden", "--release", "--locked", "--", statically])
}

/// A release build of the example that a benchmark compares with.
pub fn baseline(package: &str, example: &str) -> Result<PathBuf> {
    step("Building the baseline");
    // With `portwarden` selected too, the dependencies have the features that they were built with already.
    let packages = ["--package=portwarden", "--package", package];
    executable("build", example, &[&packages[..], &["--release", "--example", example]].concat())
}

fn binary(subcommand: &str, args: &[&str]) -> Result<PathBuf> {
    executable(subcommand, "portwarden", &[&["--bin=portwarden"], args].concat())
}

fn executable(subcommand: &str, name: &str, args: &[&str]) -> Result<PathBuf> {
    let format = "--message-format=json-render-diagnostics";
    let messages = cargo([subcommand, format]).args(args).read()?;
    messages
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|message| message["target"]["name"] == name)
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .context("cargo built no executable")
}
