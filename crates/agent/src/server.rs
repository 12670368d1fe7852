//! `/metrics` on one address; `/healthz` and `/readyz` on another.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
use kube::Client;
use portwarden_server::{CertificateSlot, bind, protect, serve};
use prometheus_client::encoding::prometheus_text;

use crate::{Args, BindAddress, metrics};

/// Binds at once, and serves for as long as the result is polled.
pub(crate) fn start(
    args: &Args,
    state: &Arc<metrics::State>,
    client: Client,
) -> anyhow::Result<impl Future + use<>> {
    let (mut page, mut tls) = (Router::new().route("/metrics", get(page)), None);
    if args.protect_metrics {
        (page, tls) = (protect(page, client), Some(CertificateSlot::ephemeral()?.tls()?));
    }
    let health = Router::new().route("/healthz", get(async || "ok\n")).route("/readyz", get(ready));
    let on = |BindAddress(address): &BindAddress, flag, routes: Router<_>, tls| {
        let listener = address.as_ref().map(|address| bind(address, flag)).transpose()?;
        let routes = routes.with_state(Arc::clone(state));
        anyhow::Ok(async move { Some(serve(listener?, routes, tls).await) })
    };
    let page = on(&args.settings.metrics_address, "--metrics-address", page, tls)?;
    let health = on(&args.settings.health_address, "--health-address", health, None)?;
    Ok(async { tokio::join!(page, health) })
}

/// A new version that cannot report stops its own rollout. An outage later on makes no pod unready.
async fn ready(State(state): State<Arc<metrics::State>>) -> (StatusCode, &'static str) {
    if state.writes.get() > 0 {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "no report has been written yet\n")
    }
}

async fn page(State(state): State<Arc<metrics::State>>) -> Result<impl IntoResponse, StatusCode> {
    let text = metrics::encode(&state).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], text))
}
