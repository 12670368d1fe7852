//! One module a command.

mod check;

use crate::exit::Exit;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Find port faults in manifests, Helm charts and kustomizations
    Check(check::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Check(args) => check::run(&args),
        }
    }
}
