//! `portwarden agent`

use portwarden_agent::{Pressure, Proc};
use serde::Serialize;

use crate::exit::Exit;
use crate::output;
use crate::runtime::{self, LogArgs};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    agent: portwarden_agent::Args,

    #[command(flatten)]
    log: LogArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print one reading of this host as JSON; needs no cluster
    Check {
        /// What to read
        reading: Reading,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Reading {
    /// Memory pressure and available memory
    Memory,
}

#[derive(Serialize)]
struct MemoryReading {
    psi_avg300: Option<f64>,
    mem_available_kb: u64,
    mem_total_kb: u64,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    if let Some(Command::Check { reading: Reading::Memory }) = args.command {
        check_memory(&args.agent.proc)?;
    } else {
        args.log.init()?;
        runtime::block_on(portwarden_agent::run(args.agent))?;
    }
    Ok(Exit::Fine)
}

fn check_memory(proc: &Proc) -> anyhow::Result<()> {
    let memory = proc.memory()?;
    let reading = MemoryReading {
        psi_avg300: proc.pressure("memory")?.and_then(Pressure::some_avg300),
        mem_available_kb: memory.available_kb,
        mem_total_kb: memory.total_kb,
    };
    output::data(&(serde_json::to_string(&reading)? + "\n"))
}
