//! `portwarden reloader`

use crate::exit::Exit;
use crate::runtime::{self, LogArgs};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    reloader: portwarden_reloader::Args,

    #[command(flatten)]
    log: LogArgs,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    args.log.init()?;
    runtime::block_on(async { Ok(portwarden_reloader::run(args.reloader).await?) })?;
    Ok(Exit::Fine)
}
