//! The reloader's own metrics.

use std::fmt;

use prometheus_client::{
    encoding::prometheus_text,
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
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
        let mut metrics = Self {
            registry: Registry::with_prefix("portwarden_reloader"),
            running: Family::default(),
            current: Gauge::default(),
            reloads: Family::default(),
            api_errors: Counter::default(),
        };
        let Self { registry, running, current, reloads, api_errors } = &mut metrics;
        registry.register(
            "config_info",
            "The hash of the config that the program runs",
            running.clone(),
        );
        registry.register(
            "config_current",
            "Whether the program runs the newest config",
            current.clone(),
        );
        registry.register("reloads", "Attempts to reload, by result", reloads.clone());
        registry.register(
            "api_errors",
            "Failures to follow the Secret or ConfigMap",
            api_errors.clone(),
        );
        // `increase` misses the first count of a series that was not there at 0.
        for result in RESULTS {
            drop(reloads.get_or_create(&[("result", result)]));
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

    /// In the classic text format, which every scraper reads.
    pub fn encode(&self) -> Result<String, fmt::Error> {
        let mut page = String::new();
        prometheus_text::encode(&mut page, &self.registry).map(|()| page)
    }
}
