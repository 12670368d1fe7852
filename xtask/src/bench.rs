//! Benchmarks. Each compares with a baseline in the same run.

mod check;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Bench {
    /// `portwarden check` against trivy, a tenth of its input, and the bare YAML parser
    Check(check::Args),
}

impl Bench {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Check(args) => check::run(&args),
        }
    }
}
