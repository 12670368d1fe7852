//! `/healthz`, `/readyz` and `/metrics`.

use std::{io, sync::Arc};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
use tokio::net::TcpListener;

use crate::context::Context;

pub(crate) async fn serve(listener: TcpListener, context: Arc<Context>) -> io::Result<()> {
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .with_state(context);
    axum::serve(listener, routes).await
}

async fn ready(State(context): State<Arc<Context>>) -> (StatusCode, String) {
    match context.readiness.pending().as_slice() {
        [] => (StatusCode::OK, "ok\n".to_owned()),
        pending => {
            (StatusCode::SERVICE_UNAVAILABLE, format!("still listing: {}\n", pending.join(", ")))
        }
    }
}

async fn metrics(State(context): State<Arc<Context>>) -> Result<impl IntoResponse, StatusCode> {
    let text = context.metrics.encode().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}
