//! Bridges of Open vSwitch, and their ports to the network.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::no_such_link;
use crate::{
    Address, Bridge, Datapath, Host, Item, Port, PortInterface, Route,
    config::{Setting, Uplink, Want},
    plan::settle::used_links,
};

pub(in crate::plan) const NO_SWITCH: &str = "the database of Open vSwitch does not answer";

pub(super) fn add_bridge(target: &mut Host, want: &Want) -> Result<(), String> {
    let Want::Uplink(Uplink { bridge: name, is_dpdk, .. }) = want else { return Ok(()) };
    let switch = target.switch.as_ref().ok_or(NO_SWITCH)?;
    let datapath = if *is_dpdk { Datapath::Netdev } else { switch.datapath };
    match switch.bridges.get(name) {
        _ if *is_dpdk && !switch.has_dpdk => Err("Open vSwitch runs without DPDK".to_owned()),
        Some(found) if *is_dpdk && found.datapath != datapath => {
            Err(format!("{name} exists, and is not a DPDK bridge"))
        }
        Some(_) if !target.links.contains_key(name) => {
            Err(format!("ovs-vswitchd has not made the bridge {name}"))
        }
        Some(_) => Ok(()),
        None if target.links.contains_key(name) || switch.ports.contains_key(name) => {
            Err(format!("{name} exists, and is not an OVS bridge"))
        }
        None => {
            target.add(Item::Bridge {
                name: name.clone(),
                bridge: Bridge { datapath, mtu_request: None },
                mac: String::new(),
            });
            Ok(())
        }
    }
}

pub(super) fn add_port(target: &mut Host, want: &Want) -> Result<(), String> {
    let Want::Uplink(uplink) = want else { return Ok(()) };
    let (name, bridge) = (uplink.port_name(), uplink.bridge.clone());
    let found = target.port(&name).cloned();
    let interfaces = if uplink.is_dpdk {
        take_devices(target, uplink, found.as_ref())?
    } else {
        links(target, uplink)?
    };
    // Left to itself, Open vSwitch passes over the locally administered addresses that virtual machines have.
    let nic = interfaces.keys().find_map(|member| target.links.get(member));
    let nic = nic.map(|link| {
        link.parent
            .as_ref()
            .and_then(|name| target.links.get(name))
            .filter(|_| link.mac.is_empty())
            .unwrap_or(link)
    });
    let mac = nic.map(|link| link.mac.clone()).unwrap_or_default();
    target.links.entry(bridge.clone()).and_modify(|own| {
        if own.mac.is_empty() {
            own.mac = mac;
        }
    });
    let made = Port { bridge, interfaces, ..Port::default() };
    let mut port = match found {
        Some(found) if !found.is_made_like(&made) => {
            return Err(format!("there is a port {name} already, {found}"));
        }
        found => found.unwrap_or(made),
    };
    port.bond_mode = uplink.bond_mode.clone().or(port.bond_mode);
    port.lacp = uplink.lacp.clone().or(port.lacp);
    for interface in port.interfaces.values_mut().filter(|interface| interface.device.is_some()) {
        interface.mtu_request = uplink.mtu.or(interface.mtu_request);
    }
    target.add(Item::Port { name, port });
    Ok(())
}

fn links(target: &Host, uplink: &Uplink) -> Result<BTreeMap<String, PortInterface>, String> {
    let interface = |name: &String| {
        let link = target.links.get(name).ok_or_else(|| no_such_link(name))?;
        let mut others = target.ports().filter(|(port, _)| **port != uplink.port_name());
        let bridge = others
            .find(|(_, port)| port.interfaces.contains_key(name))
            .map(|(_, port)| &port.bridge);
        match link.master.as_ref().or(bridge) {
            Some(master) => Err(format!("{name} is a port of {master} already")),
            None if target.bridge(name).is_some() => Err(format!("{name} is a bridge itself")),
            None if link.parent.as_ref() == Some(&uplink.bridge) => {
                Err(format!("{name} is made on that bridge"))
            }
            None => Ok((name.clone(), PortInterface::default())),
        }
    };
    uplink.members.iter().map(interface).collect()
}

/// Takes the NICs from the kernel. One that an earlier agent has taken is known only from its port.
fn take_devices(
    target: &mut Host,
    uplink: &Uplink,
    found: Option<&Port>,
) -> Result<BTreeMap<String, PortInterface>, String> {
    let (mut interfaces, used) = (BTreeMap::new(), used_links(target));
    for (index, member) in uplink.members.iter().enumerate() {
        let name = if uplink.members.len() == 1 {
            uplink.port_name()
        } else {
            format!("{}-dpdk{index}", uplink.bridge)
        };
        let Some(link) = target.links.get(member) else {
            let known = found
                .and_then(|port| port.interfaces.get(&name))
                .ok_or_else(|| no_such_link(member))?;
            interfaces.insert(name, known.clone());
            continue;
        };
        let address = link.device.clone().ok_or_else(|| format!("{member} is not a PCI device"))?;
        let device = target.devices.get(&address);
        // DPDK shares a Mellanox NIC with the kernel's driver.
        if !device.is_some_and(|device| device.driver.starts_with("mlx")) {
            if used.contains(member) || device.is_some_and(|device| !device.functions.is_empty()) {
                return Err(format!(
                    "the node uses {member}, and DPDK would take it from the kernel"
                ));
            }
            target.links.remove(member);
        }
        interfaces.insert(name, PortInterface { device: Some(address), mtu_request: None });
    }
    Ok(interfaces)
}

/// A second address that no template names may be a virtual one. Its owner would look for it on the NIC, and never
/// take it off the bridge.
pub(super) fn has_no_guest_address(
    target: &Host,
    settings: &[Setting],
    want: &Want,
) -> Result<(), String> {
    let Want::Uplink(Uplink { members, .. }) = want else { return Ok(()) };
    let is_named = |address: &Address| {
        settings
            .iter()
            .any(|own| matches!(&own.want, Want::Address { cidr, .. } if *cidr == address.cidr))
    };
    for member in members {
        let (mut families, addresses) = (HashSet::new(), target.addresses_of(member));
        let mut unnamed = addresses.filter(|own| !own.is_learned() && !is_named(own));
        if let Some(guest) = unnamed.find(|own| !families.insert(own.is_ipv6())) {
            return Err(format!(
                "{member} has the further address {}, which may be a virtual one; name it in interfaceConfig to move it",
                guest.cidr
            ));
        }
    }
    Ok(())
}

/// A bridge's port gets no packets of its own, so its addresses and routes move to the bridge.
pub(super) fn move_to_bridges(target: &mut Host, settings: &[Setting]) {
    let mut bridges = HashMap::new();
    for setting in settings {
        if let Want::Uplink(uplink @ Uplink { is_dpdk: false, .. }) = &setting.want {
            bridges.extend(uplink.members.iter().map(|member| (member, &uplink.bridge)));
        }
    }
    // An address from a router cannot be renewed elsewhere. The bridge gets its own, if it listens to routers.
    let must_move =
        |address: &mut Address| bridges.contains_key(&address.link) && !address.is_learned();
    for address in target.addresses.extract_if(.., must_move).collect::<Vec<_>>() {
        let link = bridges.get(&address.link).map_or(address.link, |bridge| (*bridge).clone());
        target.add(Item::Address(Address { link, label: None, ..address }));
    }
    let moved = |route: Route| match bridges.get(&route.link).filter(|_| !route.is_learned) {
        Some(bridge) => Route { link: (*bridge).clone(), ..route },
        None => route,
    };
    target.routes = std::mem::take(&mut target.routes).into_iter().map(moved).collect();
}
