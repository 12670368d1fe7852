//! The state that the sampling loop shares with the servers.

use std::sync::{Mutex, MutexGuard, PoisonError};

use prometheus_client::metrics::counter::Counter;

use crate::{MemoryLimit, Sample};

#[derive(Default)]
pub(crate) struct State {
    latest: Mutex<Option<(Sample, MemoryLimit)>>,
    pub writes: Counter,
    pub failures: Counter,
}

impl State {
    pub fn set_latest(&self, sample: &Sample, limit: MemoryLimit) {
        *self.latest() = Some((sample.clone(), limit));
    }

    pub fn latest(&self) -> MutexGuard<'_, Option<(Sample, MemoryLimit)>> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
