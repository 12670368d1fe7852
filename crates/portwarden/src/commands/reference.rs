//! `docs/commands.md` is made of the commands' own help.

use std::fmt::Write;

use clap::{Arg, Command, CommandFactory};
use portwarden_manual::generated::{self, cell};

use super::Cli;

#[derive(Default)]
struct Reference {
    index: String,
    sections: String,
    /// Each option's row, and the command under which it stands.
    described: Vec<(String, String)>,
}

impl Reference {
    fn add_all_under(&mut self, parent: &Command, path: &str) {
        for command in parent.get_subcommands() {
            if !command.is_hide_set() && command.get_name() != "help" {
                let path = format!("{path} {}", command.get_name());
                self.add(command, path.trim());
                self.add_all_under(command, &path);
            }
        }
    }

    fn add(&mut self, command: &Command, name: &str) {
        let about = command.get_about().unwrap().to_string();
        writeln!(self.index, "| {} | {} |", link(name), cell(&about)).unwrap();
        let usage = command.clone().render_usage().to_string();
        let usage = usage.trim_start_matches("Usage: ");
        write!(self.sections, "\n## {name}\n\n{about}.\n\n`{usage}`\n").unwrap();

        let mut rows = String::new();
        let mut shared: Vec<(String, Vec<String>)> = Vec::new();
        for arg in command.get_arguments().filter(|it| !it.is_hide_set() && it.get_id() != "help") {
            let row = row(arg);
            let earlier = self.described.iter().find(|(known, _)| *known == row);
            if let (Some((_, owner)), Some(long)) = (earlier, arg.get_long()) {
                let flag = format!("`--{long}`");
                match shared.iter_mut().find(|(known, _)| known == owner) {
                    Some((_, flags)) => flags.push(flag),
                    None => shared.push((owner.clone(), vec![flag])),
                }
            } else {
                rows += &row;
                self.described.push((row, name.to_owned()));
            }
        }
        for (owner, flags) in shared {
            writeln!(rows, "| {} | As for {} | |", flags.join(", "), link(&owner)).unwrap();
        }
        if !rows.is_empty() {
            write!(self.sections, "\n| Argument | Meaning | Default |\n|---|---|---|\n{rows}")
                .unwrap();
        }
    }
}

fn link(command: &str) -> String {
    format!("[`{command}`](#{})", command.replace(' ', "-"))
}

fn row(arg: &Arg) -> String {
    let short = arg.get_short().map(|short| format!("`-{short}`, ")).unwrap_or_default();
    let help = arg.get_help().unwrap_or_else(|| panic!("{arg} has no help")).to_string();
    // A default that clap cannot compute is written into the help.
    let (help, stated) = help.split_once(" [default: ").unwrap_or((&help, ""));
    let mut meaning = vec![help.to_owned()];
    let mut defaults = Vec::new();
    defaults.extend(arg.get_env().map(|variable| format!("`${}`", variable.display())));
    defaults.extend(stated.strip_suffix(']').map(str::to_owned));
    if arg.get_action().takes_values() {
        let choices = arg.get_possible_values();
        if !choices.is_empty() && !arg.is_hide_possible_values_set() {
            let names: Vec<_> = choices.iter().map(|it| format!("`{}`", it.get_name())).collect();
            meaning.push(format!("Values: {}", names.join(", ")));
        }
        let values: Vec<_> =
            arg.get_default_values().iter().map(|it| it.to_string_lossy()).collect();
        defaults.extend((!values.is_empty()).then(|| format!("`{}`", values.join(","))));
    }
    let cells = [format!("{short}`{arg}`"), meaning.join(". "), defaults.join(", or else ")];
    format!("| {} |\n", cells.map(|text| cell(&text)).join(" | "))
}

#[test]
fn the_reference_of_commands_is_current() {
    let mut cli = Cli::command();
    cli.build();
    let mut reference = Reference::default();
    reference.add_all_under(&cli, "");
    let Reference { index, sections, .. } = reference;
    generated::part(
        "docs/commands.md",
        &format!("| Command | Does |\n|---|---|\n{index}{sections}"),
    );
}
