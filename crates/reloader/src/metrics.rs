//! The reloader's own metrics, and its routes `/health` and `/metrics`.

use std::sync::Arc;

use axum::{Router, routing::get};
use http::{StatusCode, header::CONTENT_TYPE};
use prometheus_client::{
    encoding::prometheus_text,
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::{Metric, Registry},
};

use crate::{
    progress::Outcome,
    report::{ConfigHash, Report, Standing},
};

const RESULTS: [&str; 3] = ["accepted", "rejected", "failed"];

pub struct Metrics {
    registry: Registry,
    running: Family<[(&'static str, String); 1], Gauge>,
    current: Gauge,
    reloads: Family<[(&'static str, &'static str); 1], Counter>,
    api_errors: Counter,
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("portwarden_reloader");
        let page = &mut registry;
        let metrics = Self {
            running: add(page, "config_info", "The hash of the config that the program runs"),
            current: add(page, "config_current", "Whether the program runs the newest config"),
            reloads: add(page, "reloads", "Attempts to reload, by result"),
            api_errors: add(page, "api_errors", "Failures to follow the Secret or ConfigMap"),
            registry,
        };
        // `increase` misses the first count of a series that was not there at 0.
        for result in RESULTS {
            drop(metrics.reloads.get_or_create(&[("result", result)]));
        }
        metrics
    }

    pub fn show(&self, report: &Report, wanted: ConfigHash) {
        self.running.clear();
        if let Some(hash) = report.running {
            self.running.get_or_create(&[("hash", hash.to_string())]).set(1);
        }
        let is_current = report.standing(wanted) == Standing::Current;
        self.current.set((is_current && report.rejected_volumes.is_empty()).into());
    }

    pub fn count_reload(&self, outcome: &Outcome) {
        let [accepted, rejected, failed] = RESULTS;
        let result = match outcome {
            Outcome::Accepted => accepted,
            Outcome::Refused(_) | Outcome::Unusable(_) => rejected,
            Outcome::Failed(_) | Outcome::Down(_) => failed,
        };
        self.reloads.get_or_create(&[("result", result)]).inc();
    }

    pub fn count_api_error(&self) {
        self.api_errors.inc();
    }

    /// `/health` says only that the reloader runs: a bad config must not take a pod that still works out of service.
    pub fn routes(self: Arc<Self>) -> Router {
        let page = move || async move {
            // The classic text format, which every scraper reads.
            let mut text = String::new();
            prometheus_text::encode(&mut text, &self.registry)
                .map(|()| ([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], text))
                .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
        };
        Router::new().route("/health", get(async || "ok\n")).route("/metrics", get(page))
    }
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}
