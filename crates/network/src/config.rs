//! What a HostNetworkTemplate asks for, as it is written.

mod conflict;
mod setting;
mod values;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_with::apply;

use self::values::{
    BondMode, Cidr, Destination, Driver, Ip, Lacp, LinkName, Members, Mtu, PciAddress, PciId,
    VlanId,
};
pub(crate) use self::{
    conflict::{MIN_IPV6_MTU, conflicts},
    setting::{Nic, ROUTE_PROTOCOL, Setting, Uplink, Want},
};
use crate::is_default;

/// One version of a template.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    /// `NAMESPACE/NAME`.
    pub name: String,
    /// A hash of its spec.
    pub hash: String,
    /// Its spec, without the selector.
    pub config: Config,
}

/// A template's spec.
#[apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    /// It is taken out once it is read, as an agent has no use for it.
    pub(crate) node_selector: BTreeMap<String, String>,
    #[serde(rename = "interfaceConfig")]
    interfaces: Vec<Interface>,
    #[serde(rename = "sriovConfig")]
    sriov: Vec<Sriov>,
    #[serde(rename = "ovsConfig")]
    ovs: Vec<Ovs>,
    /// hostplumber only reports routes. They are written here as it reports them.
    routes: Routes,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Interface {
    name: LinkName,
    #[serde(default, skip_serializing_if = "is_default")]
    mtu: Mtu,
    #[serde(default, skip_serializing_if = "is_default")]
    ipv4: Addresses,
    #[serde(default, skip_serializing_if = "is_default")]
    ipv6: Addresses,
    #[serde(default, skip_serializing_if = "is_default")]
    vlan: Vec<Vlan>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Addresses {
    address: Vec<Cidr>,
}

#[apply(Option => #[serde(skip_serializing_if = "Option::is_none")])]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Vlan {
    id: VlanId,
    name: Option<LinkName>,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Sriov {
    pf_name: Option<LinkName>,
    pci_addr: Option<PciAddress>,
    vendor_id: Option<PciId>,
    device_id: Option<PciId>,
    num_vfs: Option<u16>,
    mtu: Mtu,
    vf_driver: Option<Driver>,
    /// hostplumber does not read it either.
    pf_driver: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Ovs {
    bridge_name: LinkName,
    node_interface: Members,
    #[serde(default, skip_serializing_if = "is_default")]
    dpdk: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    params: Params,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Params {
    mtu_request: Mtu,
    bond_mode: BondMode,
    lacp: Lacp,
}

#[apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Routes {
    ipv4: Vec<Route>,
    ipv6: Vec<Route>,
}

#[apply(Option => #[serde(skip_serializing_if = "Option::is_none")])]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Route {
    dst: Destination,
    dev: LinkName,
    gw: Option<Ip>,
    src: Option<Ip>,
    metric: Option<u32>,
}

impl Revision {
    /// Itself in parts that can each be had without the others: the interfaces with their routes, each NIC's functions,
    /// and each bridge.
    pub fn parts(&self) -> Vec<Self> {
        let Config { interfaces, sriov, ovs, routes, .. } = self.config.clone();
        let functions =
            sriov.into_iter().map(|own| Config { sriov: vec![own], ..Config::default() });
        let bridges = ovs.into_iter().map(|own| Config { ovs: vec![own], ..Config::default() });
        let configs = [Config { interfaces, routes, ..Config::default() }]
            .into_iter()
            .chain(functions)
            .chain(bridges);
        configs
            .map(|config| Self { name: self.name.clone(), hash: self.hash.clone(), config })
            .collect()
    }
}

impl Config {
    pub(crate) fn changes_the_switch(&self) -> bool {
        !self.ovs.is_empty()
    }

    /// Whether it asks for anything that takes a write to a PCI device.
    pub(crate) fn changes_devices(&self) -> bool {
        !self.sriov.is_empty() || self.ovs.iter().any(|ovs| ovs.dpdk)
    }
}
