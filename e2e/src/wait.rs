use std::time::{Duration, Instant};

use anyhow::{Result, bail};

/// Long enough for a pod to start on a machine that is busy with other things.
const TIMEOUT: Duration = Duration::from_secs(150);

/// Observes until the observation succeeds, and returns it. On timeout, panics with the last error.
#[track_caller]
pub fn eventually<T>(what: &str, observe: impl FnMut() -> Result<T>) -> T {
    eventually_within(TIMEOUT, what, observe)
}

/// [`eventually`], for what takes longer than a few pods do to start.
#[track_caller]
pub fn eventually_within<T>(
    timeout: Duration,
    what: &str,
    observe: impl FnMut() -> Result<T>,
) -> T {
    match observe_for(timeout, what, observe) {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

/// [`eventually`], with an error in place of the panic.
pub fn try_eventually<T>(what: &str, observe: impl FnMut() -> Result<T>) -> Result<T> {
    observe_for(TIMEOUT, what, observe)
}

fn observe_for<T>(
    timeout: Duration,
    what: &str,
    mut observe: impl FnMut() -> Result<T>,
) -> Result<T> {
    let start = Instant::now();
    loop {
        match observe() {
            Ok(value) => return Ok(value),
            Err(last) if start.elapsed() > timeout => {
                bail!("waited {timeout:?} until {what}; last seen: {last:#}")
            }
            // Poll less often as the wait grows.
            Err(_) => std::thread::sleep(
                (start.elapsed() / 5).clamp(Duration::from_millis(100), Duration::from_secs(2)),
            ),
        }
    }
}
