//! The node agent, and the [`NodeReport`] that it keeps.
//!
//! ```text
//! /proc ─sample─▶ report ─▶ metrics
//!                    └─ has it changed, or is a heartbeat due? ─▶ API server
//! ```
//!
//! It watches nothing, and keeps only its last sample and its last report. With `--pod-sockets` it also keeps a
//! [`NodeSockets`].

#![cfg_attr(all(test, fuzzing), no_main)]

mod args;
mod cluster;
mod host;
pub mod keys;
mod labels;
mod metrics;
mod node_sockets;
mod pace;
mod pod_reporter;
mod pods;
mod report;
mod server;
mod settings;

use std::{
    convert::Infallible,
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Instant,
};

use anyhow::Context;
use portwarden_connection::ConnectionError;
use tokio::time::MissedTickBehavior;

pub use crate::{
    args::Args,
    host::{Proc, ReadError, sockets::pod_table},
    keys::{BindAddress, SettingError},
    labels::{NodeLabel, is_wanted},
    node_sockets::*,
    report::{verdict::Verdict, *},
    settings::Settings,
};
use crate::{cluster::Cluster, metrics::State, pace::Pace, pod_reporter::PodReporter};

/// Runs until SIGTERM or SIGINT, and then removes the report if the node no longer wants an agent.
pub async fn run(args: Args) -> anyhow::Result<()> {
    let shutdown = portwarden_server::shutdown_signal().context("cannot listen for signals")?;
    args.settings.validate()?;
    let node = args.node.as_deref().filter(|name| !name.is_empty());
    let node = node.context("name the node with --node or NODE_NAME")?;
    let config = portwarden_connection::find(None, None).await?;
    let cluster = Cluster::new(config, node, &args.node_label).map_err(ConnectionError::from)?;
    let state = Arc::new(State::default());
    // Bound before the first sample, which then has the agent's own sockets and needs no second write.
    let servers = server::start(&args, &state, cluster.client())?;

    tracing::info!(version = env!("CARGO_PKG_VERSION"), node, "starting");
    tokio::select! {
        _ = Box::pin(async { tokio::join!(servers, keep_reporting(&args, &cluster, &state)) }) => {}
        () = shutdown => {}
    }
    match cluster.remove_unwanted_report().await {
        Ok(true) => tracing::info!("removed the report, as the node no longer wants an agent"),
        Ok(false) => tracing::info!("stopping; the report stays for the next agent"),
        Err(error) => tracing::warn!(%error, "could not remove the report; the operator will"),
    }
    Ok(())
}

async fn keep_reporting(args: &Args, cluster: &Cluster<'_>, state: &State) -> Infallible {
    let spec = args.settings.report_spec(&args.node_label);
    let mut pace = Pace::new(spec.heartbeat(), Instant::now(), RandomState::new().hash_one(()));
    let mut ticks = tokio::time::interval(args.settings.sample_period());
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut written = None::<Sample>;
    let mut pods =
        args.pod_sockets.then(|| PodReporter::new(args, spec.heartbeat(), Instant::now()));
    loop {
        let now = ticks.tick().await.into_std();
        let mut sample = match args.proc.sample() {
            Ok(sample) => sample,
            Err(error) => {
                tracing::warn!(%error, "cannot take a sample");
                continue;
            }
        };
        if let Some(pods) = &mut pods {
            pods.report(&mut sample, cluster, state, now).await;
        }
        state.latest.send_replace(Some((sample.clone(), spec.memory_limit)));
        let has_changed =
            written.as_ref().is_none_or(|written| sample.differs_from(written, spec.memory_limit));
        if !pace.try_acquire(has_changed, now) {
            continue;
        }
        if let Some(pods) = &mut pods {
            pods.verify(cluster).await;
        }
        match cluster.publish(&spec, &sample).await {
            Ok(()) => {
                state.writes.inc();
                pace.written(now);
                written = Some(sample);
            }
            Err(error) => {
                state.failures.inc();
                tracing::warn!(%error, "cannot write the report");
            }
        }
    }
}
