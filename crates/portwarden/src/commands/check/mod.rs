//! `portwarden check`.

use crate::exit::Exit;
use crate::input::{self, Input};
use crate::{output, report};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: input::Args,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let input = Input::load(&args.input, &|_| false)?;
    let findings = input.unreadable();
    output::stdout(&report::text::findings(&findings, &input))?;
    Ok(if findings.is_empty() { Exit::Fine } else { Exit::Findings })
}
