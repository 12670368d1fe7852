//! The operator's Prometheus metrics.

use std::{
    fmt,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Instant,
};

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
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let durations = || {
            Family::<_, Histogram>::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.0005, 3.0, 10))
            })
        };
        let mut registry = Registry::with_prefix(PREFIX);
        registry.register(
            "build",
            "The operator's version",
            Info::new([("version", env!("CARGO_PKG_VERSION"))]),
        );
        let to = &mut registry;
        Self {
            leading: add(to, "leader", "Whether this replica leads", Gauge::default()),
            reconciles: add(to, "reconciles", "Reconciles by result", Family::default()),
            reconcile_durations: add(
                to,
                "reconcile_duration_seconds",
                "Time to reconcile",
                durations(),
            ),
            admissions: add(to, "admissions", "Admission requests by result", Family::default()),
            admission_durations: add(
                to,
                "admission_duration_seconds",
                "Time to answer",
                durations(),
            ),
            watch_errors: add(to, "watch_errors", "Failed lists and watches", Family::default()),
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
        self.reconcile_durations
            .get_or_create(&[controller])
            .observe(start.elapsed().as_secs_f64());
        self.reconciles
            .get_or_create(&[controller, ("result", if outcome.is_ok() { "ok" } else { "error" })])
            .inc();
        outcome
    }

    pub fn count_admission(&self, webhook: &'static str, result: &'static str, start: Instant) {
        self.admission_durations
            .get_or_create(&[("webhook", webhook)])
            .observe(start.elapsed().as_secs_f64());
        self.admissions.get_or_create(&[("webhook", webhook), ("result", result)]).inc();
    }

    /// Only the leader speaks about the cluster, so what it registered goes when it steps down.
    pub fn show_leading(&self, leading: bool) {
        self.leading.set(leading.into());
        *self.leaders_registry() = Registry::with_prefix(PREFIX);
    }

    /// Serves `metric` as `portwarden_<name>` for as long as this replica leads.
    pub fn register(&self, name: &str, help: &str, metric: impl Metric) {
        self.leaders_registry().register(name, help, metric);
    }

    fn leaders_registry(&self) -> MutexGuard<'_, Registry> {
        self.leaders_registry.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn encode(&self) -> Result<String, fmt::Error> {
        let mut text = String::new();
        prometheus_text::encode(&mut text, &self.registry)?;
        prometheus_text::encode(&mut text, &self.leaders_registry())?;
        Ok(text)
    }
}
