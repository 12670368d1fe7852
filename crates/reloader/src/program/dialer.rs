//! Connections to the program, which may expect the PROXY protocol.

use std::{
    io,
    net::{IpAddr, SocketAddr},
    task::{Context, Poll},
};

use futures::{FutureExt, TryFutureExt, future::BoxFuture};
use http::Uri;
use hyper_util::rt::TokioIo;
use tokio::{io::AsyncWriteExt, net::TcpStream};

/// The signature, then version 2 and the command PROXY.
const PREAMBLE: &[u8] = b"\r\n\r\n\0\r\nQUIT\n\x21";

#[derive(Clone, Copy)]
pub struct Dialer {
    pub proxy_protocol: bool,
}

impl Dialer {
    pub async fn dial(self, url: Uri) -> io::Result<TcpStream> {
        let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
        let default_port = if url.scheme_str() == Some("https") { 443 } else { 80 };
        let mut stream = TcpStream::connect((host, url.port_u16().unwrap_or(default_port))).await?;
        if self.proxy_protocol {
            stream.write_all(&header(stream.local_addr()?, stream.peer_addr()?)).await?;
        }
        Ok(stream)
    }
}

impl tower_service::Service<Uri> for Dialer {
    type Response = TokioIo<TcpStream>;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, url: Uri) -> Self::Future {
        self.dial(url).map_ok(TokioIo::new).boxed()
    }
}

fn header(from: SocketAddr, to: SocketAddr) -> Vec<u8> {
    let octets = |address: SocketAddr| match address.ip() {
        IpAddr::V4(ip) => ip.octets().to_vec(),
        IpAddr::V6(ip) => ip.octets().to_vec(),
    };
    // TCP over that IP family, and the length of what follows.
    let family = if to.is_ipv4() { [0x11, 0, 12] } else { [0x21, 0, 36] };
    let ports = [from.port().to_be_bytes(), to.port().to_be_bytes()].concat();
    [PREAMBLE, &family, &octets(from), &octets(to), &ports].concat()
}
