//! The values in a template. One that no kernel would take cannot be made.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

/// Defines a type that is read as `$written` and checked by `$check`, and written as what it holds.
macro_rules! checked {
    ($(#[$meta:meta])* $name:ident($inner:ty), $written:literal as $raw:ty, $check:expr) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(try_from = $written)]
        pub(super) struct $name(pub $inner);

        impl TryFrom<$raw> for $name {
            type Error = String;

            fn try_from(raw: $raw) -> Result<Self, String> {
                $check(&raw).map(Self).map_err(|reason| format!("{raw:?} {reason}"))
            }
        }
    };
}

checked!(LinkName(String), "String" as String, link_name);
checked!(
    /// One name, or two with a comma between them.
    Members(String), "String" as String, members
);
checked!(
    /// As in Go, 0 stands for none.
    #[derive(Default)]
    Mtu(u32), "i64" as i64, |number: &i64| mtu(*number)
);
checked!(VlanId(u16), "i64" as i64, |number: &i64| vlan_id(*number));
checked!(Cidr(IpNet), "String" as String, cidr);
checked!(
    /// A network, or `default`.
    Destination(String), "String" as String, destination
);
checked!(Ip(IpAddr), "String" as String, ip);
checked!(PciAddress(String), "String" as String, pci_address);
checked!(PciId(String), "String" as String, pci_id);
checked!(Driver(String), "String" as String, driver);
checked!(
    #[derive(Default)]
    BondMode(String),
    "String" as String,
    |text| one_of(text, &["active-backup", "balance-slb", "balance-tcp"])
);
checked!(
    #[derive(Default)]
    Lacp(String),
    "String" as String,
    |text| one_of(text, &["active", "passive", "off"])
);

impl Destination {
    /// None for `default`, which has no family of its own.
    pub fn network(&self) -> Option<IpNet> {
        self.0.parse().ok()
    }
}

impl Mtu {
    pub fn get(&self) -> Option<u32> {
        Some(self.0).filter(|mtu| *mtu != 0)
    }
}

pub(super) fn link_name(text: &str) -> Result<String, &'static str> {
    // The kernel replaces `%d` by a number.
    let is_allowed = |byte: u8| byte.is_ascii_graphic() && !b"/:%,".contains(&byte);
    if text.len() > 15 {
        Err("is longer than the 15 characters that an interface's name may have")
    } else if matches!(text, "" | "." | "..") || !text.bytes().all(is_allowed) {
        Err("cannot be the name of an interface")
    } else {
        Ok(text.to_owned())
    }
}

fn members(text: &str) -> Result<String, &'static str> {
    let names =
        text.split(',').map(|name| link_name(name.trim())).collect::<Result<Vec<_>, _>>()?;
    match &names[..] {
        [first, second] if first == second => Err("names one interface twice"),
        [_] | [_, _] => Ok(names.join(",")),
        _ => Err("names more than the two interfaces of a bond"),
    }
}

fn mtu(number: i64) -> Result<u32, &'static str> {
    let mtu = u32::try_from(number).ok().filter(|mtu| matches!(mtu, 0 | 576..=65_536));
    mtu.ok_or("is not an MTU from 576 to 65536")
}

fn vlan_id(number: i64) -> Result<u16, &'static str> {
    let id = u16::try_from(number).ok().filter(|id| *id <= 4094);
    id.ok_or("is not a VLAN id from 0 to 4094")
}

fn ip(text: &str) -> Result<IpAddr, &'static str> {
    let ip = text.parse::<IpAddr>().map_err(|_| "is not an IP address")?;
    if ip.is_unspecified() || ip.is_loopback() || ip.is_multicast() || ip == Ipv4Addr::BROADCAST {
        return Err("is not a unicast address of a network");
    }
    Ok(ip)
}

fn cidr(text: &str) -> Result<IpNet, &'static str> {
    let cidr = text.parse::<IpNet>().ok().filter(|cidr| cidr.prefix_len() > 0);
    let cidr = cidr.ok_or("is not an address with a prefix, such as 10.0.0.5/24 or fd00::5/64")?;
    match ip(text.split('/').next().unwrap_or_default())? {
        IpAddr::V6(ip) if ip.is_unicast_link_local() => {
            Err("is link-local, and the kernel assigns those")
        }
        IpAddr::V4(ip) if cidr.prefix_len() < 31 && cidr.broadcast() == ip => {
            Err("is the broadcast address of its subnet")
        }
        _ => Ok(cidr),
    }
}

fn destination(text: &str) -> Result<String, String> {
    match text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from)) {
        Some(net) if net == net.trunc() => Ok(net.to_string()),
        Some(net) => Err(format!("has host bits set; write {}", net.trunc())),
        None if text == "default" => Ok(text.to_owned()),
        None => Err("is neither a network nor `default`".to_owned()),
    }
}

fn pci_address(text: &str) -> Result<String, &'static str> {
    let shape = text.replace(|digit: char| digit.is_ascii_hexdigit(), "0");
    let domain = match &*shape {
        "0000:00:00.0" | "00000:00:00.0" => "",
        "00:00.0" => "0000:",
        _ => return Err("is not a PCI address, such as 0000:3b:00.0"),
    };
    Ok(format!("{domain}{}", text.to_lowercase()))
}

fn pci_id(text: &str) -> Result<String, &'static str> {
    let digits = text.trim_start_matches("0x");
    let is_id = digits.len() == 4 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    is_id.then(|| digits.to_lowercase()).ok_or("is not four hexadecimal digits, such as \"8086\"")
}

fn driver(text: &str) -> Result<String, &'static str> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    match text {
        // Linux 4.20 renamed it.
        "i40evf" => Ok("iavf".to_owned()),
        _ if (1..=64).contains(&text.len()) && text.bytes().all(is_allowed) => Ok(text.to_owned()),
        _ => Err("cannot be the name of a driver"),
    }
}

/// As in Go, the empty string stands for none.
fn one_of(text: &str, choices: &[&str]) -> Result<String, String> {
    let is_known = text.is_empty() || choices.contains(&text);
    is_known.then(|| text.to_owned()).ok_or_else(|| format!("is not one of {}", choices.join(", ")))
}
