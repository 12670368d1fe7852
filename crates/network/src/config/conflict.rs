//! Settings that cannot both hold on one node.

use std::collections::HashMap;

use super::{Nic, Setting, Uplink, Want};
use crate::{Refusal, refusal::Origin};

/// The least that IPv6 runs on.
pub(crate) const MIN_IPV6_MTU: u32 = 1280;

/// Those that settings have among themselves, whatever the node is like.
pub(crate) fn conflicts<'a>(settings: impl Iterator<Item = &'a Setting> + Clone) -> Vec<Refusal> {
    let (mut first, mut refusals) = (HashMap::new(), Vec::new());
    for Setting { origin, want } in settings.clone() {
        let rival = decisions(want).into_iter().find_map(|(subject, value)| {
            let (theirs, rival) = first.entry(subject.clone()).or_insert((value.clone(), origin));
            (*theirs != value)
                .then(|| (format!("{subject} cannot be both {theirs} and {value}"), *rival))
        });
        refusals.extend(rival.map(|(message, rival)| between(origin, rival, message)));
    }

    let mtus: HashMap<_, _> = (settings.clone())
        .filter_map(|setting| setting.want.mtu().map(|(link, mtu)| (link, (mtu, &setting.origin))))
        .collect();
    let too_small = |Setting { origin, want }: &Setting| match want {
        Want::Vlan { name, parent, .. } => {
            let ((own, origin), (most, rival)) = (mtus.get(&**name)?, mtus.get(&**parent)?);
            let message = format!(
                "the MTU of {name} cannot be {own}, as that of its parent {parent} is {most}"
            );
            (own > most).then(|| between(origin, rival, message))
        }
        Want::Address { link, cidr } if cidr.addr().is_ipv6() => {
            let (mtu, rival) = mtus.get(&**link).filter(|(mtu, _)| *mtu < MIN_IPV6_MTU)?;
            let message =
                format!("IPv6 needs an MTU of {MIN_IPV6_MTU}, and that of {link} is {mtu}");
            Some(between(origin, rival, message))
        }
        _ => None,
    };
    refusals.extend(settings.filter_map(too_small));
    refusals
}

fn between(one: &Origin, other: &Origin, message: String) -> Refusal {
    Refusal { origins: vec![one.clone(), other.clone()], message }
}

impl Want {
    /// The link whose MTU it sets, and that MTU.
    pub(crate) fn mtu(&self) -> Option<(&str, u32)> {
        match self {
            Self::Mtu { link, mtu }
            | Self::Functions { nic: Nic::Named(link), mtu: Some(mtu), .. } => Some((link, *mtu)),
            _ => None,
        }
    }
}

/// What a setting decides, and how. Two settings conflict if they decide one thing differently.
fn decisions(want: &Want) -> Vec<(String, String)> {
    match want {
        Want::Mtu { link, mtu } => vec![(format!("the MTU of {link}"), mtu.to_string())],
        Want::Address { link, cidr } => {
            vec![(format!("the address {}", cidr.addr()), format!("{cidr} on {link}"))]
        }
        Want::Route(route) => {
            vec![(
                format!("the route to {} with metric {}", route.destination, route.metric),
                route.to_string(),
            )]
        }
        Want::Vlan { name, parent, id } => {
            let vlan = format!("VLAN {id} of {parent}");
            vec![
                (format!("the interface {name}"), vlan.clone()),
                (format!("the name of {vlan}"), name.clone()),
            ]
        }
        Want::Functions { nic, count, driver, mtu } => given([
            (format!("the number of functions of {nic}"), count.map(|count| count.to_string())),
            (format!("the driver of the functions of {nic}"), driver.clone()),
            (format!("the MTU of {nic}"), mtu.map(|mtu| mtu.to_string())),
        ]),
        Want::Uplink(uplink) => of_uplink(uplink),
    }
}

fn of_uplink(uplink: &Uplink) -> Vec<(String, String)> {
    let (Uplink { bridge, members, .. }, port) = (uplink, uplink.port_name());
    let kind = if uplink.is_dpdk { "a DPDK bridge" } else { "an OVS bridge" };
    let mut decisions = given([
        (format!("the interface {bridge}"), Some(kind.to_owned())),
        (format!("the port {port}"), Some(format!("{} on {bridge}", members.join(",")))),
        (format!("the bond mode of {port}"), uplink.bond_mode.clone()),
        (format!("the LACP mode of {port}"), uplink.lacp.clone()),
    ]);
    decisions.extend(
        members.iter().map(|member| (member.clone(), format!("in port {port} of {bridge}"))),
    );
    decisions
}

fn given<const N: usize>(decisions: [(String, Option<String>); N]) -> Vec<(String, String)> {
    decisions.into_iter().filter_map(|(subject, value)| Some((subject, value?))).collect()
}
