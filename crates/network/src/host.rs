//! A node's network at one instant.

mod summary;
mod switch;

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, Ipv4Addr},
};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use serde_with::apply;

pub use self::switch::{Bridge, Datapath, Port, PortInterface, Switch};
use crate::is_default;

/// The routing table that `ip route` shows.
pub const MAIN_TABLE: u32 = 254;

/// That of a new Ethernet link.
pub(crate) const DEFAULT_MTU: u32 = 1500;

/// A node's network.
#[apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Host {
    /// By name.
    pub links: BTreeMap<String, Link>,
    /// In the kernel's order, in which the first IPv4 address of a subnet is its primary one.
    pub addresses: Vec<Address>,
    /// Without those that follow from an address, and those of routing daemons.
    pub routes: BTreeSet<Route>,
    /// The PCI devices behind the links, by address.
    pub devices: BTreeMap<String, Device>,
    /// Open vSwitch, if its database answers.
    pub switch: Option<Switch>,
    /// Whether the agent may write to PCI devices. It is given that right only while a template needs it.
    pub may_change_devices: bool,
}

/// A network interface.
#[apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Link {
    /// As in `ip link add type`. A NIC has none.
    pub kind: String,
    /// Its MTU.
    pub mtu: u32,
    /// The most that its driver takes, if that says.
    pub max_mtu: Option<u32>,
    /// Whether it is set up, with or without a carrier.
    pub is_up: bool,
    /// Its hardware address.
    pub mac: String,
    /// The link that a VLAN, macvlan, ipvlan or VXLAN is made on.
    pub parent: Option<String>,
    /// Its 802.1Q id.
    pub vlan: Option<u16>,
    /// The bond, Linux bridge or VRF that it is a port of.
    pub master: Option<String>,
    /// Its PCI address.
    pub device: Option<String>,
    /// Whether a link in another network namespace is made on it, or one of its functions is in use.
    pub is_used_by_pods: bool,
    /// Whether its IPv6 sysctls differ from those that a new link gets.
    pub has_ipv6_settings: bool,
}

/// An address of a link, with all that it takes to add it again.
#[apply(
    Option => #[serde(default, skip_serializing_if = "is_default")],
    bool => #[serde(default, skip_serializing_if = "is_default")],
    u8 => #[serde(default, skip_serializing_if = "is_default")],
)]
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Address {
    /// The link's name.
    pub link: String,
    /// The address and its prefix.
    pub cidr: IpNet,
    /// The other end of a point-to-point link.
    pub peer: Option<IpAddr>,
    /// Its broadcast address.
    pub broadcast: Option<Ipv4Addr>,
    /// Such as `eth0:1`.
    pub label: Option<String>,
    /// The kernel's number for its scope.
    pub scope: u8,
    /// That of the route to its subnet.
    pub metric: Option<u32>,
    /// Whether the kernel adds no route to its subnet, as under NetworkManager.
    pub has_no_route: bool,
    /// Whether it expires unless DHCP or a router renews it.
    pub is_leased: bool,
}

/// A route through one link.
#[apply(
    Option => #[serde(default, skip_serializing_if = "is_default")],
    bool => #[serde(default, skip_serializing_if = "is_default")],
    u8 => #[serde(default, skip_serializing_if = "is_default")],
    Vec => #[serde(default, skip_serializing_if = "is_default")],
)]
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Route {
    /// Where it leads.
    pub destination: IpNet,
    /// The number of its table.
    pub table: u32,
    /// The lowest wins.
    pub metric: u32,
    /// The link's name.
    pub link: String,
    /// The next hop.
    pub gateway: Option<IpAddr>,
    /// The address to send from.
    pub source: Option<IpAddr>,
    /// The kernel's number for who added it.
    pub protocol: u8,
    /// The kernel's number for its scope.
    pub scope: u8,
    /// Whether its gateway counts as a neighbour, whatever the subnets.
    pub is_on_link: bool,
    /// Its `mtu`, `initcwnd` and the like, as netlink encodes them.
    pub options: Vec<u8>,
    /// Whether a router advertises it. Then it comes and goes by itself.
    pub is_learned: bool,
    /// Whether it has more to it, such as further next hops. Then it could not be added again.
    pub is_complex: bool,
}

/// A PCI device.
#[apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Device {
    /// Four hexadecimal digits.
    pub vendor: String,
    /// The same.
    pub id: String,
    /// The driver that it is bound to.
    pub driver: String,
    /// How many SR-IOV functions it can have.
    pub max_functions: usize,
    /// Those that it has.
    pub functions: Vec<Function>,
    /// In a target, the MTU for the links of functions that have yet to appear.
    pub function_mtu: Option<u32>,
}

/// An SR-IOV virtual function.
#[apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Function {
    /// Its PCI address.
    pub address: String,
    /// The driver that it is bound to.
    pub driver: Option<String>,
    /// The driver that somebody chose for it, if it is not the kernel's choice.
    pub chosen_driver: Option<String>,
    /// Whether it is in another network namespace, or a process has it open.
    pub is_in_use: bool,
    /// The hardware address that its NIC gives it.
    pub mac: String,
    /// The VLAN that its NIC puts it in.
    pub vlan: u32,
    /// The priority in that VLAN.
    pub qos: u32,
    /// Whether its NIC drops frames from other addresses.
    pub checks_spoofing: bool,
    /// Whether it may change its own address and mode.
    pub is_trusted: bool,
}

impl Host {
    /// The addresses of one link.
    pub fn addresses_of<'a>(&'a self, link: &'a str) -> impl Iterator<Item = &'a Address> {
        self.addresses.iter().filter(move |address| address.link == link)
    }

    /// The name of a PCI device's link.
    pub fn link_of(&self, device: &str) -> Option<&str> {
        let mut links = self.links.iter();
        links.find(|(_, link)| link.device.as_deref() == Some(device)).map(|(name, _)| &**name)
    }

    /// The name of a function's link.
    pub(crate) fn link_of_function(&self, device: &str, function: usize) -> Option<&str> {
        self.link_of(&self.devices.get(device)?.functions.get(function)?.address)
    }

    pub(crate) fn bridge(&self, name: &str) -> Option<&Bridge> {
        self.switch.as_ref()?.bridges.get(name)
    }

    /// The MTU that Open vSwitch means the link of a bridge to have.
    pub fn bridge_mtu(&self, name: &str) -> Option<u32> {
        let ports = self.ports().filter(|(_, port)| port.bridge == name);
        let members =
            ports.flat_map(|(_, port)| port.members()).filter_map(|name| self.links.get(name));
        let lowest = members.map(|link| link.mtu).min();
        Some(self.bridge(name)?.mtu_request.or(lowest).unwrap_or(DEFAULT_MTU))
    }

    /// Sets a link up, with those below it.
    pub(crate) fn set_up(&mut self, name: &str) {
        let Some(link) = self.links.get_mut(name).filter(|link| !link.is_up) else { return };
        link.is_up = true;
        link.parent.clone().inspect(|parent| self.set_up(parent));
    }

    /// The ports of Open vSwitch, by name.
    pub(crate) fn ports(&self) -> impl Iterator<Item = (&String, &Port)> {
        self.switch.iter().flat_map(|switch| &switch.ports)
    }

    pub(crate) fn port(&self, name: &str) -> Option<&Port> {
        self.switch.as_ref()?.ports.get(name)
    }

    /// The bond that a link is a port of.
    pub(crate) fn bond_of(&self, link: &str) -> Option<(&String, &Link)> {
        let master = self.links.get(link)?.master.as_ref()?;
        self.links.get_key_value(master).filter(|(_, master)| master.kind == "bond")
    }

    /// The link whose MTU is the most that this one can have. The kernel then lowers this one with it.
    pub(crate) fn limiting_parent(&self, link: &str) -> Option<(&String, &Link)> {
        let link = self
            .links
            .get(link)
            .filter(|link| matches!(&*link.kind, "vlan" | "macvlan" | "macvtap"))?;
        self.links.get_key_value(link.parent.as_ref()?)
    }

    /// The names of the links, each after those that it is made of.
    pub(crate) fn bottom_up(&self) -> Vec<String> {
        let parents =
            self.links.iter().filter_map(|(name, link)| Some((name, link.parent.as_ref()?)));
        let masters =
            self.links.iter().filter_map(|(name, link)| Some((link.master.as_ref()?, name)));
        let members =
            self.ports().flat_map(|(_, port)| port.members().map(|name| (&port.bridge, name)));
        let edges: Vec<_> = parents.chain(masters).chain(members).collect();
        let mut heights: BTreeMap<&String, usize> = BTreeMap::new();
        // The kernel stacks no more links than this.
        for _ in 0..8 {
            for (upper, lower) in &edges {
                let above = heights.get(lower).map_or(1, |height| height + 1);
                let height = heights.entry(upper).or_default();
                *height = above.max(*height);
            }
        }
        let mut names: Vec<_> = self.links.keys().cloned().collect();
        names.sort_by_key(|name| heights.get(name).copied());
        names
    }
}

impl Address {
    /// A permanent address, as `ip address add CIDR brd +` makes it.
    pub fn new(link: &str, cidr: IpNet) -> Self {
        let broadcast = match cidr {
            IpNet::V4(net) if net.prefix_len() < 31 => Some(net.broadcast()),
            _ => None,
        };
        Self { link: link.to_owned(), cidr, broadcast, ..Self::default() }
    }

    /// The neighbours that it has.
    pub fn subnet(&self) -> IpNet {
        let far_end = self.peer.and_then(|peer| IpNet::new(peer, self.cidr.prefix_len()).ok());
        far_end.unwrap_or(self.cidr).trunc()
    }

    /// Whether a router or DHCPv6 hands it out. Then it goes with its link, and comes back by itself.
    pub(crate) fn is_learned(&self) -> bool {
        self.is_leased && self.is_ipv6()
    }

    pub(crate) fn is_ipv6(&self) -> bool {
        self.cidr.addr().is_ipv6()
    }
}

impl Route {
    /// What stays of it when it is moved to another link.
    pub(crate) fn on_no_link(&self) -> Self {
        Self { link: String::new(), ..self.clone() }
    }

    /// Whether the two compete for the same packets, with nothing to choose between them.
    pub(crate) fn ties_with(&self, other: &Self) -> bool {
        (self.destination, self.table, self.metric)
            == (other.destination, other.table, other.metric)
    }

    pub(crate) fn is_ipv6(&self) -> bool {
        self.destination.addr().is_ipv6()
    }
}
