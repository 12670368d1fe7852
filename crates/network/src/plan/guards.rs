//! The steps that are never taken: those that take something from a user, and those that could not be undone.

use std::{collections::BTreeSet, net::IpAddr};

use super::settle::built_on;
use crate::{Function, Host, Item, Link, Refusal, Step, config::MIN_IPV6_MTU};

const VXLAN_HEADERS: u32 = 50;

pub(super) fn refusals(
    host: &Host,
    target: &Host,
    steps: &[Step],
    vital: &[IpAddr],
) -> Vec<Refusal> {
    let (functions_of, built_on) = (
        |device: &str| host.devices.get(device).map_or(&[][..], |own| &own.functions),
        built_on(target),
    );
    let has_ipv6_settings =
        |link: &str| host.links.get(link).is_some_and(|own| own.has_ipv6_settings);
    let objection = |step: &Step| match step {
        Step::Remove(Item::Address(address)) => address
            .is_leased
            .then(|| "it is leased, and could not be renewed or put back".to_owned()),
        Step::Add(Item::Port { port, .. }) => port.members().find_map(|member| {
            let tunnel = tunnels(target, member).next()?.0;
            Some(format!("the tunnel {tunnel} is bound to {member}, and would lose its way"))
        }),
        Step::SetMtu { link, from, to }
            if (*to..*from).contains(&(MIN_IPV6_MTU - 1)) && has_ipv6_settings(link) =>
        {
            Some(format!(
                "below {MIN_IPV6_MTU} the kernel forgets its IPv6 settings, such as disable_ipv6"
            ))
        }
        Step::SetMtu { link, from, to } if to < from => {
            let (name, tunnel) =
                tunnels(target, link).find(|(_, tunnel)| tunnel.mtu + VXLAN_HEADERS > *to)?;
            Some(format!(
                "the tunnel {name} has an MTU of {}, and its packets would no longer fit",
                tunnel.mtu
            ))
        }
        Step::Add(Item::Address(address)) => {
            let route =
                target.routes.iter().find(|route| route.gateway == Some(address.cidr.addr()))?;
            let is_new = host.addresses.iter().all(|own| own.cidr.addr() != address.cidr.addr());
            is_new.then(|| format!("it is the gateway to {}", route.destination))
        }
        Step::Remove(Item::Route(route)) => route.is_complex.then(|| {
            "it has several next hops or other parts that could not be put back".to_owned()
        }),
        Step::Remove(
            Item::Vlan { name, .. } | Item::Bridge { name, .. } | Item::Nic { name, .. },
        ) => user_of(host, target, name, built_on.contains(name)),
        Step::SetFunctions { device, to: 0, .. } => in_use(functions_of(device)),
        Step::SetDriver { device, function, .. } => {
            // If the functions are removed too, that step has the objection.
            let existing = functions_of(device).get(*function..=*function).unwrap_or_default();
            let is_kept = target.devices.get(device).map(|own| own.functions.len())
                == Some(functions_of(device).len());
            in_use(existing).filter(|_| is_kept)
        }
        _ => None,
    };
    let refusal =
        |step| objection(step).map(|reason| Refusal::new(format!("cannot {step}: {reason}")));
    steps
        .iter()
        .filter_map(refusal)
        .chain(lost_addresses(host, target, vital))
        .chain(too_small_for_ipv6(target))
        .collect()
}

fn tunnels<'a>(host: &'a Host, name: &'a str) -> impl Iterator<Item = (&'a String, &'a Link)> {
    host.links
        .iter()
        .filter(move |(_, link)| link.kind == "vxlan" && link.parent.as_deref() == Some(name))
}

/// An address that stays on the port of a bridge is lost too.
fn lost_addresses(host: &Host, target: &Host, vital: &[IpAddr]) -> impl Iterator<Item = Refusal> {
    let works = |host: &Host, ip: &IpAddr| {
        let is_a_port =
            |link: &String| host.ports().any(|(_, port)| port.interfaces.contains_key(link));
        host.addresses.iter().any(|own| own.cidr.addr() == *ip && !is_a_port(&own.link))
    };
    let lost = vital.iter().filter(move |ip| works(host, ip) && !works(target, ip));
    lost.map(|ip| {
        Refusal::new(format!("it would lose {ip}, and the cluster knows the node by that address"))
    })
}

fn too_small_for_ipv6(target: &Host) -> impl Iterator<Item = Refusal> {
    let addressed = target.addresses.iter().filter(|own| own.is_ipv6()).map(|own| &own.link);
    let routed = target.routes.iter().filter(|own| own.is_ipv6()).map(|own| &own.link);
    addressed.chain(routed).collect::<BTreeSet<_>>().into_iter().filter_map(|name| {
        let mtu = target.links.get(name).map(|link| link.mtu).filter(|mtu| *mtu < MIN_IPV6_MTU)?;
        Some(Refusal::new(format!("the MTU of {name} cannot be {mtu}: below {MIN_IPV6_MTU} the kernel drops its IPv6 addresses and routes")))
    })
}

/// Who would lose a link that is removed.
fn user_of(host: &Host, target: &Host, name: &str, is_built_on: bool) -> Option<String> {
    let link = host.links.get(name)?;
    let is_gone = !target.links.contains_key(name);
    let foreign_port =
        target.ports().find(|(_, port)| port.bridge == name && target.bridge(name).is_none());
    // A link of ours on top of one that is made anew is made anew too.
    let foreign_child = || {
        let mut children =
            host.links.values().filter(|child| child.parent.as_deref() == Some(name));
        children.any(|child| child.vlan.is_none())
    };
    if link.is_used_by_pods {
        Some("pods use it".to_owned())
    } else if let Some((port, _)) = foreign_port {
        Some(format!("it has the port {port}"))
    } else if let Some(master) = &link.master {
        Some(format!("it is a port of {master}"))
    } else {
        (is_gone && is_built_on || foreign_child())
            .then(|| "another interface is built on it".to_owned())
    }
}

fn in_use(functions: &[Function]) -> Option<String> {
    let used: Vec<_> =
        functions.iter().filter(|own| own.is_in_use).map(|own| &*own.address).collect();
    (!used.is_empty()).then(|| format!("pods use {}; drain the node", used.join(", ")))
}
