//! `/metrics` on one address; `/healthz` and `/readyz` on another. The metrics are a few counts, and tell no secret.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::{
    Router, extract,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
use portwarden_agent::BindAddress;
use portwarden_network::Settings;
use portwarden_server::{bind, serve};
use prometheus_client::{encoding::prometheus_text, metrics::counter::Counter, registry::Registry};
use tokio::sync::Notify;

use crate::Counters;

/// What the agent's loop shares with the servers.
pub(crate) struct State {
    /// Ends the loop's wait.
    pub wake: Notify,
    registry: Registry,
    failures: Counter,
    has_reported: AtomicBool,
}

impl State {
    pub fn new(Counters { kept, repaired, undone }: Counters) -> Self {
        let (mut registry, failures) =
            (Registry::with_prefix("portwarden_network"), Counter::default());
        registry.register("changes", "Changes that were kept", kept);
        registry.register("repairs", "Repairs of drift that were kept", repaired);
        registry.register("undos", "Changes and repairs that were undone", undone);
        registry.register("report_errors", "Reports that were not written", failures.clone());
        Self { wake: Notify::new(), registry, failures, has_reported: AtomicBool::new(false) }
    }

    pub fn note(&self, is_published: anyhow::Result<bool>) {
        match is_published {
            Ok(is_published) => _ = self.has_reported.fetch_or(is_published, Ordering::Relaxed),
            Err(error) => {
                self.failures.inc();
                tracing::warn!("cannot write the report: {error:#}");
            }
        }
    }
}

/// Binds at once, and serves for as long as the result is polled.
pub(crate) fn start(
    settings: &Settings,
    state: &Arc<State>,
) -> anyhow::Result<impl Future + use<>> {
    let on = |BindAddress(address): &BindAddress, flag, routes: Router<_>| {
        let listener = address.as_ref().map(|address| bind(address, flag)).transpose()?;
        let routes = routes.with_state(Arc::clone(state));
        anyhow::Ok(async move { Some(serve(listener?, routes, None).await) })
    };
    let health = Router::new().route("/healthz", get(async || "ok\n")).route("/readyz", get(ready));
    let health = on(&settings.health_address, "--health-address", health)?;
    let page = on(
        &settings.metrics_address,
        "--metrics-address",
        Router::new().route("/metrics", get(page)),
    )?;
    Ok(async { tokio::join!(page, health) })
}

/// A new version that cannot report stops its own rollout. An outage later on makes no pod unready.
async fn ready(extract::State(state): extract::State<Arc<State>>) -> (StatusCode, &'static str) {
    if state.has_reported.load(Ordering::Relaxed) {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "no report has been written yet\n")
    }
}

async fn page(
    extract::State(state): extract::State<Arc<State>>,
) -> Result<impl IntoResponse, StatusCode> {
    let mut text = String::new();
    prometheus_text::encode(&mut text, &state.registry)
        .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], text))
}
