//! What a route needs before the kernel takes it.

use std::{
    collections::{HashMap, HashSet},
    net::IpAddr,
};

use ipnet::IpNet;

use crate::{Host, Route};

/// The links that are up, what each reaches without a gateway, and the node's addresses.
pub(super) struct Footing {
    neighbours: HashMap<String, Vec<IpNet>>,
    own: HashSet<IpAddr>,
}

impl Footing {
    pub fn of(host: &Host) -> Self {
        let up = host.links.iter().filter(|(_, link)| link.is_up);
        let mut footing = Self {
            neighbours: up.map(|(name, _)| (name.clone(), Vec::new())).collect(),
            own: host.addresses.iter().map(|address| address.cidr.addr()).collect(),
        };
        for address in host.addresses.iter().filter(|address| !address.has_no_route) {
            footing.add(&address.link, address.subnet());
        }
        for route in host.routes.iter().filter(|route| route.gateway.is_none()) {
            if footing.holds(route) {
                footing.add(&route.link, route.destination);
            }
        }
        footing
    }

    fn add(&mut self, link: &str, subnet: IpNet) {
        self.neighbours.get_mut(link).into_iter().for_each(|subnets| subnets.push(subnet));
    }

    pub fn holds(&self, route: &Route) -> bool {
        self.lack(route).is_none()
    }

    /// What the route lacks, in words.
    pub fn lack(&self, route: &Route) -> Option<String> {
        let Some(subnets) = self.neighbours.get(&route.link) else {
            return Some(format!("{} is not up", route.link));
        };
        let is_neighbour = |gateway: &IpAddr| {
            let is_link_local = matches!(gateway, IpAddr::V6(ip) if ip.is_unicast_link_local());
            route.is_on_link
                || is_link_local
                || subnets.iter().any(|subnet| subnet.contains(gateway))
        };
        if let Some(gateway) = route.gateway.filter(|gateway| !is_neighbour(gateway)) {
            return Some(format!("the gateway {gateway} is in no subnet of {}", route.link));
        }
        let foreign = route.source.filter(|source| !self.own.contains(source));
        foreign.map(|source| format!("the node does not have the source address {source}"))
    }
}
