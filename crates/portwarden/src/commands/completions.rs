//! `portwarden completions`

use clap::Command;
use clap_complete::Shell;

use crate::{exit::Exit, output};

#[derive(clap::Args)]
pub struct Args {
    /// The shell
    shell: Shell,
}

pub fn run(args: &Args, all: &Command) -> anyhow::Result<Exit> {
    // The generator would offer hidden commands.
    let mut visible = Command::new("portwarden")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()));
    // The generator panics if a write fails, as one to a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut visible, "portwarden", &mut script);
    output::data(&script)?;
    Ok(Exit::Fine)
}
