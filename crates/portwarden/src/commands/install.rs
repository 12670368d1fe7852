//! `portwarden install`

use clap::{Arg, ArgAction, ArgMatches, Command};
use portwarden_engine::products;
use portwarden_operator::install;
use portwarden_product::Part;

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

    #[command(flatten)]
    foreign_crds: ForeignCrds,

    #[command(flatten)]
    options: install::Options,
}

/// The product whose `--NAME-crds` was given. Such CRDs have the names of upstream's, so they are never among the rest.
struct ForeignCrds(Option<&'static Part>);

impl ForeignCrds {
    fn flags() -> impl Iterator<Item = (String, &'static str, &'static Part)> {
        let foreign = products::parts().filter(|(_, part)| !part.is_native);
        foreign.map(|(table, part)| (format!("{}-crds", table.name), table.name, part))
    }
}

impl clap::Args for ForeignCrds {
    fn augment_args(command: Command) -> Command {
        command.args(Self::flags().map(|(flag, name, _)| {
            let help = format!(
                "Print only the CRDs of the {name} part, for `kubectl create` where upstream's are not installed"
            );
            let arg = Arg::new(flag.clone()).long(flag).help(help).action(ArgAction::SetTrue);
            arg.conflicts_with_all(["crds", "uninstall"])
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for ForeignCrds {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(Self::flags().find(|(flag, ..)| matches.get_flag(flag)).map(|(.., part)| part)))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|chosen| *self = chosen)
    }
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let manifests = match args {
        Args { crds: true, options, .. } => install::custom_resource_definitions(options),
        Args { foreign_crds: ForeignCrds(Some(part)), .. } => (part.definitions)(),
        Args { uninstall: true, options, .. } => install::removable(options)?,
        Args { options, .. } => install::manifests(options)?,
    };
    output::data(&yaml::stream(&manifests)?)?;
    Ok(Exit::Fine)
}
