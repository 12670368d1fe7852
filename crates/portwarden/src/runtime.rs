//! What the long-running commands share.

use std::io::{self, IsTerminal};

use anyhow::Context;
use tracing_subscriber::EnvFilter;

#[derive(clap::Args)]
pub struct LogArgs {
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

impl LogArgs {
    /// Sends the log to standard error.
    pub fn init(&self) -> anyhow::Result<()> {
        let filter = EnvFilter::try_new(&self.log_level).context("invalid --log-level")?;
        let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        let subscriber = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr);
        match self.log_format {
            LogFormat::Text => subscriber.with_ansi(colour).try_init(),
            LogFormat::Json => subscriber.json().flatten_event(true).try_init(),
        }
        .map_err(anyhow::Error::from_boxed)
    }
}

/// Runs a command on this thread alone, which keeps the sidecar small.
pub fn block_on<T>(command: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.context("cannot start the async runtime")?.block_on(command)
}
