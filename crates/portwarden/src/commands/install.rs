//! `portwarden install`

use portwarden_operator::install;

use crate::{exit::Exit, output, yaml};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Print the CRDs alone
    #[arg(long)]
    crds: bool,

    /// Print what `kubectl delete -f -` must remove, which leaves the CRDs, your objects and the namespace
    #[arg(long, conflicts_with = "crds")]
    uninstall: bool,

    /// Print only the CRDs of the VictoriaMetrics kinds, for `kubectl create` where upstream's are not installed
    #[arg(long, conflicts_with_all = ["crds", "uninstall"])]
    victoriametrics_crds: bool,

    #[command(flatten)]
    options: install::Options,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let manifests = match args {
        Args { crds: true, options, .. } => install::custom_resource_definitions(options),
        Args { victoriametrics_crds: true, .. } => install::victoriametrics_definitions(),
        Args { uninstall: true, options, .. } => install::removable(options)?,
        Args { options, .. } => install::manifests(options)?,
    };
    output::data(&yaml::stream(&manifests)?)?;
    Ok(Exit::Fine)
}
