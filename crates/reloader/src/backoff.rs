//! Delays between tries.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

/// Delays that double from `first` up to `longest`, without end.
pub const fn doubling(first: Duration, longest: Duration) -> ExponentialBuilder {
    ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest).without_max_times()
}

/// The delay after try number `tries`, counted from 1. Callers keep a count, which they can store and reset.
pub fn after(backoff: ExponentialBuilder, tries: u32) -> Duration {
    // No delay still grows after 32 doublings.
    backoff.build().take(tries.clamp(1, 32) as usize).last().unwrap_or_default()
}
