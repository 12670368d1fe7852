use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    str::FromStr,
};

use crate::{AddressError, port::is_decimal};

/// The address that a socket is bound to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Host {
    /// Every address of both families, written as no host at all or as `*`.
    Any,
    /// One IP address. `0.0.0.0` is every IPv4 address, and `::` every address of both families.
    Ip(IpAddr),
    /// `::` with `IPV6_V6ONLY`: every IPv6 address and no other.
    AnyV6Only,
    /// `localhost`, which programs bind as 127.0.0.1.
    Localhost,
    /// The pod's own IP, which under `hostNetwork` is the node's.
    PodIp,
    /// A name that resolves to an address we cannot know.
    Name(Box<str>),
}

impl Host {
    /// How the pod's IP is written in an address.
    pub const POD_IP: &str = "$(POD_IP)";

    /// The IP address that a program binds, where that is known.
    pub fn ip(&self) -> Option<IpAddr> {
        match self {
            Self::Any | Self::AnyV6Only => Some(Ipv6Addr::UNSPECIFIED.into()),
            Self::Ip(ip) => Some(ip.to_canonical()),
            Self::Localhost => Some(Ipv4Addr::LOCALHOST.into()),
            Self::PodIp | Self::Name(_) => None,
        }
    }

    /// Whether only processes in the same network namespace can connect.
    pub fn is_loopback(&self) -> bool {
        self.ip().is_some_and(|ip| ip.is_loopback())
    }

    /// Whether this stands for every address of at least one family.
    pub fn is_wildcard(&self) -> bool {
        self.ip().is_some_and(|ip| ip.is_unspecified())
    }
}

/// Reads a host without a port, with or without brackets.
impl FromStr for Host {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        if let Ok(ip) = bare.parse() {
            return Ok(Self::Ip(ip));
        }
        match bare {
            "" | "*" => Ok(Self::Any),
            Self::POD_IP => Ok(Self::PodIp),
            _ if bare.eq_ignore_ascii_case("localhost") => Ok(Self::Localhost),
            _ if has_zone(bare) => Ok(Self::Name(bare.into())),
            _ if bare.contains(['[', ']']) => Err(AddressError::UnbalancedBrackets),
            _ if bare.contains(':') || looks_like_ipv4(bare) => Err(AddressError::InvalidIp),
            _ if bare.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) => {
                Ok(Self::Name(bare.into()))
            }
            _ => Err(AddressError::InvalidHost),
        }
    }
}

/// Writes the host as it stands before a port: IPv6 in brackets, [`Host::Any`] as nothing.
impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => Ok(()),
            Self::Ip(IpAddr::V4(ip)) => ip.fmt(f),
            Self::Ip(IpAddr::V6(ip)) => write!(f, "[{ip}]"),
            Self::AnyV6Only => f.write_str("[::]"),
            Self::Localhost => f.write_str("localhost"),
            Self::PodIp => f.write_str(Self::POD_IP),
            Self::Name(name) if name.contains(':') => write!(f, "[{name}]"),
            Self::Name(name) => f.write_str(name),
        }
    }
}

fn has_zone(text: &str) -> bool {
    text.split_once('%')
        .is_some_and(|(ip, zone)| ip.parse::<Ipv6Addr>().is_ok() && !zone.is_empty())
}

fn looks_like_ipv4(text: &str) -> bool {
    text.contains('.') && text.split('.').all(is_decimal)
}
