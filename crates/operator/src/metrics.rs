//! The operator's Prometheus metrics.

use std::{
    fmt,
    sync::{Mutex, PoisonError},
    time::Instant,
};

use prometheus_client::{
    encoding::{EncodeLabelSet, text::encode},
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
        info::Info,
    },
    registry::{Metric, Registry},
};

pub(crate) struct Metrics {
    registry: Mutex<Registry>,
    reconciles: Family<Outcome, Counter>,
    durations: Family<Controller, Histogram>,
    watch_errors: Family<Watch, Counter>,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
struct Outcome {
    controller: &'static str,
    result: &'static str,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
struct Controller {
    controller: &'static str,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
struct Watch {
    watch: String,
}

impl Default for Metrics {
    fn default() -> Self {
        let metrics = Self {
            registry: Mutex::new(Registry::with_prefix("portwarden")),
            reconciles: Family::default(),
            durations: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.005, 3.0, 8))
            }),
            watch_errors: Family::default(),
        };
        metrics.register(
            "build",
            "The operator's version",
            Info::new([("version", env!("CARGO_PKG_VERSION"))]),
        );
        metrics.register("reconciles", "Reconciles by their result", metrics.reconciles.clone());
        metrics.register(
            "reconcile_duration_seconds",
            "How long reconciles take",
            metrics.durations.clone(),
        );
        metrics.register("watch_errors", "Failed lists and watches", metrics.watch_errors.clone());
        metrics
    }
}

impl Metrics {
    /// Serves `metric` as `portwarden_<name>`.
    pub fn register(&self, name: &str, help: &str, metric: impl Metric) {
        self.registry.lock().unwrap_or_else(PoisonError::into_inner).register(name, help, metric);
    }

    /// Counts and times one reconcile.
    pub async fn measure<T, E>(
        &self,
        controller: &'static str,
        reconcile: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let start = Instant::now();
        let outcome = reconcile.await;
        self.durations
            .get_or_create(&Controller { controller })
            .observe(start.elapsed().as_secs_f64());
        let result = if outcome.is_ok() { "ok" } else { "error" };
        self.reconciles.get_or_create(&Outcome { controller, result }).inc();
        outcome
    }

    pub fn count_watch_error(&self, watch: &str) {
        self.watch_errors.get_or_create(&Watch { watch: watch.to_owned() }).inc();
    }

    pub fn encode(&self) -> Result<String, fmt::Error> {
        let mut text = String::new();
        encode(&mut text, &self.registry.lock().unwrap_or_else(PoisonError::into_inner))?;
        Ok(text)
    }
}
