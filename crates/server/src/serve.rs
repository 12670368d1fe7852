//! An HTTP/1.1 server, with or without TLS, that slow clients cannot hold up.

use std::{convert::Infallible, error::Error, sync::Arc, time::Duration};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use rustls::ServerConfig;
use tokio::{
    io,
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than Go's clients keep an idle connection, so that none is closed just as it is reused.
const IDLE_TIMEOUT: Duration = Duration::from_mins(2);
const LINGER: Duration = Duration::from_secs(10);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// Serves `routes` until dropped.
pub async fn serve(
    listener: TcpListener,
    routes: Router,
    tls: Option<Arc<ServerConfig>>,
) -> Infallible {
    loop {
        match listener.accept().await {
            Ok((mut stream, peer)) => {
                let (routes, tls) = (routes.clone(), tls.clone());
                tokio::spawn(async move {
                    match serve_connection(&mut stream, routes, tls).await {
                        Ok(()) => linger(stream).await,
                        Err(error) => tracing::debug!(%peer, %error, "connection failed"),
                    }
                });
            }
            // Such as running out of file descriptors, which passes.
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(ACCEPT_RETRY).await;
            }
        }
    }
}

async fn serve_connection(
    stream: &mut TcpStream,
    routes: Router,
    tls: Option<Arc<ServerConfig>>,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    stream.set_nodelay(true)?;
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT);
    let service = TowerToHyperService::new(routes);
    match tls {
        Some(tls) => {
            let stream =
                timeout(HANDSHAKE_TIMEOUT, TlsAcceptor::from(tls).accept(stream)).await??;
            Ok(http.serve_connection(TokioIo::new(stream), service).await?)
        }
        None => Ok(http.serve_connection(TokioIo::new(stream), service).await?),
    }
}

/// Discards what the client still sends. Closing with unread data resets the connection, and the
/// client then loses an early answer, such as the refusal of its body (RFC 9112, section 9.6).
async fn linger(mut stream: TcpStream) {
    // However this ends, all that is left to do is to close.
    let _ = timeout(LINGER, io::copy(&mut stream, &mut io::sink())).await;
}

#[cfg(test)]
mod tests {
    use axum::{body::Bytes, routing::post};
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn a_client_that_is_still_sending_gets_its_refusal() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(serve(listener, Router::new().route("/", post(async |_: Bytes| ())), None));

        // More than the server takes and the kernel's buffers hold together.
        let body = vec![b' '; 64 << 20];
        for (path, status) in [("/", "413"), ("/elsewhere", "404")] {
            let mut client = TcpStream::connect(address).await.unwrap();
            let head = format!("POST {path} HTTP/1.1\r\nContent-Length: {}\r\n\r\n", body.len());
            client.write_all(head.as_bytes()).await.unwrap();
            client.write_all(&body).await.unwrap();
            let mut answer = String::new();
            client.read_to_string(&mut answer).await.unwrap();
            assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{answer}");
        }
    }
}
