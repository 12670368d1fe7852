//! One change to a node's network.
//!
//! The kernel often changes more than it is asked to. A plan takes those changes as steps of their own beforehand, so
//! each step does just what it says, and its [undo](Step::undo) brings back just what was there.

mod text;

use serde::{Deserialize, Serialize};

use crate::{Address, Bridge, DEFAULT_MTU, Function, Host, Link, Port, Route};

/// One change. Taking it a second time does nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the text of a step documents its fields")]
pub enum Step {
    Add(Item),
    Remove(Item),
    /// The ports of a bond follow it.
    SetMtu {
        link: String,
        from: u32,
        to: u32,
    },
    SetUp {
        link: String,
        to: bool,
    },
    /// One of the two is 0, as the kernel demands.
    SetFunctions {
        device: String,
        from: usize,
        to: usize,
    },
    /// With no driver, the kernel chooses.
    SetDriver {
        device: String,
        function: usize,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        from: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        to: Option<String>,
    },
    /// For a link that comes or goes with its function, and so has no name to go by. A function may have none.
    SetFunctionMtu {
        device: String,
        function: usize,
        from: u32,
        to: u32,
    },
    SetBridge {
        name: String,
        from: Bridge,
        to: Bridge,
    },
    SetPort {
        name: String,
        from: Port,
        to: Port,
    },
}

/// Something that is added or removed whole. A link starts out down.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the text of a step documents its fields")]
pub enum Item {
    Address(Address),
    Route(Route),
    Vlan {
        name: String,
        parent: String,
        id: u16,
        mtu: u32,
    },
    Bridge {
        name: String,
        bridge: Bridge,
        mac: String,
    },
    Port {
        name: String,
        port: Port,
    },
    /// The link of a NIC, which goes when its device is given to DPDK.
    Nic {
        name: String,
        device: String,
        mtu: u32,
    },
}

impl Step {
    /// The step that takes this one back.
    #[must_use]
    pub fn undo(&self) -> Self {
        match self.clone() {
            Self::Add(item) => Self::Remove(item),
            Self::Remove(item) => Self::Add(item),
            Self::SetMtu { link, from, to } => Self::SetMtu { link, from: to, to: from },
            Self::SetUp { link, to } => Self::SetUp { link, to: !to },
            Self::SetFunctions { device, from, to } => {
                Self::SetFunctions { device, from: to, to: from }
            }
            Self::SetDriver { device, function, from, to } => {
                Self::SetDriver { device, function, from: to, to: from }
            }
            Self::SetFunctionMtu { device, function, from, to } => {
                Self::SetFunctionMtu { device, function, from: to, to: from }
            }
            Self::SetBridge { name, from, to } => Self::SetBridge { name, from: to, to: from },
            Self::SetPort { name, from, to } => Self::SetPort { name, from: to, to: from },
        }
    }

    /// Whether it is taken in the database of Open vSwitch. No other step outlives a reboot.
    pub fn is_in_the_switch(&self) -> bool {
        match self {
            Self::Add(item) | Self::Remove(item) => {
                matches!(item, Item::Bridge { .. } | Item::Port { .. })
            }
            other => matches!(other, Self::SetBridge { .. } | Self::SetPort { .. }),
        }
    }

    /// Whether it writes to a PCI device.
    pub fn changes_a_device(&self) -> bool {
        match self {
            Self::Add(item) | Self::Remove(item) => matches!(item, Item::Nic { .. }),
            other => matches!(other, Self::SetFunctions { .. } | Self::SetDriver { .. }),
        }
    }
}

impl Host {
    /// Takes a step in this value alone. What the step does not name stays, even if it could not in a kernel.
    pub(crate) fn take(&mut self, step: &Step) {
        match step.clone() {
            Step::Add(item) => self.add(item),
            Step::Remove(item) => self.remove(&item),
            Step::SetMtu { link, to, .. } => self.set_mtu(&link, to),
            Step::SetUp { link, to } => {
                _ = self.links.entry(link).and_modify(|link| link.is_up = to);
            }
            Step::SetFunctions { device, to, .. } => {
                let functions = vec![Function::default(); to];
                self.devices.entry(device).and_modify(|device| device.functions = functions);
            }
            Step::SetDriver { device, function, to, .. } => {
                let device = self.devices.get_mut(&device);
                if let Some(function) = device.and_then(|own| own.functions.get_mut(function)) {
                    (function.driver, function.chosen_driver) = (to.clone(), to);
                }
            }
            Step::SetFunctionMtu { device, function, to, .. } => {
                let link = self.link_of_function(&device, function).unwrap_or_default().to_owned();
                self.set_mtu(&link, to);
            }
            Step::SetBridge { name, to, .. } => {
                self.switch.get_or_insert_default().bridges.entry(name).and_modify(|own| *own = to);
            }
            Step::SetPort { name, to, .. } => {
                self.switch.get_or_insert_default().ports.entry(name).and_modify(|own| *own = to);
            }
        }
    }

    pub(crate) fn set_mtu(&mut self, name: &str, mtu: u32) {
        let Some(link) = self.links.get_mut(name) else { return };
        link.mtu = mtu;
        if link.kind == "bond" {
            let ports = self.links.values_mut().filter(|link| link.master.as_deref() == Some(name));
            ports.for_each(|port| port.mtu = mtu);
        }
    }

    pub(crate) fn add(&mut self, item: Item) {
        let mut add_link = |name, kind: &str, link| {
            self.links.entry(name).or_insert(Link { kind: kind.to_owned(), ..link });
        };
        match item {
            Item::Address(address) => {
                if self.addresses_of(&address.link).all(|own| own.cidr != address.cidr) {
                    self.addresses.push(address);
                }
            }
            Item::Route(route) => _ = self.routes.insert(route),
            Item::Vlan { name, parent, id, mtu } => {
                add_link(
                    name,
                    "vlan",
                    Link { parent: Some(parent), vlan: Some(id), mtu, ..Link::default() },
                );
            }
            Item::Nic { name, device, mtu } => {
                add_link(name, "", Link { device: Some(device), mtu, ..Link::default() });
            }
            Item::Bridge { name, bridge, mac } => {
                let mtu = bridge.mtu_request.unwrap_or(DEFAULT_MTU);
                add_link(name.clone(), "openvswitch", Link { mtu, mac, ..Link::default() });
                self.switch.get_or_insert_default().bridges.insert(name, bridge);
            }
            Item::Port { name, port } => {
                _ = self.switch.get_or_insert_default().ports.insert(name, port);
            }
        }
    }

    pub(crate) fn remove(&mut self, item: &Item) {
        match item {
            Item::Address(Address { link, cidr, .. }) => {
                self.addresses.retain(|own| (&own.link, &own.cidr) != (link, cidr));
            }
            Item::Route(route) => _ = self.routes.remove(route),
            // Somebody may have made another link of that name since.
            Item::Vlan { name, parent, id, .. } => {
                let is_ours =
                    |link: &Link| (link.parent.as_ref(), link.vlan) == (Some(parent), Some(*id));
                if self.links.get(name).is_some_and(is_ours) {
                    self.links.remove(name);
                }
            }
            Item::Nic { name, .. } => _ = self.links.remove(name),
            Item::Bridge { name, .. } => {
                if self.switch.get_or_insert_default().bridges.remove(name).is_some() {
                    self.links.remove(name);
                }
            }
            Item::Port { name, .. } => _ = self.switch.get_or_insert_default().ports.remove(name),
        }
    }
}
