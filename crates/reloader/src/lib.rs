//! The sidecar that keeps a running program on its current config.
//!
//! ```text
//! API, volumes ─▶ source ─wanted─▶ apply ─▶ output files ─▶ program
//!                                    └─report─▶ announce ─▶ Event
//! ```
//!
//! The three loops share nothing but their latest value. The decisions are pure: `source::trail` tells a lagging
//! volume from a newer one, `progress` says what to load next, and `program::confirm` reads the program's verdict.

mod announce;
mod apply;
mod args;
mod atomic;
mod backoff;
mod cluster;
mod config;
mod metrics;
mod output;
mod program;
mod progress;
pub mod report;
mod server;
mod source;
mod state;
mod wait;

use std::{io, path::PathBuf, sync::Arc};

use portwarden_model::ListenAddress;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
};

use crate::{
    announce::Announcer,
    apply::Applier,
    cluster::Cluster,
    metrics::Metrics,
    output::{Output, Variables},
    program::Program,
    report::Report,
    source::Source,
    state::StateDir,
};
pub use crate::{args::Args, wait::await_files};

/// Why the reloader could not start. Once it runs, it reports faults and tries again.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// `--source-dir` could not be read.
    #[error("cannot read the config in {}", .0.display())]
    Source(PathBuf, #[source] io::Error),
    /// `--output-dir` or `--state-dir` could not be written.
    #[error("cannot write to {}", .0.display())]
    Write(PathBuf, #[source] io::Error),
    /// The first config cannot be turned into files.
    #[error("cannot use the config: {0}")]
    Config(String),
    /// `--listen-address` could not be bound.
    #[error("cannot listen on {0}")]
    Listen(ListenAddress, #[source] io::Error),
    /// The sidecar was not told how to reach the program.
    #[error("give --reload-url or --signal, or --once")]
    NoTrigger,
    /// The process could not be set up.
    #[error("cannot start")]
    Start(#[source] io::Error),
}

/// Writes the first config with `--once`; otherwise follows the config until SIGTERM or SIGINT.
pub async fn run(args: Args) -> Result<(), Error> {
    // As PID 1, a process ignores every signal that it does not handle.
    let mut terminate = signal(SignalKind::terminate()).map_err(Error::Start)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Error::Start)?;

    let state = StateDir::open(&args.state_dir)?;
    let source = Source::open(&args, state.clone())?;
    let output = Output::open(&args.output_dir, Variables::from_env(), state.clone())?;
    let applier = Applier::resume(&source.wanted(), output, state.clone());
    if args.once {
        return applier.write_first(&source.wanted());
    }
    tokio::select! {
        result = sidecar(&args, source, applier, state) => result,
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    }
}

async fn sidecar(
    args: &Args,
    source: Source,
    applier: Applier,
    state: StateDir,
) -> Result<(), Error> {
    let program = Program::new(args)?;
    let cannot_listen = |error| Error::Listen(args.listen_address.clone(), error);
    let listener = portwarden_server::bind(&args.listen_address).map_err(cannot_listen)?;
    tracing::info!(address = %args.listen_address, "serving /health and /metrics");

    let metrics = Arc::new(Metrics::new());
    let cluster = Cluster::new(args.kubeconfig.clone(), args.pod_namespace.clone());
    let (reports, latest_report) = watch::channel(Report::default());
    let wanted = source.subscribe();
    let announcer = Announcer::new(args, state);
    tokio::select! {
        result = server::serve(listener, Arc::clone(&metrics)) => result.map_err(cannot_listen),
        () = source.follow(args.object(), &cluster, &metrics) => Ok(()),
        () = applier.run(program, wanted, reports, &metrics) => Ok(()),
        Some(()) = async { announcer?.run(&cluster, latest_report).await; Some(()) } => Ok(()),
    }
}

/// Runs file work of unknown size off the thread that answers the probes.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down.
        Err(Err(_)) => std::future::pending().await,
    }
}
