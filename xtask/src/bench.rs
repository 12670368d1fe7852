//! Benchmarks. Those of speed compare with a baseline in the same run.

mod check;
mod faults;
mod generate;
mod rollout;
mod webhook;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Bench {
    /// `portwarden check` against trivy, a tenth of its input, and the bare YAML parser
    Check(check::Args),
    /// The share of faults that `portwarden check` catches when one port at a time is changed
    Faults(faults::Args),
    /// A clean rollout against Kubernetes' own controller, on the test cluster
    Rollout(rollout::Args),
    /// A write through the webhook against one that does nothing, on a fresh test cluster
    Webhook(webhook::Args),
}

impl Bench {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Check(args) => check::run(&args),
            Self::Faults(args) => faults::run(&args),
            Self::Rollout(args) => rollout::run(&args),
            Self::Webhook(args) => webhook::run(&args),
        }
    }
}
