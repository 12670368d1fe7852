//! `/healthz`, `/readyz` and `/metrics`.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};

use crate::{Part, context::Context};

pub(crate) fn routes(context: &Arc<Context>) -> Router {
    let mut routes = Router::new().route("/metrics", get(metrics));
    if context.args.protect_metrics {
        routes = portwarden_server::protect(routes, context.client.clone());
    }
    routes
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .with_state(Arc::clone(context))
}

async fn ready(State(context): State<Arc<Context>>) -> (StatusCode, String) {
    let mut awaited = context.watches.pending();
    if context.args.has(Part::Webhook) && context.certificate.borrow().is_none() {
        awaited.push("a certificate".to_owned());
    }
    if awaited.is_empty() {
        (StatusCode::OK, "ok\n".to_owned())
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, format!("waiting for {}\n", awaited.join(", ")))
    }
}

async fn metrics(State(context): State<Arc<Context>>) -> Result<impl IntoResponse, StatusCode> {
    let text = context.metrics.encode().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}
