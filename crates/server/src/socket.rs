//! Binds a listen address.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
};

use portwarden_model::{Host, ListenAddress};
use socket2::{Domain, Socket, Type};
use tokio::net::TcpListener;

const BACKLOG: i32 = 128;

/// An address cannot be bound.
#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}; choose another {flag}")]
pub struct BindError {
    address: ListenAddress,
    flag: &'static str,
    source: io::Error,
}

/// Listens on the `address` that `flag` gave. No host means both IP families, or IPv4 alone on a node without IPv6.
pub fn bind(address: &ListenAddress, flag: &'static str) -> Result<TcpListener, BindError> {
    listen_dual_stack(address).map_err(|source| BindError {
        address: address.clone(),
        flag,
        source,
    })
}

fn listen_dual_stack(address: &ListenAddress) -> io::Result<TcpListener> {
    let unexpanded =
        || io::Error::new(io::ErrorKind::InvalidInput, "the variable in it was not expanded");
    let port = address.port().get();
    match listen(address.host().ip().ok_or_else(unexpanded)?, port) {
        Err(error) if *address.host() == Host::Any && error.kind() != io::ErrorKind::AddrInUse => {
            listen(Ipv4Addr::UNSPECIFIED.into(), port)
        }
        result => result,
    }
}

fn listen(ip: IpAddr, port: u16) -> io::Result<TcpListener> {
    let address = SocketAddr::new(ip, port);
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if ip.is_ipv6() {
        // Whatever the node's `net.ipv6.bindv6only` says.
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    TcpListener::from_std(socket.into())
}
