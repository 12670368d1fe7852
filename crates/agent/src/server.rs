//! `/metrics` on one address; `/healthz` and `/readyz` on another.

use std::{future::pending, sync::Arc};

use axum::{
    Router, extract,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
use kube::Client;
use portwarden_server::{BindError, CertificateSlot, bind, protect, serve};
use prometheus_client::encoding::prometheus_text;
use tokio::net::TcpListener;

use crate::{Args, BindAddress, metrics, state::State};

/// Binds at once, and serves for as long as the result is polled.
pub(crate) fn start(
    args: &Args,
    state: &Arc<State>,
    client: Client,
) -> anyhow::Result<impl Future + use<>> {
    let (mut page, mut tls) = (Router::new().route("/metrics", get(page)), None);
    if args.protect_metrics {
        (page, tls) = (protect(page, client), Some(CertificateSlot::ephemeral()?.tls()?));
    }
    let health = Router::new().route("/healthz", get(async || "ok\n")).route("/readyz", get(ready));
    let on = |listener: Option<TcpListener>, routes: Router<Arc<State>>, tls| {
        let routes = routes.with_state(Arc::clone(state));
        async move {
            match listener {
                Some(listener) => serve(listener, routes, tls).await,
                None => pending().await,
            }
        }
    };
    let page = on(listen(&args.settings.metrics_address, "--metrics-address")?, page, tls);
    let health = on(listen(&args.settings.health_address, "--health-address")?, health, None);
    Ok(async { tokio::join!(page, health) })
}

fn listen(address: &BindAddress, flag: &'static str) -> Result<Option<TcpListener>, BindError> {
    address.0.as_ref().map(|address| bind(address, flag)).transpose()
}

/// A new version that cannot report stops its own rollout. An outage later on makes no pod unready.
async fn ready(extract::State(state): extract::State<Arc<State>>) -> (StatusCode, &'static str) {
    if state.writes.get() > 0 {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "no report has been written yet\n")
    }
}

async fn page(
    extract::State(state): extract::State<Arc<State>>,
) -> Result<impl IntoResponse, StatusCode> {
    let text = metrics::encode(&state).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], text))
}
