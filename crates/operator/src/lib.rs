//! The operator: watches the cluster, runs `Workload`s and rolls StatefulSets.
//!
//! ```text
//! watches ─▶ memory (facts, never whole objects) ─wake─▶ reconcile: observe, call a pure function, write
//! ```

mod context;
mod events;
pub mod install;
mod kinds;
mod metrics;
mod rollout;
mod server;
mod settings;
mod watch;
mod workload;

use std::{io, sync::Arc};

use portwarden_model::ListenAddress;
use tokio::signal::unix::{SignalKind, signal};

use crate::context::Context;

/// The image of this version of Portwarden, as `cargo xtask image` names it.
pub const DEFAULT_IMAGE: &str = concat!("portwarden:", env!("CARGO_PKG_VERSION"));
/// Where `install` puts the operator.
pub const DEFAULT_NAMESPACE: &str = "portwarden-system";
/// Where the operator serves its health and metrics.
pub const DEFAULT_METRICS_ADDRESS: &str = ":9435";

/// The operator's command line.
#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Args {
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, env = "PORTWARDEN_METRICS_ADDRESS", value_name = "HOST:PORT", default_value = DEFAULT_METRICS_ADDRESS)]
    pub metrics_address: ListenAddress,

    /// The image of the reloader in new or changed pods
    #[arg(long, env = "PORTWARDEN_SIDECAR_IMAGE", value_name = "IMAGE", default_value = DEFAULT_IMAGE)]
    pub sidecar_image: String,

    /// The namespace of the operator's own ConfigMap, `portwarden`
    #[arg(long, env = "PORTWARDEN_NAMESPACE", default_value = DEFAULT_NAMESPACE)]
    pub namespace: String,
}

/// Why the operator could not start or go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// There is neither a kubeconfig nor a service account.
    #[error("found no cluster to connect to; set KUBECONFIG")]
    NoCluster(#[from] kube::config::InferConfigError),
    /// The kubeconfig cannot be used.
    #[error("cannot set up a client for the API server")]
    Client(#[from] kube::Error),
    /// The health and metrics server failed.
    #[error("cannot serve on {0}; choose another --metrics-address")]
    Serve(ListenAddress, #[source] io::Error),
    /// Signals cannot be handled.
    #[error("cannot listen for signals")]
    Signals(#[source] io::Error),
}

/// Runs until SIGTERM or SIGINT. Every step is safe to cut short, so it then returns at once.
pub async fn run(args: Args) -> Result<(), Error> {
    let address = args.metrics_address.clone();
    let cannot_serve = |error| Error::Serve(address.clone(), error);
    let listener = portwarden_reloader::bind(&address).map_err(cannot_serve)?;
    let mut terminate = signal(SignalKind::terminate()).map_err(Error::Signals)?;
    let context = Arc::new(Context::new(kube::Config::infer().await?, args)?);
    tracing::info!(version = env!("CARGO_PKG_VERSION"), %address, "starting");

    let controllers = async {
        tokio::join!(settings::follow(&context), workload::run(&context), rollout::run(&context));
    };
    tokio::select! {
        result = server::serve(listener, Arc::clone(&context)) => result.map_err(cannot_serve)?,
        () = controllers => {}
        _ = terminate.recv() => {}
        _ = tokio::signal::ctrl_c() => {}
    }
    tracing::info!("stopping");
    Ok(())
}
