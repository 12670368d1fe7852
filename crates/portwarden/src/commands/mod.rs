//! One module a command.

mod check;
mod reloader;
mod rollout;

use crate::exit::Exit;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Find port faults in manifests, Helm charts and kustomizations
    Check(check::Args),
    /// Keep a running program on its current config, as a sidecar
    Reloader(Box<reloader::Args>),
    /// Follow, pause or resume the rollout of a StatefulSet
    Rollout(rollout::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Check(args) => check::run(&args),
            Self::Reloader(args) => reloader::run(*args),
            Self::Rollout(args) => rollout::run(&args),
        }
    }
}
