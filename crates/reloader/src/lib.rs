//! The sidecar that keeps a running program on its current config.
//!
//! ```text
//! API, volumes ─▶ source ─wanted─▶ apply ─▶ output files ─▶ program
//!                                    └─report─▶ announce ─▶ Event
//! ```
//!
//! The three loops share nothing but their latest value. The decisions are pure: `source::history` tells a lagging
//! volume from a newer one, `progress` says what to load next, and `program::confirm` reads the program's verdict.

#![cfg_attr(all(test, fuzzing), no_main)]

mod announce;
mod apply;
mod args;
mod backoff;
mod blocking;
mod cluster;
mod config;
pub mod last_good;
mod metrics;
mod output;
mod program;
mod progress;
pub mod report;
mod source;
mod state;
mod wait;

use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::sync::watch;

use crate::{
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

/// Writes the first config with `--once`; otherwise follows the config until SIGTERM or SIGINT.
///
/// It fails only at its start. Once it runs, it reports faults and tries again.
pub async fn run(args: Args) -> Result<()> {
    let shutdown = portwarden_server::shutdown_signal().context("cannot start")?;
    let args = Arc::new(args);
    let state = StateDir::open(&args.state_dir)?;
    let source = Source::open(Arc::clone(&args), state.clone())?;
    let output = Output::open(&args.output_dir, &args.copy_dirs, Variables::from_env(), &state)?;
    let applier = Applier::resume(&source.wanted(), output, state.clone(), || source.last_good());
    if args.once {
        return applier.write_first(&source.wanted());
    }
    tokio::select! {
        result = sidecar(&args, source, applier, &state) => result,
        () = shutdown => Ok(()),
    }
}

async fn sidecar(args: &Args, source: Source, applier: Applier, state: &StateDir) -> Result<()> {
    let program = Program::new(args)?;
    let listener = portwarden_server::bind(&args.listen_address, "--listen-address")?;
    tracing::info!(address = %args.listen_address, "serving /health and /metrics");

    let metrics = Arc::new(Metrics::new());
    let cluster = Cluster::new(args.kubeconfig.clone(), args.pod_namespace.clone());
    let (reports, latest_report) = watch::channel(Report::default());
    let wanted = source.subscribe();
    tokio::select! {
        never = portwarden_server::serve(listener, Arc::clone(&metrics).routes(), None) => match never {},
        () = source.follow(&cluster, &metrics) => Ok(()),
        () = applier.run(program, wanted.clone(), reports, &metrics) => Ok(()),
        Some(()) = announce::run(args, state, &cluster, &wanted, latest_report) => Ok(()),
    }
}
