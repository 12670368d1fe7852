use std::time::{Duration, Instant};

use anyhow::Result;

/// Long enough for a pod to start on a machine that is busy with other things.
const PATIENCE: Duration = Duration::from_secs(150);

/// Observes until the observation succeeds, and returns it. On timeout, panics with the last error.
#[track_caller]
pub fn eventually<T>(what: &str, observe: impl FnMut() -> Result<T>) -> T {
    eventually_within(PATIENCE, what, observe)
}

/// [`eventually`], for what takes longer than a few pods do to start.
#[track_caller]
pub fn eventually_within<T>(
    patience: Duration,
    what: &str,
    mut observe: impl FnMut() -> Result<T>,
) -> T {
    let start = Instant::now();
    loop {
        match observe() {
            Ok(value) => return value,
            Err(last) if start.elapsed() > patience => {
                panic!("waited {patience:?} until {what}; last seen: {last:#}")
            }
            // The longer it has taken, the less there is to gain from asking often.
            Err(_) => std::thread::sleep(
                (start.elapsed() / 5).clamp(Duration::from_millis(100), Duration::from_secs(2)),
            ),
        }
    }
}
