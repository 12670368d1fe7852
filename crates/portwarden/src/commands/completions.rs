//! `portwarden completions`

use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;
use crate::{exit::Exit, output};

#[derive(clap::Args)]
pub struct Args {
    /// The shell
    shell: Shell,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    // The generator panics if a write fails, as one to a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "portwarden", &mut script);
    output::data(&script)?;
    Ok(Exit::Fine)
}
