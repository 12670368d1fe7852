//! `portwarden install`

use portwarden_operator::install;

use crate::{exit::Exit, output, yaml};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Print the CRDs alone
    #[arg(long)]
    crds: bool,

    #[command(flatten)]
    options: install::Options,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let manifests = if args.crds {
        install::custom_resource_definitions()
    } else {
        install::manifests(&args.options)
    };
    output::data(&yaml::stream(&manifests)?)?;
    Ok(Exit::Fine)
}
