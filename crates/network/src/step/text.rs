//! Steps in words.

use std::fmt::{self, Display, Formatter};

use super::{Item, Step};
use crate::{MAIN_TABLE, Port, Route};

impl Display for Step {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Add(Item::Nic { name, device, .. }) => {
                write!(f, "give {device} back to the kernel as {name}")
            }
            Self::Remove(Item::Nic { name, device, .. }) => {
                write!(f, "give {name} ({device}) to DPDK")
            }
            Self::Add(item) => write!(f, "add {item}"),
            Self::Remove(item) => write!(f, "remove {item}"),
            Self::SetMtu { link, from, to } => {
                write!(f, "set the MTU of {link} from {from} to {to}")
            }
            Self::SetUp { link, to } => write!(f, "set {link} {}", if *to { "up" } else { "down" }),
            Self::SetFunctions { device, from, to: 0 } => {
                write!(f, "remove the {from} functions of {device}")
            }
            Self::SetFunctions { device, to, .. } => write!(f, "add {to} functions to {device}"),
            Self::SetDriver { device, function, to, .. } => {
                let driver = to.as_deref().unwrap_or("its default driver");
                write!(f, "bind function {function} of {device} to {driver}")
            }
            Self::SetFunctionMtu { device, function, from, to } => {
                write!(f, "set the MTU of function {function} of {device} from {from} to {to}")
            }
            Self::SetBridge { name, to, .. } => match to.mtu_request {
                Some(mtu) => write!(f, "set the MTU of bridge {name} to {mtu}"),
                None => write!(f, "let the MTU of bridge {name} follow its ports"),
            },
            Self::SetPort { name, to, .. } => write!(f, "change port {name} {to}"),
        }
    }
}

impl Display for Item {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address(address) => write!(f, "address {} on {}", address.cidr, address.link),
            Self::Route(route) => write!(f, "route {route}"),
            Self::Vlan { name, parent, id, .. } => write!(f, "{name}, VLAN {id} of {parent}"),
            Self::Bridge { name, .. } => write!(f, "OVS bridge {name}"),
            Self::Port { name, port } => write!(f, "port {name} {port}"),
            Self::Nic { name, .. } => f.write_str(name),
        }
    }
}

/// As `ip route` writes it.
impl Display for Route {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.destination)?;
        word(f, "via", self.gateway)?;
        word(f, "dev", Some(&self.link))?;
        word(f, "src", self.source)?;
        word(f, "metric", Some(self.metric).filter(|metric| *metric != 0))?;
        word(f, "table", Some(self.table).filter(|table| *table != MAIN_TABLE))
    }
}

impl Display for Port {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "of {}", self.bridge)?;
        let parts = self.interfaces.iter().map(|(name, own)| own.device.as_deref().unwrap_or(name));
        let is_plain = self.interfaces.len() == 1 && self.members().count() == 1;
        word(f, "with", (!is_plain).then(|| parts.collect::<Vec<_>>().join(" and ")))?;
        word(f, "mode", self.bond_mode.as_ref())?;
        word(f, "lacp", self.lacp.as_ref())?;
        word(f, "mtu", self.interfaces.values().find_map(|own| own.mtu_request))
    }
}

fn word(f: &mut Formatter<'_>, name: &str, value: Option<impl Display>) -> fmt::Result {
    value.map_or(Ok(()), |value| write!(f, " {name} {value}"))
}
