//! Connections to the program, which may expect the PROXY protocol.

use std::{
    io,
    net::{IpAddr, SocketAddr},
};

use http::Uri;
use tokio::{io::AsyncWriteExt, net::TcpStream};

/// The signature, then version 2 and the command PROXY.
const PREAMBLE: &[u8] = b"\r\n\r\n\0\r\nQUIT\n\x21";

pub async fn dial(url: Uri, proxy_protocol: bool) -> io::Result<TcpStream> {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let default_port = if url.scheme_str() == Some("https") { 443 } else { 80 };
    let mut stream = TcpStream::connect((host, url.port_u16().unwrap_or(default_port))).await?;
    if proxy_protocol {
        stream.write_all(&header(stream.local_addr()?, stream.peer_addr()?)).await?;
    }
    Ok(stream)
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
