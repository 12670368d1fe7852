use std::{fmt, net::Ipv6Addr, str::FromStr};

use crate::{AddressError, Host, Port, Protocol, port::is_decimal};

/// An address that Portwarden itself binds or hands to a program: `HOST:PORT`, with nothing left to guess.
///
/// ```
/// # use portwarden_model::{AddressError, ListenAddress};
/// assert!("[::1]:9000".parse::<ListenAddress>().unwrap().host().is_loopback());
/// assert_eq!("random:9000".parse::<ListenAddress>(), Err(AddressError::HostIsAName));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListenAddress {
    host: Host,
    port: Port,
    /// `[$(POD_IP)]`: only the writer knows whether the pod's IP needs brackets.
    bracketed_pod_ip: bool,
}

impl ListenAddress {
    /// The host; never a [`Host::Name`].
    pub fn host(&self) -> &Host {
        &self.host
    }

    /// The port.
    pub fn port(&self) -> Port {
        self.port
    }
}

impl FromStr for ListenAddress {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let (host_text, port) = split_host_and_port(text.trim())?;
        let port = port.ok_or(AddressError::MissingPort)?.parse()?;
        match host_text.parse()? {
            Host::Name(_) => Err(AddressError::HostIsAName),
            host => Ok(Self {
                bracketed_pod_ip: host == Host::PodIp && host_text.starts_with('['),
                host,
                port,
            }),
        }
    }
}

impl fmt::Display for ListenAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, bracketed_pod_ip } = self;
        if *bracketed_pod_ip { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

/// A third-party program's listen address, in any of the forms that programs take.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ListenValue {
    /// No fixed port is opened: switched off, left to the kernel, or a Unix socket.
    NoPort,
    /// A network address. Parts that are absent are set elsewhere or by default.
    Address {
        /// Absent in `8080`, but [`Host::Any`] in `:8080`.
        host: Option<Host>,
        /// Absent in `127.0.0.1`.
        port: Option<Port>,
        /// Present in `:443/udp` and `udp://:53`.
        protocol: Option<Protocol>,
    },
}

impl FromStr for ListenValue {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let text = text.trim();
        if is_off(text) || text.starts_with("unix:") || text.starts_with(['/', '@']) {
            return Ok(Self::NoPort);
        }
        let (text, protocol) = strip_protocol(text);
        if is_decimal(text) {
            return Ok(Self::Address { host: None, port: Some(text.parse()?), protocol });
        }
        let (host, port) = split_host_and_port(text)?;
        let port = match port {
            Some("0") => return Ok(Self::NoPort),
            // Go and getaddrinfo look service names up.
            Some("http") => Port::new(80),
            Some("https") => Port::new(443),
            Some(port) => Some(port.parse()?),
            None => None,
        };
        match host.parse()? {
            Host::Name(word) if port.is_none() && !word.contains(['.', ':']) => {
                Err(AddressError::MissingPort)
            }
            host => Ok(Self::Address { host: Some(host), port, protocol }),
        }
    }
}

fn is_off(text: &str) -> bool {
    ["", "0", "-1", "off", "none", "false", "disabled"]
        .iter()
        .any(|word| text.eq_ignore_ascii_case(word))
}

/// Takes a URL's scheme and path, or a `/udp` suffix, off an address.
fn strip_protocol(text: &str) -> (&str, Option<Protocol>) {
    if let Some((scheme, rest)) = text.split_once("://") {
        let authority = rest.split(['/', '?']).next().unwrap_or(rest);
        return (authority, Protocol::from_name(scheme.trim_end_matches(['4', '6'])));
    }
    match text.rsplit_once('/').map(|(address, suffix)| (address, Protocol::from_name(suffix))) {
        Some((address, Some(protocol))) => (address, Some(protocol)),
        _ => (text, None),
    }
}

fn split_host_and_port(text: &str) -> Result<(&str, Option<&str>), AddressError> {
    let Some((host, port)) = text.rsplit_once(':').filter(|_| !text.ends_with(']')) else {
        return Ok((text, None));
    };
    if host.contains(['[', ']']) || !host.contains(':') {
        return Ok((host, Some(port)));
    }
    // `fe80::1:9000` is itself an IPv6 address, but whoever wrote it meant port 9000.
    let ends_in_port = is_decimal(port) && host.parse::<Ipv6Addr>().is_ok();
    if !ends_in_port && text.parse::<Ipv6Addr>().is_ok() {
        return Ok((text, None));
    }
    Err(if host.parse::<Ipv6Addr>().is_ok() {
        AddressError::UnbracketedIpv6
    } else {
        AddressError::InvalidHost
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const REFUSED_EVERYWHERE: [(&str, AddressError); 11] = [
        ("random", AddressError::MissingPort),
        ("127.0.0.1:", AddressError::MissingPort),
        ("127.0.0.1:77777", AddressError::PortOutOfRange(Some(77777))),
        ("[::1]:77777", AddressError::PortOutOfRange(Some(77777))),
        (":99999999999999999999", AddressError::PortOutOfRange(None)),
        ("fe80::1:9000", AddressError::UnbracketedIpv6),
        ("2001:db8::11:67830", AddressError::UnbracketedIpv6),
        (":+80", AddressError::PortNotANumber),
        ("[::1:9000", AddressError::UnbalancedBrackets),
        ("127.0.0.256:80", AddressError::InvalidIp),
        ("my host:80", AddressError::InvalidHost),
    ];

    fn address(host: Option<&str>, port: u16, protocol: Option<Protocol>) -> ListenValue {
        ListenValue::Address {
            host: host.map(|host| host.parse().unwrap()),
            port: Port::new(port),
            protocol,
        }
    }

    #[test]
    fn own_addresses_read_back_as_written() {
        for text in [
            ":8081",
            "127.0.0.1:8085",
            "[::1]:9000",
            "localhost:9000",
            "$(POD_IP):80",
            "[$(POD_IP)]:80",
        ] {
            assert_eq!(text.parse::<ListenAddress>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_trailing_newline_from_a_file_is_dropped() {
        assert_eq!(":8081\r\n".parse::<ListenAddress>().unwrap().to_string(), ":8081");
    }

    #[test]
    fn each_bad_address_has_its_reason() {
        for (text, reason) in REFUSED_EVERYWHERE {
            assert_eq!(text.parse::<ListenAddress>(), Err(reason), "{text}");
            assert_eq!(text.parse::<ListenValue>(), Err(reason), "{text}");
        }
    }

    #[test]
    fn own_addresses_leave_nothing_to_guess() {
        for (text, reason) in [
            ("random:9000", AddressError::HostIsAName),
            ("8080", AddressError::MissingPort),
            ("::1", AddressError::MissingPort),
            (":0", AddressError::PortOutOfRange(Some(0))),
            (":443/udp", AddressError::PortNotANumber),
        ] {
            assert_eq!(text.parse::<ListenAddress>(), Err(reason), "{text}");
        }
    }

    #[test]
    fn other_programs_take_more_forms() {
        for (text, expected) in [
            ("[0.0.0.0]:9100", address(Some("0.0.0.0"), 9100, None)),
            ("random:9000", address(Some("random"), 9000, None)),
            ("*:80", address(Some(""), 80, None)),
            (":https", address(Some(""), 443, None)),
            ("9100", address(None, 9100, None)),
            ("127.0.0.1", address(Some("127.0.0.1"), 0, None)),
            ("localhost", address(Some("localhost"), 0, None)),
            ("::", address(Some("::"), 0, None)),
            ("fe80::1", address(Some("fe80::1"), 0, None)),
            ("[::1]", address(Some("::1"), 0, None)),
            ("[fe80::1%eth0]:80", address(Some("fe80::1%eth0"), 80, None)),
            (":443/udp", address(Some(""), 443, Some(Protocol::Udp))),
            ("udp4://:8125", address(Some(""), 8125, Some(Protocol::Udp))),
            ("http://0.0.0.0:2379/", address(Some("0.0.0.0"), 2379, None)),
            ("0", ListenValue::NoPort),
            ("", ListenValue::NoPort),
            ("127.0.0.1:0", ListenValue::NoPort),
            ("unix:///csi/csi.sock", ListenValue::NoPort),
        ] {
            assert_eq!(text.parse(), Ok(expected), "{text}");
        }
    }

    proptest! {
        #[test]
        fn any_socket_address_is_accepted(ip: std::net::IpAddr, port in 1..=u16::MAX) {
            let text = std::net::SocketAddr::new(ip, port).to_string();
            prop_assert_eq!(text.parse::<ListenAddress>().unwrap().to_string(), text);
        }

        #[test]
        fn what_we_accept_for_ourselves_means_the_same_for_others(text in r"[\[\]:.0-9a-f*é]{0,12}") {
            if let Ok(ListenAddress { host, port, .. }) = text.parse() {
                let expected = ListenValue::Address { host: Some(host), port: Some(port), protocol: None };
                prop_assert_eq!(text.parse(), Ok(expected));
            }
        }
    }
}
