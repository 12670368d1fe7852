//! The reloader's errors.

use std::{io, path::PathBuf};

/// The cause of a fault that is only logged or reported.
pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why the reloader could not start. Once it runs, it reports faults and tries again.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// `--source-dir` or a `--copy-dir` could not be read.
    #[error("cannot read the config in {}", .0.display())]
    Source(PathBuf, #[source] io::Error),
    /// `--output-dir` or `--state-dir` could not be written.
    #[error("cannot write to {}", .0.display())]
    Write(PathBuf, #[source] io::Error),
    /// The first config cannot be turned into files.
    #[error("cannot use the config: {0}")]
    Config(String),
    /// `--listen-address` could not be bound.
    #[error(transparent)]
    Bind(#[from] portwarden_server::BindError),
    /// The sidecar was not told how to reach the program.
    #[error("give --reload-url or --signal, or --once")]
    NoTrigger,
    /// No key could be made for the hashes.
    #[error("the system gives no random bytes")]
    NoRandomness,
    /// The process could not be set up.
    #[error("cannot start")]
    Start(#[source] io::Error),
}
