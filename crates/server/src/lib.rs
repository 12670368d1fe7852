//! Serves health, metrics and webhooks: sockets, TLS, and who may read.

mod access;
mod certificate;
mod serve;
mod shutdown;
mod socket;

pub use access::protect;
pub use certificate::{Certificate, CertificateError, CertificateSlot, provider};
pub use serve::serve;
pub use shutdown::shutdown_signal;
pub use socket::{BindError, bind};
