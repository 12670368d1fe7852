use std::{fmt, net::IpAddr};

use crate::{Host, Port, Protocol};

/// What a program asks the kernel for when it listens.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Socket {
    /// The address.
    pub host: Host,
    /// The port.
    pub port: Port,
    /// The protocol.
    pub protocol: Protocol,
}

/// Whether the second of two sockets in one network namespace fails to bind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Collision {
    /// Both bind.
    Never,
    /// It depends on an address that is not known.
    Possible,
    /// The second gets "address already in use".
    Certain,
}

impl Socket {
    /// The Linux kernel's verdict on binding both, without `SO_REUSEPORT`.
    pub fn collision(&self, other: &Self) -> Collision {
        if (self.port, self.protocol) != (other.port, other.protocol) {
            return Collision::Never;
        }
        match (self.host.ip(), other.host.ip()) {
            (Some(a), Some(b)) if covers(&self.host, b) || covers(&other.host, a) => {
                Collision::Certain
            }
            (Some(_), Some(_)) => Collision::Never,
            (Some(_), None) => collision_with_unknown(&self.host, &other.host),
            (None, Some(_)) => collision_with_unknown(&other.host, &self.host),
            (None, None) if self.host == other.host => Collision::Certain,
            (None, None) => Collision::Possible,
        }
    }
}

impl fmt::Display for Socket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}/{}", self.host, self.port, self.protocol)
    }
}

fn covers(host: &Host, other: IpAddr) -> bool {
    match host.ip() {
        _ if *host == Host::AnyV6Only => other.is_ipv6(),
        Some(ip) if ip.is_unspecified() => ip.is_ipv6() || other.is_ipv4(),
        ip => ip == Some(other),
    }
}

fn collision_with_unknown(known: &Host, unknown: &Host) -> Collision {
    match unknown {
        // `0.0.0.0` counts too: it serves only a pod that has an IPv4 address, or else is Go's dual-stack wildcard.
        _ if known.is_wildcard() && *known != Host::AnyV6Only => Collision::Certain,
        Host::PodIp if known.is_loopback() => Collision::Never,
        _ => Collision::Possible,
    }
}

#[cfg(test)]
mod tests {
    use std::{io, net::SocketAddr};

    use socket2::{Domain, Type};

    use super::*;

    fn socket(host: &Host, port: u16, protocol: Protocol) -> Socket {
        Socket { host: host.clone(), port: Port::new(port).unwrap(), protocol }
    }

    /// Listens as servers do: TCP with `SO_REUSEADDR`, UDP without.
    fn bind(host: &Host, port: u16, protocol: Protocol) -> io::Result<socket2::Socket> {
        let address = SocketAddr::new(host.ip().unwrap(), port);
        let stream = protocol == Protocol::Tcp;
        let kind = if stream { Type::STREAM } else { Type::DGRAM };
        let socket = socket2::Socket::new(Domain::for_address(address), kind, None)?;
        socket.set_reuse_address(stream)?;
        if address.is_ipv6() {
            socket.set_only_v6(*host == Host::AnyV6Only)?;
        }
        socket.bind(&address.into())?;
        if stream {
            socket.listen(1)?;
        }
        Ok(socket)
    }

    /// Whether the kernel refuses the second socket. A refusal counts only if it ends with the first
    /// socket, since another process may hold the port on another address.
    fn kernel_refuses(first: (&Host, Protocol), second: (&Host, Protocol)) -> bool {
        for _ in 0..100 {
            let holder = bind(first.0, 0, first.1).unwrap();
            let port = holder.local_addr().unwrap().as_socket().unwrap().port();
            let Err(error) = bind(second.0, port, second.1) else { return false };
            assert_eq!(error.kind(), io::ErrorKind::AddrInUse, "{error}");
            drop(holder);
            if bind(second.0, port, second.1).is_ok() {
                return true;
            }
        }
        panic!("no port is free for {second:?}");
    }

    #[test]
    #[cfg_attr(not(target_os = "linux"), ignore = "the rules are those of Linux")]
    fn verdicts_match_real_binds() {
        let mut hosts: Vec<Host> =
            ["", "0.0.0.0", "127.0.0.1", "127.0.0.2", "localhost", "::", "::1"]
                .iter()
                .map(|host| host.parse().unwrap())
                .collect();
        hosts.push(Host::AnyV6Only);
        let ends: Vec<_> =
            hosts.iter().flat_map(|host| [(host, Protocol::Tcp), (host, Protocol::Udp)]).collect();
        for &first in &ends {
            for &second in &ends {
                let expected = if kernel_refuses(first, second) {
                    Collision::Certain
                } else {
                    Collision::Never
                };
                let verdict =
                    socket(first.0, 80, first.1).collision(&socket(second.0, 80, second.1));
                assert_eq!(verdict, expected, "{first:?} then {second:?}");
            }
        }
    }

    #[test]
    fn addresses_known_only_at_run_time() {
        for (a, b, expected) in [
            ("$(POD_IP)", "", Collision::Certain),
            ("$(POD_IP)", "0.0.0.0", Collision::Certain),
            ("$(POD_IP)", "$(POD_IP)", Collision::Certain),
            ("$(POD_IP)", "127.0.0.1", Collision::Never),
            ("$(POD_IP)", "192.0.2.1", Collision::Possible),
            ("db", "", Collision::Certain),
            ("db", "127.0.0.1", Collision::Possible),
            ("db", "$(POD_IP)", Collision::Possible),
        ] {
            let [a, b] = [a, b].map(|host| socket(&host.parse().unwrap(), 80, Protocol::Tcp));
            assert_eq!((a.collision(&b), b.collision(&a)), (expected, expected), "{a} and {b}");
        }
    }

    #[test]
    fn different_ports_never_collide() {
        let [a, b] = [80, 81].map(|port| socket(&Host::Any, port, Protocol::Tcp));
        assert_eq!(a.collision(&b), Collision::Never);
    }
}
