//! The `portwarden` command line.

mod commands;
mod connection;
mod exit;
mod input;
mod live;
mod output;
mod project;
mod report;
mod runtime;
mod yaml;

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;
use crate::exit::Exit;

/// Knows who listens where in Kubernetes.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 fine; 1 findings or a refused resource; 2 could not run."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    // The help then shows what its user types.
    if let Some(name) = arguments.first_mut()
        && Path::new(name).file_stem().is_some_and(|name| name == "kubectl-portwarden")
    {
        *name = "kubectl portwarden".into();
    }
    let exit = Cli::parse_from(arguments).command.run().unwrap_or_else(|error| {
        output::stderr(&report::text::error(&error));
        Exit::CouldNotRun
    });
    exit.into()
}
