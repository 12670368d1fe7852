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
/// The same for the tests under faults.
pub const FAULT_TESTS: [&str; 2] = ["--workspace", "--test=faults"];

pub fn debug_binary(tests: &[&str]) -> Result<PathBuf> {
    step("Building the debug binary and its tests");
    binary("build", tests)
}

/// A release build that needs no library, not even libc.
pub fn static_binary() -> Result<PathBuf> {
    step("Building the static release binary");
    // Only the last link needs the flag, so the dependencies are those of any release build.
    let mut args =
        vec!["--package=portwarden", "--release", "--locked", "--", "-Ctarget-feature=+crt-static"];
    // Every process reads all its relocations as it starts. Packed, they take 2 MiB less of its memory.
    args.extend(reads_packed_relocations().then_some("-Clink-arg=-Wl,-z,pack-relative-relocs"));
    binary("rustc", &args)
}

/// An older C library links without a word, and the binary then crashes.
fn reads_packed_relocations() -> bool {
    let version = command("getconf").arg("GNU_LIBC_VERSION").read().unwrap_or_default();
    let minor = version
        .trim()
        .strip_prefix("glibc 2.")
        .and_then(|rest| rest.split('.').next()?.parse().ok());
    minor >= Some(36_u32)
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
    let built = executables(cargo([subcommand]).arg(JSON_MESSAGES).args(args))?;
    let found = built.into_iter().find(|(target, _)| target == name);
    Ok(found.context("cargo built no executable")?.1)
}

pub const JSON_MESSAGES: &str = "--message-format=json-render-diagnostics";

/// Runs a cargo command that has [`JSON_MESSAGES`], and returns the name and path of each executable.
pub fn executables(cargo: &mut Command) -> Result<Vec<(String, PathBuf)>> {
    let built = |line: &str| {
        let message: Value = serde_json::from_str(line).ok()?;
        Some((
            message["target"]["name"].as_str()?.to_owned(),
            message["executable"].as_str()?.into(),
        ))
    };
    Ok(cargo.read()?.lines().filter_map(built).collect())
}
