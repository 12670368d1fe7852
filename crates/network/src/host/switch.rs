//! What the database of Open vSwitch holds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_with::apply;

use crate::is_default;

/// The Open vSwitch of a node.
#[apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Switch {
    /// By name.
    pub bridges: BTreeMap<String, Bridge>,
    /// By name, without each bridge's own.
    pub ports: BTreeMap<String, Port>,
    /// Whether it runs with DPDK.
    pub has_dpdk: bool,
    /// That of a new bridge without DPDK.
    pub datapath: Datapath,
}

/// Where a bridge forwards packets.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Datapath {
    /// In the kernel.
    #[default]
    System,
    /// In `ovs-vswitchd`.
    Netdev,
}

/// A bridge, which is also a link.
#[apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Bridge {
    /// Its datapath.
    pub datapath: Datapath,
    /// Without one, its link has the lowest MTU of its ports.
    pub mtu_request: Option<u32>,
}

/// A port of a bridge. With two interfaces it is a bond.
#[apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Port {
    /// The bridge's name.
    pub bridge: String,
    /// By name.
    pub interfaces: BTreeMap<String, PortInterface>,
    /// Such as `balance-tcp`.
    pub bond_mode: Option<String>,
    /// `active`, `passive` or `off`.
    pub lacp: Option<String>,
}

/// An interface of a port. Unless it is a DPDK device, it is the link of the same name.
#[apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PortInterface {
    /// The PCI address of a DPDK device.
    pub device: Option<String>,
    /// The MTU that Open vSwitch gives it.
    pub mtu_request: Option<u32>,
}

impl Port {
    /// The names of its links.
    pub fn members(&self) -> impl Iterator<Item = &String> {
        self.interfaces.iter().filter(|(_, own)| own.device.is_none()).map(|(name, _)| name)
    }

    /// Whether the two differ only in what can be changed in place.
    pub(crate) fn is_made_like(&self, other: &Self) -> bool {
        let devices = |port: &Self| -> Vec<_> {
            port.interfaces.iter().map(|(name, own)| (name.clone(), own.device.clone())).collect()
        };
        self.bridge == other.bridge && devices(self) == devices(other)
    }
}
