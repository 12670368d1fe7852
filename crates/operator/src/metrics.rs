//! The operator's Prometheus metrics.

use std::{fmt, sync::Mutex, time::Instant};

use prometheus_client::{
    encoding::prometheus_text,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
        info::Info,
    },
    registry::{Metric, Registry},
};

use crate::lock::lock;

const PREFIX: &str = "portwarden";

/// Labels whose values are known in advance.
type Fixed<const N: usize> = [(&'static str, &'static str); N];

pub(crate) struct Metrics {
    registry: Registry,
    leaders_registry: Mutex<Registry>,
    leading: Gauge,
    reconciles: Family<Fixed<2>, Counter>,
    reconcile_durations: Family<Fixed<1>, Histogram>,
    admissions: Family<Fixed<2>, Counter>,
    admission_durations: Family<Fixed<1>, Histogram>,
    pub watch_errors: Family<[(&'static str, String); 1], Counter>,
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix(PREFIX);
        let version = Info::new([("version", env!("CARGO_PKG_VERSION"))]);
        registry.register("build", "The operator's version", version);
        let to = &mut registry;
        Self {
            leading: add(to, "leader", "Whether this replica leads"),
            reconciles: add(to, "reconciles", "Reconciles by result"),
            reconcile_durations: durations(to, "reconcile_duration_seconds", "Time to reconcile"),
            admissions: add(to, "admissions", "Admission requests by result"),
            admission_durations: durations(to, "admission_duration_seconds", "Time to answer"),
            watch_errors: add(to, "watch_errors", "Failed lists and watches"),
            leaders_registry: Mutex::new(Registry::with_prefix(PREFIX)),
            registry,
        }
    }

    /// Counts and times one reconcile.
    pub async fn measure<T, E>(
        &self,
        controller: &'static str,
        reconcile: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let (start, controller) = (Instant::now(), ("controller", controller));
        let outcome = reconcile.await;
        let result = ("result", if outcome.is_ok() { "ok" } else { "error" });
        let seconds = start.elapsed().as_secs_f64();
        self.reconcile_durations.get_or_create(&[controller]).observe(seconds);
        self.reconciles.get_or_create(&[controller, result]).inc();
        outcome
    }

    pub fn count_admission(&self, webhook: &'static str, result: &'static str, start: Instant) {
        let (webhook, seconds) = (("webhook", webhook), start.elapsed().as_secs_f64());
        self.admission_durations.get_or_create(&[webhook]).observe(seconds);
        self.admissions.get_or_create(&[webhook, ("result", result)]).inc();
    }

    /// Only the leader speaks about the cluster, so what it registered goes when it steps down.
    pub fn show_leading(&self, leading: bool) {
        self.leading.set(leading.into());
        *lock(&self.leaders_registry) = Registry::with_prefix(PREFIX);
    }

    /// A new metric, which is served as `portwarden_<name>` for as long as this replica leads.
    pub fn register<M: Metric + Clone + Default>(&self, name: &str, help: &str) -> M {
        add(&mut lock(&self.leaders_registry), name, help)
    }

    pub fn encode(&self) -> Result<String, fmt::Error> {
        let mut text = String::new();
        prometheus_text::encode(&mut text, &self.registry)?;
        prometheus_text::encode(&mut text, &lock(&self.leaders_registry))?;
        Ok(text)
    }
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

fn durations(registry: &mut Registry, name: &str, help: &str) -> Family<Fixed<1>, Histogram> {
    let buckets: fn() -> _ = || Histogram::new(exponential_buckets(0.0005, 3.0, 10));
    let family = Family::new_with_constructor(buckets);
    registry.register(name, help, family.clone());
    family
}
