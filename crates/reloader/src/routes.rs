//! `/health` and `/metrics`.

use std::sync::Arc;

use axum::{Router, routing::get};
use http::{StatusCode, header::CONTENT_TYPE};
use prometheus_client::encoding::prometheus_text;

use crate::metrics::Metrics;

/// `/health` says only that the reloader runs: a bad config must not take a pod that still works out of service.
pub fn of(metrics: Arc<Metrics>) -> Router {
    let page = move || async move {
        let page = metrics.encode().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
        page.map(|page| ([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], page))
    };
    Router::new().route("/health", get(async || "ok\n")).route("/metrics", get(page))
}
