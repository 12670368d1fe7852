//! Instants and waits.

/// An instant, in whole seconds since the Unix epoch, which is as fine as Kubernetes records it.
pub type Seconds = i64;

/// The first instant at which `wait` has surely passed. Timestamps are rounded down, hence the extra second.
pub(crate) fn end_of(since: Seconds, wait: u32) -> Seconds {
    if wait == 0 { Seconds::MIN } else { since.saturating_add(Seconds::from(wait) + 1) }
}
