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

pub fn debug_binary() -> Result<PathBuf> {
    step("Building the debug binary");
    executable("build", &[])
}

/// A release build that needs no library, not even libc.
pub fn static_binary() -> Result<PathBuf> {
    step("Building the static release binary");
    // Only the last link needs the flag, so the dependencies are those of any release build.
    executable("rustc", &["--release", "--locked", "--", "-C", "target-feature=+crt-static"])
}

fn executable(subcommand: &str, args: &[&str]) -> Result<PathBuf> {
    let target = ["--package=portwarden", "--bin=portwarden"];
    let format = "--message-format=json-render-diagnostics";
    let messages = cargo([subcommand, format]).args(target).args(args).read()?;
    messages
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .context("cargo built no executable")
}
