//! The init container that holds a pod back until the operator has told it its addresses.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};

/// The kubelet replaces the files through a chain of links, which is simpler to poll than to watch.
const INTERVAL: Duration = Duration::from_millis(100);

/// Waits until none of the downward API's `files` is empty. Returns false if SIGTERM comes first.
pub async fn await_files(files: &[PathBuf]) -> Result<bool> {
    // As PID 1, a process ignores every signal that it does not handle.
    let mut terminate = signal(SignalKind::terminate()).context("cannot start")?;
    for file in files {
        tracing::info!(file = %file.display(), "waiting for the operator to tell this pod its address");
        while !std::fs::metadata(file).is_ok_and(|metadata| metadata.len() > 0) {
            if tokio::time::timeout(INTERVAL, terminate.recv()).await.is_ok() {
                return Ok(false);
            }
        }
    }
    Ok(true)
}
