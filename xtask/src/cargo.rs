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
    executable(&mut cargo(["build"]))
}

/// A release build that needs no library, not even libc.
pub fn static_binary() -> Result<PathBuf> {
    step("Building the static release binary");
    // Naming the target keeps the flag away from procedural macros, which cannot be static.
    let flags = r#"target.'cfg(all())'.rustflags = ["-C", "target-feature=+crt-static"]"#;
    let mut build =
        cargo(["build", "--release", "--locked", "--target", "host-tuple", "--config", flags]);
    // Either variable would replace the flag.
    executable(build.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS"))
}

fn executable(build: &mut Command) -> Result<PathBuf> {
    let messages =
        build.args(["--package=portwarden", "--message-format=json-render-diagnostics"]).read()?;
    messages
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .context("cargo built no executable")
}
