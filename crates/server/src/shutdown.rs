//! The signals that end a long-running command.

use std::io;

use tokio::signal::unix::{SignalKind, signal};

/// Handles SIGTERM and SIGINT from now on, and completes at the first. PID 1 ignores a signal that it does not handle.
pub fn shutdown_signal() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
