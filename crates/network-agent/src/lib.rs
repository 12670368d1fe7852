//! The agent that changes a node's network.
//!
//! ```text
//! assignment ─plan─▶ journal ─▶ steps ─▶ still in contact? ─yes─▶ keep ─▶ report
//!                                               └─no, or a crash─▶ undo ─┘
//! ```
//!
//! It reads and writes one object, its node's NodeNetwork. To undo a change it needs nothing but its journal.

#![cfg(target_os = "linux")]

mod contact;
mod journal;
mod keeper;
mod link;
mod linux;
mod server;

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::Context;
use portwarden_network::{Settings, agent_paths};

use crate::{contact::Prober, link::Link, server::State};
pub use crate::{
    journal::Journal,
    keeper::{Contact, Counters, Keeper, Lost, Machine},
    linux::Linux,
};

/// The network agent's command line.
#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Args {
    /// The name of the Node that it runs on
    #[arg(long, env = "NODE_NAME", value_name = "NAME")]
    node: String,

    #[command(flatten)]
    settings: Settings,

    /// Where it keeps its journal, which must outlive its pod
    #[arg(long, default_value = agent_paths::STATE, value_name = "DIR")]
    state_dir: PathBuf,

    /// Where Open vSwitch has its db.sock
    #[arg(long, default_value = agent_paths::SWITCH, value_name = "DIR")]
    ovs_dir: PathBuf,

    /// Where `devices` and `bus/pci` of /sys can be written
    #[arg(long, default_value = "/sys", value_name = "DIR")]
    writable_sysfs: PathBuf,
}

/// Runs until SIGTERM or SIGINT. A change that is still on trial then is undone, and all else stays.
pub async fn run(args: Args) -> anyhow::Result<()> {
    let shutdown = portwarden_server::shutdown_signal().context("cannot listen for signals")?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), node = args.node, "starting");
    // First of all, as the node may be cut off, and anything else may fail.
    let linux = Linux::new(&args.writable_sysfs, &args.ovs_dir, args.settings.ovs_datapath);
    let keeper = Keeper::recover(linux, Journal::open(&args.state_dir)?, &linux::boot_id()?)?;

    let link = Link::new(portwarden_connection::find(None, None).await?, &args.node);
    let state = Arc::new(State::new(keeper.counters.clone()));
    let servers = server::start(&args.settings, &state)?;
    let is_stopping = Arc::new(AtomicBool::new(false));
    let stop = async {
        shutdown.await;
        is_stopping.store(true, Ordering::Relaxed);
        state.wake.notify_one();
        std::future::pending::<()>().await;
    };
    tokio::select! {
        result = Box::pin(keep(keeper, link, &args.settings, &state, &is_stopping)) => result,
        _ = Box::pin(async { tokio::join!(servers, stop) }) => Ok(()),
    }
}

async fn keep(
    mut keeper: Keeper<Linux>,
    mut link: Link,
    settings: &Settings,
    state: &State,
    is_stopping: &Arc<AtomicBool>,
) -> anyhow::Result<()> {
    let seconds = |seconds: u32| Duration::from_secs(seconds.into());
    while !is_stopping.load(Ordering::Relaxed) {
        let assignment = link.assignment().cloned();
        let mut prober = Prober::new(
            link.address.clone(),
            seconds(settings.contact_seconds),
            Arc::clone(is_stopping),
        );
        // A step can take many seconds, in which the probes must be answered.
        let work = tokio::task::spawn_blocking(move || {
            let report = keeper.converge(assignment.as_ref(), &mut prober);
            (keeper, prober.was_used, report)
        });
        let (was_changed, report);
        (keeper, was_changed, report) = work.await?;
        if was_changed {
            // A connection may not have survived the change, and would only time out.
            link.reconnect();
        }
        match report {
            Ok(report) => state.note(link.publish(&report).await),
            Err(error) => tracing::warn!("cannot look after the network: {error:#}"),
        }
        tokio::select! {
            () = link.follow(seconds(settings.check_seconds)) => {}
            () = state.wake.notified() => {}
        }
    }
    tracing::info!("stopping; the network stays as it is");
    Ok(())
}
