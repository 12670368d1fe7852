//! `portwarden operator`

use crate::exit::Exit;
use crate::runtime::{self, LogArgs};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    operator: portwarden_operator::Args,

    #[command(flatten)]
    log: LogArgs,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    args.log.init()?;
    runtime::block_on(Box::pin(portwarden_operator::run(args.operator)))?;
    Ok(Exit::Fine)
}
