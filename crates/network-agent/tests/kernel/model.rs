//! A kernel with the refusals and the side effects of the real one, which the same properties are run against too.

use std::net::IpAddr;

use anyhow::{Context, Result, ensure};
use portwarden_network::{Address, Device, Function, Host, Item, Link, Port, Route, Step, Switch};
use portwarden_network_agent::Machine;

pub const DEVICE: &str = "0000:01:00.0";

#[derive(Clone, Debug)]
pub struct Model(pub Host);

impl Model {
    /// `eth0` to `eth2`, a macvlan on the second, and SR-IOV on the third.
    pub fn new() -> Self {
        let nic = Link { mtu: 1500, ..Link::default() };
        let links = [
            ("eth0", nic.clone()),
            ("eth1", nic.clone()),
            ("eth2", Link { device: Some(DEVICE.to_owned()), ..nic.clone() }),
            ("mv0", Link { kind: "macvlan".to_owned(), parent: Some("eth1".to_owned()), ..nic }),
        ];
        Self(Host {
            links: links.map(|(name, link)| (name.to_owned(), link)).into(),
            devices: [(DEVICE.to_owned(), Device { max_functions: 7, ..Device::default() })].into(),
            switch: Some(Switch::default()),
            ..Host::default()
        })
    }

    fn link(&mut self, name: &str) -> Result<&mut Link> {
        self.0.links.get_mut(name).context("no such device")
    }

    fn children(&self, name: &str) -> Vec<String> {
        let children = self.0.links.iter().filter(|(_, link)| link.parent.as_deref() == Some(name));
        children.map(|(name, _)| name.clone()).collect()
    }

    fn flush(&mut self, link: &str, is_ipv6: bool) {
        self.0.routes.retain(|own| own.link != link || own.destination.addr().is_ipv6() != is_ipv6);
        self.0.addresses.retain(|own| own.link != link || own.cidr.addr().is_ipv6() != is_ipv6);
    }

    fn set_mtu(&mut self, name: &str, mtu: u32) -> Result<()> {
        let parent = self.link(name)?.parent.clone();
        ensure!(parent.is_none_or(|parent| self.0.links[&parent].mtu >= mtu), "out of range");
        self.link(name)?.mtu = mtu;
        if mtu < 1280 {
            self.flush(name, true);
        }
        for child in self.children(name) {
            self.set_mtu(&child, mtu.min(self.0.links[&child].mtu))?;
        }
        Ok(())
    }

    fn set_up(&mut self, name: &str, is_up: bool) -> Result<()> {
        let Some(link) = self.0.links.get(name).cloned() else {
            return if is_up { self.link(name).map(drop) } else { Ok(()) };
        };
        let is_stranded =
            link.vlan.is_some() && link.parent.is_some_and(|parent| !self.0.links[&parent].is_up);
        ensure!(!(is_up && is_stranded), "network is down");
        self.link(name)?.is_up = is_up;
        if link.is_up && !is_up {
            self.0.routes.retain(|route| route.link != name);
            self.flush(name, true);
            self.children(name)
                .iter()
                .filter(|child| *child != "mv0")
                .try_for_each(|child| self.set_up(child, false))?;
        }
        Ok(())
    }

    fn remove_link(&mut self, name: &str) {
        for child in self.children(name) {
            self.remove_link(&child);
        }
        self.flush(name, false);
        self.flush(name, true);
        self.0.links.remove(name);
    }

    fn remove_address(&mut self, address: &Address) {
        let Address { link, cidr, .. } = address;
        let is_beside = |own: &Address| own.link == *link && own.subnet() == address.subnet();
        let is_primary = cidr.addr().is_ipv4()
            && self
                .0
                .addresses
                .iter()
                .find(|own| is_beside(own))
                .is_some_and(|own| own.cidr == *cidr);
        let gone: Vec<_> = self
            .0
            .addresses
            .extract_if(.., |own| is_beside(own) && (is_primary || own.cidr == *cidr))
            .collect();
        let is_lost = |ip: IpAddr| {
            gone.iter().any(|own| own.cidr.addr() == ip)
                && self.0.addresses.iter().all(|own| own.cidr.addr() != ip)
        };
        self.0.routes.retain(|route| !route.source.is_some_and(is_lost));
        if is_primary && self.0.addresses_of(link).all(|own| own.cidr.addr().is_ipv6()) {
            self.flush(link, false);
        }
    }

    fn add_route(&mut self, route: &Route) -> Result<()> {
        ensure!(self.link(&route.link)?.is_up, "network is down");
        ensure!(
            route.destination.addr().is_ipv4() || self.link(&route.link)?.mtu >= 1280,
            "no such device"
        );
        let direct = self
            .0
            .routes
            .iter()
            .filter(|own| own.link == route.link && own.gateway.is_none())
            .map(|own| own.destination);
        let mut subnets = self.0.addresses_of(&route.link).map(Address::subnet).chain(direct);
        ensure!(
            route.gateway.is_none_or(|gateway| subnets.any(|subnet| subnet.contains(&gateway))),
            "invalid gateway"
        );
        drop(subnets);
        ensure!(
            route.source.is_none_or(|ip| self.0.addresses.iter().any(|own| own.cidr.addr() == ip)),
            "invalid source"
        );
        self.0.routes.insert(route.clone());
        Ok(())
    }

    fn switch(&mut self) -> &mut Switch {
        self.0.switch.as_mut().unwrap()
    }

    fn add(&mut self, item: Item) -> Result<()> {
        match item {
            Item::Address(address) => {
                ensure!(
                    self.link(&address.link)?.mtu >= 1280 || address.cidr.addr().is_ipv4(),
                    "invalid argument"
                );
                if !self.0.addresses.contains(&address) {
                    self.0.addresses.push(address);
                }
            }
            Item::Route(route) => self.add_route(&route)?,
            Item::Vlan { name, parent, id, mtu } => {
                ensure!(self.link(&parent)?.mtu >= mtu, "invalid argument");
                let link = Link {
                    kind: "vlan".to_owned(),
                    parent: Some(parent),
                    vlan: Some(id),
                    mtu,
                    ..Link::default()
                };
                self.0.links.entry(name).or_insert(link);
            }
            Item::Bridge { name, bridge, .. } => {
                self.0
                    .links
                    .entry(name.clone())
                    .or_insert(Link { kind: "openvswitch".to_owned(), ..Link::default() });
                self.switch().bridges.insert(name, bridge);
            }
            Item::Port { name, port } => {
                port.members()
                    .chain([&port.bridge])
                    .try_for_each(|name| self.link(name).map(drop))?;
                self.switch().ports.insert(name, port);
            }
            Item::Nic { .. } => panic!("the model has no DPDK"),
        }
        Ok(())
    }

    fn remove(&mut self, item: &Item) {
        match item {
            Item::Address(address) => self.remove_address(address),
            Item::Route(route) => _ = self.0.routes.remove(route),
            Item::Vlan { name, .. } | Item::Nic { name, .. } => self.remove_link(name),
            Item::Bridge { name, .. } => {
                self.switch().ports.retain(|_, port| port.bridge != *name);
                self.switch().bridges.remove(name);
                self.remove_link(name);
            }
            Item::Port { name, .. } => _ = self.switch().ports.remove(name),
        }
    }

    /// As `ovs-vswitchd` does after each change.
    fn size_bridges(&mut self) -> Result<()> {
        let switch = self.0.switch.clone().unwrap_or_default();
        for (name, bridge) in &switch.bridges {
            let members =
                switch.ports.values().filter(|port| port.bridge == *name).flat_map(Port::members);
            let lowest =
                members.filter_map(|name| self.0.links.get(name)).map(|link| link.mtu).min();
            self.set_mtu(name, bridge.mtu_request.or(lowest).unwrap_or(1500))?;
        }
        Ok(())
    }
}

impl Machine for Model {
    fn observe(&mut self) -> Result<Host> {
        Ok(self.0.clone())
    }

    fn take(&mut self, step: &Step) -> Result<()> {
        let functions = &mut self.0.devices.get_mut(DEVICE).unwrap().functions;
        let default_driver = || Some("igbvf".to_owned());
        match step.clone() {
            Step::Add(item) => self.add(item)?,
            Step::Remove(item) => self.remove(&item),
            Step::SetMtu { link, to, .. } => self.set_mtu(&link, to)?,
            Step::SetUp { link, to } => self.set_up(&link, to)?,
            Step::SetFunctions { to, .. } => {
                ensure!(to == 0 || functions.is_empty() || functions.len() == to, "busy");
                functions.resize(to, Function { driver: default_driver(), ..Function::default() });
            }
            Step::SetDriver { function, to, .. } => {
                let function = functions.get_mut(function).context("no such function")?;
                (function.driver, function.chosen_driver) =
                    (to.clone().or_else(default_driver), to);
            }
            Step::SetFunctionMtu { function, .. } => {
                ensure!(function < functions.len(), "no such function");
            }
            Step::SetBridge { name, to, .. } => _ = self.switch().bridges.insert(name, to),
            Step::SetPort { name, to, .. } => _ = self.switch().ports.insert(name, to),
        }
        self.size_bridges()
    }
}
