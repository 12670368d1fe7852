//! What each node should have, and what is refused there.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    net::IpAddr,
};

use super::{
    Cluster, Node, Selectors,
    template::{Content, unique_addresses},
};
use crate::{Plan, Refusal, Report, Revision, plan};

/// What is to happen on one node.
#[derive(Clone, Debug, Default)]
pub struct Verdict {
    /// Those that select it, by name. Of one that is refused, it has the version that the node has.
    pub templates: Vec<Revision>,
    /// How to get there.
    pub plan: Plan,
    /// Why some changes are left out.
    pub refusals: Vec<Refusal>,
}

impl Cluster {
    /// A verdict for each node whose agent has reported.
    pub fn judge(&self) -> BTreeMap<&str, Verdict> {
        let selectors = Selectors::new(self.templates.values());
        let reported = self.nodes.iter().filter_map(|(name, node)| {
            let report = self.networks.get(name)?.report.as_ref()?;
            Some((&**name, node, report, selectors.selecting(&node.labels)))
        });
        let reported: Vec<_> = reported.collect();
        let mut holders = self.address_holders();
        for (name, .., selecting) in &reported {
            selecting
                .iter()
                .flat_map(|own| own.addresses())
                .for_each(|(ip, _)| holders.add(ip, name));
        }
        (reported.into_iter())
            .map(|(name, node, report, selecting)| {
                let duplicates =
                    selecting.iter().flat_map(|own| holders.refusals(name, report, own));
                (name, verdict(node, report, self.wanted(report, &selecting), duplicates.collect()))
            })
            .collect()
    }

    fn wanted<'a>(
        &self,
        report: &'a Report,
        selecting: &[&'a Content],
    ) -> BTreeMap<&'a str, &'a Revision> {
        let is_refused = |kept: &&Revision| {
            self.templates.get(&kept.name).is_some_and(|own| own.refusal().is_some())
        };
        let held = report.templates.iter().filter(is_refused);
        by_name(selecting.iter().map(|content| &content.revision).chain(held))
    }

    /// The nodes that have an address, or may have by now.
    fn address_holders(&self) -> Holders<'_> {
        let mut holders = Holders::default();
        for (name, node) in &self.nodes {
            node.addresses.iter().for_each(|ip| holders.add(*ip, name));
        }
        for (name, network) in &self.networks {
            let found = network.report.iter().flat_map(|report| &report.host.addresses);
            found.filter(|own| own.link != "lo").for_each(|own| holders.add(own.cidr.addr(), name));
            for revision in network.under_way().into_iter().flat_map(|own| &own.templates) {
                let settings = revision.settings().unwrap_or_default();
                unique_addresses(&settings).for_each(|(ip, _)| holders.add(ip, name));
            }
        }
        holders
    }
}

/// Leaves out the changes that are refused, so that one bad template does not hold up the others.
fn verdict<'a>(
    node: &Node,
    report: &'a Report,
    mut wanted: BTreeMap<&'a str, &'a Revision>,
    duplicates: Vec<Refusal>,
) -> Verdict {
    let kept = by_name(report.templates.iter());
    let (mut refusals, mut latest) = (Vec::new(), duplicates);
    loop {
        let is_blamed = |name: &&str| {
            wanted.get(name) != kept.get(name) && latest.iter().any(|own| own.blames(name))
        };
        let blamed: Vec<_> = wanted.keys().copied().filter(is_blamed).collect();
        if blamed.is_empty() && !latest.is_empty() {
            // What no template is blamed for is most likely in a removal.
            let mut with_removed = kept.clone();
            with_removed.extend(&wanted);
            wanted = if with_removed == wanted { kept.clone() } else { with_removed };
        }
        for name in blamed {
            wanted.remove(name);
            wanted.extend(kept.get_key_value(name));
        }
        refusals.append(&mut latest);
        let templates: Vec<_> = wanted.values().copied().cloned().collect();
        if wanted == kept {
            return Verdict { templates, refusals, ..Verdict::default() };
        }
        match plan(&report.host, &report.done, &templates, &node.addresses).and_then(Plan::whole) {
            Ok(plan) => return Verdict { templates, plan, refusals },
            Err(more) => latest = more,
        }
    }
}

fn by_name<'a>(revisions: impl Iterator<Item = &'a Revision>) -> BTreeMap<&'a str, &'a Revision> {
    revisions.map(|revision| (&*revision.name, revision)).collect()
}

#[derive(Default)]
struct Holders<'a>(HashMap<IpAddr, BTreeSet<&'a str>>);

impl<'a> Holders<'a> {
    fn add(&mut self, ip: IpAddr, node: &'a str) {
        self.0.entry(ip).or_default().insert(node);
    }

    /// A node that has an address keeps it, whoever else wants it.
    fn refusals(&self, node: &str, report: &Report, content: &Content) -> Vec<Refusal> {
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
