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
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than Go's clients keep an idle connection, so that none is closed just as it is reused.
const IDLE_TIMEOUT: Duration = Duration::from_mins(2);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// Serves `routes` until dropped.
pub async fn serve(
    listener: TcpListener,
    routes: Router,
    tls: Option<Arc<ServerConfig>>,
) -> Infallible {
    loop {
        match listener.accept().await {
            Ok((stream, peer)) => {
                let connection = converse(stream, routes.clone(), tls.clone());
                tokio::spawn(async move {
                    connection
                        .await
                        .inspect_err(|error| tracing::debug!(%peer, %error, "connection failed"))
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

async fn converse(
    stream: TcpStream,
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
