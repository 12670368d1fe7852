//! The operator: watches the cluster, runs the products' resources, rolls StatefulSets and guards admission.
//!
//! ```text
//! every replica:  watches ─▶ Cluster (facts, not whole objects) ─▶ webhook
//! the leader:     controllers: observe, plan, write
//! ```

mod agent;
mod args;
mod context;
mod events;
mod fleet;
mod health;
pub mod install;
mod inventory;
mod kinds;
mod leader;
mod lock;
mod metrics;
mod names;
mod network;
mod parts;
mod reconcile;
mod rollout;
mod settings;
mod sockets;
mod standings;
mod watch;
mod webhook;

use std::{convert::Infallible, sync::Arc};

use anyhow::Context as _;
use futures::future::{OptionFuture, pending};
use portwarden_connection::ConnectionError;
use portwarden_server::{CertificateSlot, bind, serve, shutdown_signal};

pub use crate::{
    args::{Args, DEFAULT_IMAGE},
    parts::Part,
    webhook::review::Review,
};
use crate::{context::Context, leader::Election};

/// Runs until SIGTERM or SIGINT. Every step is safe to cut short, so it then only hands over its Lease.
pub async fn run(args: Args) -> anyhow::Result<()> {
    anyhow::ensure!(
        args.has(Part::Agent) || !args.has(Part::PodSockets),
        "the part pod-sockets needs the part agent"
    );
    let shutdown = shutdown_signal().context("cannot listen for signals")?;
    let cluster = portwarden_connection::find(None, None).await?;
    let context = Arc::new(Context::new(cluster, args).map_err(ConnectionError::from)?);
    let (args, certificate) = (&context.args, CertificateSlot::ephemeral()?);
    let tls = certificate.tls()?;

    let listener = bind(&args.metrics_address, "--metrics-address")?;
    let health =
        serve(listener, health::routes(&context), args.protect_metrics.then(|| Arc::clone(&tls)));
    let listener = args
        .has(Part::Webhook)
        .then(|| bind(&args.webhook_address, "--webhook-address"))
        .transpose()?;
    let webhook = OptionFuture::from(listener.map(async |listener| {
        tokio::join!(
            serve(listener, webhook::routes(Arc::clone(&context)), Some(tls)),
            webhook::certificate::follow(&context, &certificate)
        )
    }));
    let inventory = when(args.parts.iter().any(|part| part.judges()), async {
        let reports = when(args.has(Part::Agent), agent::reports::follow(&context));
        tokio::join!(settings::follow(&context), inventory::run(&context), reports)
    });

    let parts: Vec<_> = args.parts.iter().map(Part::to_string).collect();
    tracing::info!(version = env!("CARGO_PKG_VERSION"), ?parts, "starting");
    let mut election = Election::new(context.client.clone(), &args.namespace);
    tokio::select! {
        _ = Box::pin(async { tokio::join!(health, webhook, inventory, campaign(&context, &mut election)) }) => {}
        () = shutdown => {}
    }
    tracing::info!("stopping");
    election.resign().await;
    Ok(())
}

/// Does the leader's work whenever this replica leads. It serves the webhook throughout.
async fn campaign(context: &Arc<Context>, election: &mut Election) -> Infallible {
    loop {
        election.lead(Box::pin(leaders_work(context))).await;
        context.metrics.show_leading(false);
        context.update_cluster(portwarden_engine::Cluster::release_all);
    }
}

async fn leaders_work(context: &Arc<Context>) {
    context.metrics.show_leading(true);
    let args = &context.args;
    tokio::join!(
        when(args.has(Part::Rollouts), rollout::run(context)),
        when(args.products().next().is_some(), Box::pin(reconcile::run(context))),
        when(args.has(Part::Agent), Box::pin(agent::run(context))),
        when(args.has(Part::PodSockets), Box::pin(sockets::run(context))),
        when(args.has(Part::NodeNetwork), Box::pin(network::run(context))),
        when(args.has(Part::Webhook), webhook::conflicts::report(context)),
        when(args.has(Part::Webhook), webhook::unrepaired::report(context)),
        when(
            args.has(Part::Webhook) && !args.external_certificate,
            webhook::certificate::manage(context)
        ),
        pending::<()>(),
    );
}

fn when<F: Future>(wanted: bool, work: F) -> OptionFuture<F> {
    wanted.then_some(work).into()
}
