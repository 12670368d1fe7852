//! The agent's errors.

use std::io;

use portwarden_server::CertificateError;

use crate::SettingError;

/// Why the agent could not start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It does not know where it runs.
    #[error("name the node with --node or NODE_NAME")]
    NoNode,
    /// Its settings contradict each other.
    #[error(transparent)]
    Settings(#[from] SettingError),
    /// There is no cluster, or no client for it.
    #[error(transparent)]
    Connection(#[from] portwarden_connection::ConnectionError),
    /// An address cannot be bound.
    #[error(transparent)]
    Bind(#[from] portwarden_server::BindError),
    /// TLS cannot be set up.
    #[error(transparent)]
    Certificate(#[from] CertificateError),
    /// Signals cannot be handled.
    #[error("cannot listen for signals")]
    Signals(#[source] io::Error),
}
