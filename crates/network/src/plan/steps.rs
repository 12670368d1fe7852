//! The steps from one state to another, in an order in which none has a side effect.
//!
//! All is taken down from the top and then built from the bottom: routes, addresses, links, and back up.

mod functions;

use std::collections::{BTreeSet, HashMap, HashSet};

pub(super) use self::functions::replaced_functions;
use super::footing::Footing;
use crate::{Address, Host, Item, Link, Route, Step};

pub(super) fn between(from: &Host, to: &Host) -> Vec<Step> {
    let change = Change { from, to, removed_links: removed_links(from, to) };
    let addresses = change.removed_addresses();
    let routes = change.removed_routes(&addresses);

    // A gateway is reached by a route that has none, and a secondary address depends on its primary one.
    let mut steps: Vec<_> = in_order(routes.iter().copied()).rev().map(Step::Remove).collect();
    let removed = from.addresses.iter().rev().filter(|address| addresses.contains(address));
    steps.extend(removed.map(|address| Step::Remove(Item::Address(address.clone()))));
    // Some drivers change their functions only while the NIC is up.
    steps.extend(functions::take_down(from, to));
    steps.extend(from.bottom_up().iter().rev().flat_map(|name| change.take_down(name)));

    steps.extend(to.bottom_up().iter().flat_map(|name| change.build(name)));
    steps.extend(functions::build(from, to));

    let kept: BTreeSet<_> = from.addresses.iter().filter(|own| !addresses.contains(own)).collect();
    let added = to.addresses.iter().filter(|address| !kept.contains(address));
    steps.extend(added.map(|address| Step::Add(Item::Address(address.clone()))));
    let is_added = |route: &&Route| !from.routes.contains(route) || routes.contains(route);
    steps.extend(in_order(to.routes.iter().filter(is_added)).map(Step::Add));
    steps
}

fn in_order<'a>(routes: impl Iterator<Item = &'a Route>) -> impl DoubleEndedIterator<Item = Item> {
    let mut routes: Vec<_> = routes.filter(|route| !route.is_learned).cloned().collect();
    routes.sort_by_key(|route| route.gateway.is_some());
    routes.into_iter().map(Item::Route)
}

/// The links that go, for good or to be made anew.
fn removed_links(from: &Host, to: &Host) -> HashSet<String> {
    let mut removed = HashSet::new();
    for name in from.bottom_up() {
        let identity = |host: &Host| {
            let (link, bridge) = (host.links.get(&name)?, host.bridge(&name));
            Some((link.parent.clone(), link.vlan, bridge.map(|bridge| bridge.datapath)))
        };
        let parent = from.links.get(&name).and_then(|link| link.parent.as_ref());
        if identity(from) != identity(to) || parent.is_some_and(|parent| removed.contains(parent)) {
            removed.insert(name);
        }
    }
    removed
}

struct Change<'a> {
    from: &'a Host,
    to: &'a Host,
    removed_links: HashSet<String>,
}

impl<'a> Change<'a> {
    /// A link before and after, if it stays.
    fn staying(&self, name: &str) -> Option<(&Link, &Link)> {
        let both = self.from.links.get(name).zip(self.to.links.get(name));
        both.filter(|_| !self.removed_links.contains(name))
    }

    /// Those that are not wanted, and those that the kernel would remove along the way.
    fn removed_addresses(&self) -> BTreeSet<&'a Address> {
        let wanted: BTreeSet<_> = self.to.addresses.iter().collect();
        let mut primary_goes = HashMap::new();
        let goes = |address: &&'a Address| {
            // A link that goes down loses its IPv6 addresses, and that may be the undo of going up.
            let survives =
                |(old, new): (&Link, &Link)| !address.is_ipv6() || old.is_up == new.is_up;
            let goes = if self.staying(&address.link).is_some_and(survives) {
                !wanted.contains(address)
            } else {
                !address.is_learned()
            };
            let primary_goes =
                *primary_goes.entry((&address.link, address.subnet())).or_insert(goes);
            goes || primary_goes && !address.is_ipv6()
        };
        self.from.addresses.iter().filter(goes).collect()
    }

    /// Those that are not wanted, and those that depend on an address or a route that goes.
    fn removed_routes(&self, addresses: &BTreeSet<&Address>) -> BTreeSet<&'a Route> {
        let mut rest = self.from.clone();
        rest.addresses.retain(|address| !addresses.contains(address));
        // With its last IPv4 address, a link loses all its IPv4 routes. That may be the undo of adding its first.
        let with_ipv4 = |host: &Host| -> HashSet<_> {
            host.addresses.iter().filter(|own| !own.is_ipv6()).map(|own| own.link.clone()).collect()
        };
        let emptied = &(&with_ipv4(self.from) | &with_ipv4(self.to)) - &with_ipv4(&rest);
        rest.routes.retain(|route| {
            let is_flushed = !route.is_ipv6() && emptied.contains(&route.link);
            self.to.routes.contains(route) && self.staying(&route.link).is_some() && !is_flushed
        });
        let (before, between) = (Footing::of(self.from), Footing::of(&rest));
        let stays = |route: &Route| {
            rest.routes.contains(route) && (between.holds(route) || !before.holds(route))
        };
        self.from.routes.iter().filter(|route| !stays(route)).collect()
    }

    fn take_down(&self, name: &str) -> Vec<Step> {
        let ports =
            self.from.ports().filter(|(port, own)| own.bridge == name && self.loses_port(port));
        let mut steps: Vec<_> = ports
            .map(|(name, port)| Step::Remove(Item::Port { name: name.clone(), port: port.clone() }))
            .collect();
        let Some(link) = self.from.links.get(name) else { return steps };
        let set_down = link.is_up.then(|| Step::SetUp { link: name.to_owned(), to: false });
        if let Some((old, new)) = self.staying(name) {
            steps.extend(set_down.filter(|_| !new.is_up));
            steps.extend(self.set_mtu(name).filter(|_| new.mtu < old.mtu));
            steps.extend(self.set_bridge(name, true));
        } else if let Some(item) = item(self.from, name).filter(|_| !self.is_a_function(link)) {
            steps.extend(set_down.into_iter().chain([Step::Remove(item)]));
        }
        steps
    }

    fn build(&self, name: &str) -> Vec<Step> {
        let (staying, link) = (self.staying(name), self.to.links.get(name));
        let mut steps = Vec::from_iter(match staying {
            Some((old, new)) => self.set_mtu(name).filter(|_| new.mtu > old.mtu),
            None => item(self.to, name).map(Step::Add),
        });
        for (name, port) in self.to.ports().filter(|(_, port)| port.bridge == name) {
            let (name, to) = (name.clone(), port.clone());
            match self.from.port(&name).filter(|_| !self.loses_port(&name)) {
                Some(from) if from == port => {}
                Some(from) => steps.push(Step::SetPort { name, from: from.clone(), to }),
                None => steps.push(Step::Add(Item::Port { name, port: to })),
            }
        }
        steps.extend(staying.and(self.set_bridge(name, false)));
        let goes_up =
            link.is_some_and(|link| link.is_up) && !staying.is_some_and(|(old, _)| old.is_up);
        steps.extend(goes_up.then(|| Step::SetUp { link: name.to_owned(), to: true }));
        steps
    }

    /// Open vSwitch opens a port's interfaces when the port is added, so a port goes with each of them.
    fn loses_port(&self, name: &str) -> bool {
        let Some((old, new)) = self.from.port(name).zip(self.to.port(name)) else { return true };
        let nics =
            old.interfaces.values().filter_map(|own| self.from.link_of(own.device.as_ref()?));
        let mut links = old.members().map(String::as_str).chain(nics).chain([&*old.bridge]);
        !old.is_made_like(new) || links.any(|link| self.removed_links.contains(link))
    }

    /// Without a request a bridge follows its ports. So one is made before they change, and withdrawn afterwards.
    fn set_bridge(&self, name: &str, has_request: bool) -> Option<Step> {
        let (&from, &to) = self.from.bridge(name).zip(self.to.bridge(name))?;
        (from != to && to.mtu_request.is_some() == has_request).then(|| Step::SetBridge {
            name: name.to_owned(),
            from,
            to,
        })
    }

    fn set_mtu(&self, name: &str) -> Option<Step> {
        let changes = |name: &str| self.staying(name).filter(|(old, new)| old.mtu != new.mtu);
        let follows_its_bond =
            self.to.bond_of(name).is_some_and(|(bond, _)| changes(bond).is_some());
        let (old, new) =
            changes(name).filter(|_| !follows_its_bond && self.to.bridge(name).is_none())?;
        Some(Step::SetMtu { link: name.to_owned(), from: old.mtu, to: new.mtu })
    }

    /// Whether a link goes by itself, with its function.
    fn is_a_function(&self, link: &Link) -> bool {
        let is_given_to_dpdk = self
            .to
            .ports()
            .any(|(_, port)| port.interfaces.values().any(|own| own.device == link.device));
        link.device.is_some() && !is_given_to_dpdk
    }
}

/// A link as the item that makes it, if it is of a kind that we make.
fn item(host: &Host, name: &str) -> Option<Item> {
    let (Link { parent, vlan, device, mtu, mac, .. }, name) =
        (host.links.get(name)?.clone(), name.to_owned());
    match (host.bridge(&name), parent.zip(vlan), device) {
        (Some(&bridge), ..) => Some(Item::Bridge { name, bridge, mac }),
        (_, Some((parent, id)), _) => Some(Item::Vlan { name, parent, id, mtu }),
        (.., device) => Some(Item::Nic { name, device: device?, mtu }),
    }
}
