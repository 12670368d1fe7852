//! The commands that run in a pod, and write a log.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::Context;
use portwarden_agent::Pressure;
use serde::Serialize;
use tracing_subscriber::EnvFilter;

use crate::{exit::Exit, output, runtime::block_on};

#[derive(clap::Args)]
#[group(skip)]
pub struct Logged<T: clap::Args> {
    #[command(flatten)]
    options: T,

    /// What to log, such as `debug` or `info,kube=debug`
    #[arg(long, env = "PORTWARDEN_LOG", default_value = "info", value_name = "FILTER")]
    log_level: String,

    /// How to write log lines
    #[arg(long, env = "PORTWARDEN_LOG_FORMAT", value_enum, default_value_t, value_name = "FORMAT")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum LogFormat {
    #[default]
    Text,
    Json,
}

impl<T: clap::Args> Logged<T> {
    /// Sends the log to standard error, and returns the other options.
    fn start_log(self) -> anyhow::Result<T> {
        let filter = EnvFilter::try_new(&self.log_level).context("invalid --log-level")?;
        let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        let subscriber = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr);
        match self.log_format {
            LogFormat::Text => subscriber.with_ansi(colour).try_init(),
            LogFormat::Json => subscriber.json().flatten_event(true).try_init(),
        }
        .map_err(anyhow::Error::from_boxed)?;
        Ok(self.options)
    }
}

pub fn operator(args: Logged<portwarden_operator::Args>) -> anyhow::Result<Exit> {
    block_on(Box::pin(portwarden_operator::run(args.start_log()?)))?;
    Ok(Exit::Fine)
}

#[cfg(target_os = "linux")]
pub fn network_agent(args: Logged<portwarden_network_agent::Args>) -> anyhow::Result<Exit> {
    block_on(Box::pin(portwarden_network_agent::run(args.start_log()?)))?;
    Ok(Exit::Fine)
}

pub fn reloader(args: Logged<portwarden_reloader::Args>) -> anyhow::Result<Exit> {
    let options = args.start_log()?;
    block_on(portwarden_reloader::run(options))?;
    Ok(Exit::Fine)
}

#[derive(clap::Args)]
pub struct AddressFiles {
    /// Files of the downward API
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub fn await_addresses(args: Logged<AddressFiles>) -> anyhow::Result<Exit> {
    let files = args.start_log()?.files;
    let arrived = block_on(portwarden_reloader::await_files(&files))?;
    Ok(if arrived { Exit::Fine } else { Exit::CouldNotRun })
}

#[derive(clap::Args)]
pub struct Agent {
    #[command(subcommand)]
    command: Option<AgentCommand>,

    #[command(flatten)]
    agent: portwarden_agent::Args,
}

#[derive(clap::Subcommand)]
enum AgentCommand {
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
    /// The sockets of its pods, and what kept it from seeing them all
    Sockets,
}

#[derive(Serialize)]
struct MemoryReading {
    psi_avg300: Option<f64>,
    mem_available_kb: u64,
    mem_total_kb: u64,
}

pub fn agent(args: Logged<Agent>) -> anyhow::Result<Exit> {
    let proc = &args.options.agent.proc;
    let reading = match args.options.command {
        None => {
            block_on(portwarden_agent::run(args.start_log()?.agent))?;
            return Ok(Exit::Fine);
        }
        Some(AgentCommand::Check { reading: Reading::Memory }) => {
            let memory = proc.memory()?;
            serde_json::to_string(&MemoryReading {
                psi_avg300: proc.pressure("memory")?.and_then(Pressure::some_avg300),
                mem_available_kb: memory.available_kb,
                mem_total_kb: memory.total_kb,
            })?
        }
        Some(AgentCommand::Check { reading: Reading::Sockets }) => {
            serde_json::to_string(&proc.pod_sockets()?)?
        }
    };
    output::data(&(reading + "\n"))?;
    Ok(Exit::Fine)
}
