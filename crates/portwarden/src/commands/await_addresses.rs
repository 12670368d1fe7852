//! `portwarden await-addresses`, the first init container of a pod with advertised listeners.

use std::path::PathBuf;

use crate::exit::Exit;
use crate::runtime::{self, LogArgs};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Files of the downward API
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    log: LogArgs,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    args.log.init()?;
    let told =
        runtime::block_on(async { Ok(portwarden_reloader::await_files(&args.files).await?) })?;
    Ok(if told { Exit::Fine } else { Exit::CouldNotRun })
}
