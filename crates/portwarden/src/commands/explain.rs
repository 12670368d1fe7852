//! `portwarden explain`.

use std::fmt::Write;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use portwarden_check::Page;

use crate::exit::Exit;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The rule's name, as a finding shows it
    #[arg(value_parser = rule_names(), hide_possible_values = true)]
    rule: Option<&'static Page>,
}

fn rule_names() -> impl TypedValueParser<Value = &'static Page> {
    PossibleValuesParser::new(Page::all().iter().map(Page::name))
        .try_map(|name| Page::named(&name).ok_or("no such rule"))
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    output::data(
        &args
            .rule
            .map_or_else(list, |rule| format!("# {}\n\n{}\n", rule.name(), rule.page().trim())),
    )?;
    Ok(Exit::Fine)
}

fn list() -> String {
    let width = Page::all().iter().map(|rule| rule.name().len()).max().unwrap_or_default();
    Page::all().iter().fold(String::new(), |mut text, rule| {
        let _ = writeln!(text, "{:width$}  {}", rule.name(), rule.summary());
        text
    })
}
