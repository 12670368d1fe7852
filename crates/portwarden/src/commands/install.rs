//! `portwarden install`

use clap::{Arg, ArgAction, ArgMatches, Command};
use portwarden_operator::{
    Part,
    install::{self, Definitions},
};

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

/// The CRDs of the part whose `--NAME-crds` was given. They have the names of upstream's, so they are never among the rest.
struct ForeignCrds(Option<Definitions>);

impl ForeignCrds {
    fn flags() -> impl Iterator<Item = (String, Part, Definitions)> {
        install::foreign_definitions()
            .map(|(part, definitions)| (format!("{part}-crds"), part, definitions))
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
        Ok(Self(
            Self::flags()
                .find(|(flag, ..)| matches.get_flag(flag))
                .map(|(.., definitions)| definitions),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|chosen| *self = chosen)
    }
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let manifests = match args {
        Args { crds: true, options, .. } => install::custom_resource_definitions(options),
        Args { foreign_crds: ForeignCrds(Some(definitions)), .. } => definitions(),
        Args { uninstall: true, options, .. } => install::removable(options)?,
        Args { options, .. } => install::manifests(options)?,
    };
    output::data(&yaml::stream(&manifests)?)?;
    Ok(Exit::Fine)
}
