//! Which nodes have an address, or want it.

use std::{
    collections::{BTreeSet, HashMap},
    net::IpAddr,
};

use crate::{
    Refusal, Report,
    cluster::{
        Cluster,
        template::{Content, unique_addresses},
    },
};

#[derive(Default)]
pub(super) struct Holders<'a>(HashMap<IpAddr, BTreeSet<&'a str>>);

impl<'a> Holders<'a> {
    /// The nodes that have an address, or may have by now.
    pub fn of(cluster: &'a Cluster) -> Self {
        let mut holders = Self::default();
        for (name, node) in &cluster.nodes {
            node.addresses.iter().for_each(|ip| holders.add(*ip, name));
        }
        for (name, network) in &cluster.networks {
            let found = network.report.iter().flat_map(|report| &report.host.addresses);
            found.filter(|own| own.link != "lo").for_each(|own| holders.add(own.cidr.addr(), name));
            for revision in network.under_way().into_iter().flat_map(|own| &own.templates) {
                let settings = revision.settings().unwrap_or_default();
                unique_addresses(&settings).for_each(|(ip, _)| holders.add(ip, name));
            }
        }
        holders
    }

    pub fn add(&mut self, ip: IpAddr, node: &'a str) {
        self.0.entry(ip).or_default().insert(node);
    }

    /// A node that has an address keeps it, whoever else wants it.
    pub fn refusals(&self, node: &str, report: &Report, content: &Content) -> Vec<Refusal> {
        if report.templates.contains(&content.revision) {
            return Vec::new();
        }
        let new = content
            .addresses()
            .filter(|(ip, _)| report.host.addresses.iter().all(|own| own.cidr.addr() != *ip));
        new.filter_map(|(ip, origin)| {
            let other = self.0.get(&ip)?.iter().find(|other| **other != node)?;
            Some(origin.refusal(format!("the address {ip} would be on both {node} and {other}")))
        })
        .collect()
    }
}
