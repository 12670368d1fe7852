//! Requests to a program's own HTTP API.

use std::{fmt, net::SocketAddr};

/// One request to a pod.
///
/// It may change the program's state. A plan asks for such a call only once it has decided, and reads the reply to
/// report it. A reconcile makes each call once, however often its plan runs.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Call {
    /// Whom to ask.
    pub peer: Peer,
    /// Such as `GET`.
    pub method: &'static str,
    /// With its query.
    pub path: String,
    /// It is sent as JSON.
    pub body: String,
}

/// A pod's port, and how to speak to it. It has no `Debug`, as it holds credentials.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Peer {
    /// The pod's address and the port.
    pub address: SocketAddr,
    /// Its DNS name, which its certificate must have.
    pub host: String,
    /// `USER:PASSWORD`, for basic authentication.
    pub login: Option<Vec<u8>>,
    /// `None` for plain HTTP.
    pub tls: Option<PeerTls>,
}

/// Whom to trust, and what to show. All of it is PEM.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct PeerTls {
    /// The authorities that may vouch for the pod.
    pub authorities: Vec<u8>,
    /// The chain that the pod was given. Its first certificate is trusted whoever signed it, and for any name.
    pub served: Vec<u8>,
    /// A client certificate and its key.
    pub identity: Option<[Vec<u8>; 2]>,
}

/// What a pod answered. It has no `Debug`, as the body may quote a credential.
pub struct Reply {
    /// The HTTP status.
    pub status: u16,
    /// The whole body.
    pub body: Vec<u8>,
}

/// Why a call got no answer. The text is the same for each try, so that a status can hold it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum NoReply {
    #[error("the connection failed")]
    Connection,
    #[error("no answer came in time")]
    Timeout,
    #[error("the TLS handshake failed")]
    Handshake,
    #[error("a certificate or key for it is not usable PEM")]
    Credentials,
    #[error("its answer broke off, or is too large")]
    Answer,
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} to {}", self.method, self.path, self.peer.host)
    }
}
