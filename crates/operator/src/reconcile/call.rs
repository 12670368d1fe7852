//! Makes a plan's calls to pods.
//!
//! They go straight to the pod, as the API server's proxy passes on neither a password nor a client certificate.

mod tls;

use std::time::Duration;

use http::header::{AUTHORIZATION, CONTENT_TYPE, HOST};
use http_body_util::{BodyExt, Limited};
use hyper_util::rt::TokioIo;
use kube::client::Body;
use portwarden_model::base64;
use portwarden_plan::{Call, NoReply, Reply};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};

const TIMEOUT: Duration = Duration::from_secs(8);
const LARGEST_ANSWER: usize = 32 << 20;

/// Follows no redirect: only the plan chooses whom to ask.
pub(super) async fn make(call: &Call) -> Result<Reply, NoReply> {
    let reply = tokio::time::timeout(TIMEOUT, connect(call)).await;
    let reply = reply.unwrap_or(Err(NoReply::Timeout));
    tracing::debug!(outcome = ?reply.as_ref().map(|reply| reply.status), "{call}");
    reply
}

async fn connect(call: &Call) -> Result<Reply, NoReply> {
    let peer = &call.peer;
    let stream = TcpStream::connect(peer.address).await.map_err(because(NoReply::Connection))?;
    match &peer.tls {
        Some(settings) => exchange(call, tls::connect(stream, &peer.host, settings).await?).await,
        None => exchange(call, stream).await,
    }
}

async fn exchange(
    call: &Call,
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> Result<Reply, NoReply> {
    let peer = &call.peer;
    let mut request = http::Request::builder()
        .method(call.method)
        .uri(&call.path)
        .header(HOST, format!("{}:{}", peer.host, peer.address.port()))
        .header(CONTENT_TYPE, "application/json");
    if let Some(login) = &peer.login {
        request = request.header(AUTHORIZATION, format!("Basic {}", base64::encode(login)));
    }
    let request = request.body(Body::from(call.body.clone().into_bytes()));
    let request = request.map_err(because(NoReply::Connection))?;

    let handshake = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await;
    let (mut sender, connection) = handshake.map_err(because(NoReply::Connection))?;
    // The connection ends once the sender is dropped.
    let reply = async move {
        let response = sender.send_request(request).await.map_err(because(NoReply::Answer))?;
        let status = response.status().as_u16();
        let body = Limited::new(response.into_body(), LARGEST_ANSWER).collect().await;
        Ok(Reply { status, body: body.map_err(because(NoReply::Answer))?.to_bytes().into() })
    };
    tokio::join!(reply, connection).0
}

/// The details vary from one try to the next, so only the log gets them.
fn because<E: std::fmt::Display>(why: NoReply) -> impl Fn(E) -> NoReply {
    move |error| {
        tracing::debug!(%error, "{why}");
        why
    }
}

#[cfg(test)]
mod tests {
    use axum::{Router, extract::Request, response::Redirect, routing::any};
    use portwarden_plan::{Peer, PeerTls};
    use portwarden_server::{Certificate, CertificateSlot, serve};

    use super::*;

    fn certificate(name: &str) -> Certificate {
        Certificate::self_signed(name, Duration::from_mins(5)).unwrap()
    }

    /// The status and body of a call to a server that has `certificate`.
    async fn call(
        certificate: &Certificate,
        path: &str,
        trust: [&[u8]; 2],
    ) -> Result<(u16, String), NoReply> {
        let echo = async |request: Request| format!("{:?}", request.headers()[AUTHORIZATION]);
        let away = async || Redirect::temporary("/echo");
        let routes = Router::new().route("/echo", any(echo)).route("/away", any(away));
        let slot = CertificateSlot::ephemeral().unwrap();
        slot.set(certificate).unwrap();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let [authorities, served] = trust.map(<[u8]>::to_vec);
        let peer = Peer {
            address: listener.local_addr().unwrap(),
            host: "db-0.db".to_owned(),
            login: Some(b"me:secret".to_vec()),
            tls: Some(PeerTls { authorities, served, identity: None }),
        };
        let call = Call { peer, method: "PUT", path: path.to_owned(), body: "{}".to_owned() };
        tokio::select! {
            _ = serve(listener, routes, Some(slot.tls().unwrap())) => unreachable!(),
            reply = make(&call) => reply.map(|reply| (reply.status, String::from_utf8(reply.body).unwrap())),
        }
    }

    #[tokio::test]
    async fn a_login_goes_only_to_a_pod_that_is_trusted() {
        let [own, misnamed, stranger] = ["db-0.db", "other", "db-0.db"].map(certificate);
        let answered = Ok((200, "\"Basic bWU6c2VjcmV0\"".to_owned()));
        assert_eq!(call(&own, "/echo", [&own.chain, b""]).await, answered);
        assert_eq!(call(&misnamed, "/echo", [b"", &misnamed.chain]).await, answered);
        for (server, authority) in [(&stranger, &own), (&misnamed, &misnamed)] {
            let trust = [&authority.chain[..], &own.chain];
            assert_eq!(call(server, "/echo", trust).await, Err(NoReply::Handshake));
        }
    }

    #[tokio::test]
    async fn a_redirect_is_not_followed() {
        let own = certificate("db-0.db");
        assert_eq!(call(&own, "/away", [&own.chain, b""]).await, Ok((307, String::new())));
    }
}
