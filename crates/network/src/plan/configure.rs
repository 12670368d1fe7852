//! A node as its templates would have it.

mod functions;
mod mtu;
mod uplinks;

use std::collections::BTreeSet;

use ipnet::IpNet;

pub(super) use self::uplinks::NO_SWITCH;
use super::footing::Footing;
use crate::{
    Address, Host, Item, Refusal, Revision, Route,
    config::{MIN_IPV6_MTU, Setting, Want, conflicts},
};

/// Returns the target, and the settings that it leaves out as their interface does not exist.
pub(super) fn configure(
    host: &Host,
    baseline: &Host,
    templates: &[Revision],
) -> Result<(Host, Vec<Refusal>), Vec<Refusal>> {
    let mut settings = Vec::new();
    for template in templates {
        for setting in template.settings().map_err(|refusal| vec![refusal])? {
            settings.extend(
                functions::on_each_nic(baseline, setting).map_err(|refusal| vec![refusal])?,
            );
        }
    }
    fail_on(conflicts(settings.iter()))?;

    let mut target = baseline.clone();
    each(&settings, |want| uplinks::add_bridge(&mut target, want))?;
    add_vlans(&mut target, &settings)?;
    let missing = settings.extract_if(.., |setting| missing_link(&target, &setting.want).is_some());
    let missing = missing
        .filter_map(|Setting { origin, want }| {
            Some(origin.refusal(no_such_link(missing_link(&target, &want)?)))
        })
        .collect();

    each(&settings, |want| functions::set(&mut target, want))?;
    each(&settings, |want| uplinks::has_no_guest_address(host, &settings, want))?;
    each(&settings, |want| uplinks::add_port(&mut target, want))?;
    mtu::set_all(host, baseline, &mut target, &settings)?;
    settings
        .iter()
        .flat_map(|setting| needed_up(&setting.want))
        .for_each(|link| target.set_up(link));
    each(&settings, |want| match want {
        Want::Address { link, cidr } => add_address(&mut target, link, *cidr),
        _ => Ok(()),
    })?;
    add_routes(&mut target, &settings)?;
    uplinks::move_to_bridges(&mut target, &settings);
    Ok((target, missing))
}

/// Runs `apply` on every setting, and blames each for what it returns.
fn each(
    settings: &[Setting],
    mut apply: impl FnMut(&Want) -> Result<(), String>,
) -> Result<(), Vec<Refusal>> {
    let refusal = |setting: &Setting| Some(setting.origin.refusal(apply(&setting.want).err()?));
    fail_on(settings.iter().filter_map(refusal).collect())
}

fn fail_on(refusals: Vec<Refusal>) -> Result<(), Vec<Refusal>> {
    if refusals.is_empty() { Ok(()) } else { Err(refusals) }
}

fn no_such_link(name: &str) -> String {
    format!("there is no interface {name}")
}

fn missing_link<'a>(host: &Host, want: &'a Want) -> Option<&'a str> {
    match want {
        Want::Mtu { link, .. }
        | Want::Address { link, .. }
        | Want::Route(Route { link, .. })
        | Want::Vlan { parent: link, .. } => {
            Some(&**link).filter(|link| !host.links.contains_key(*link))
        }
        Want::Functions { .. } | Want::Uplink(_) => None,
    }
}

fn add_vlans(target: &mut Host, settings: &[Setting]) -> Result<(), Vec<Refusal>> {
    // A VLAN may be made on one that is listed after it, and no network has three tags.
    for _ in 0..2 {
        each(settings, |want| match want {
            Want::Vlan { name, parent, id } => add_vlan(target, name, parent, *id),
            _ => Ok(()),
        })?;
    }
    Ok(())
}

fn add_vlan(target: &mut Host, name: &str, parent: &str, id: u16) -> Result<(), String> {
    let Some(mtu) = target.links.get(parent).map(|link| link.mtu) else { return Ok(()) };
    let mut vlans = target.links.iter();
    match vlans.find(|(_, link)| (link.parent.as_deref(), link.vlan) == (Some(parent), Some(id))) {
        Some((found, _)) if found == name => Ok(()),
        Some((found, _)) => Err(format!("VLAN {id} of {parent} exists already, as {found}")),
        None if target.links.contains_key(name) => {
            Err(format!("{name} exists, and is not VLAN {id} of {parent}"))
        }
        None => {
            target.add(Item::Vlan { name: name.to_owned(), parent: parent.to_owned(), id, mtu });
            Ok(())
        }
    }
}

/// The links without which a setting would have no effect.
fn needed_up(want: &Want) -> Vec<&str> {
    match want {
        Want::Address { link, .. }
        | Want::Route(Route { link, .. })
        | Want::Vlan { name: link, .. } => vec![link],
        Want::Functions { nic: crate::config::Nic::Named(link), count: Some(1..), .. } => {
            vec![link]
        }
        Want::Uplink(uplink) => {
            uplink.members.iter().chain([&uplink.bridge]).map(String::as_str).collect()
        }
        Want::Mtu { .. } | Want::Functions { .. } => Vec::new(),
    }
}

/// The link's other addresses stay, as one may be the node's own, a lease or a virtual address.
fn add_address(target: &mut Host, link: &str, cidr: IpNet) -> Result<(), String> {
    let same: Vec<_> =
        target.addresses.iter().filter(|own| own.cidr.addr() == cidr.addr()).cloned().collect();
    if same.iter().any(|own| (&*own.link, own.cidr) == (link, cidr)) {
        return Ok(());
    }
    let master =
        target.links.get(link).and_then(|own| target.links.get_key_value(own.master.as_ref()?));
    if let Some((master, _)) = master.filter(|(_, master)| master.kind != "vrf") {
        return Err(format!("{link} is a port of {master}, and gets no packets of its own"));
    }
    if let Some(elsewhere) = same.iter().find(|own| own.link != link) {
        // It is where we would move it to.
        let is_moved = target.port(link).is_some_and(|port| port.bridge == elsewhere.link);
        let message = format!("{} has the address {} already", elsewhere.link, cidr.addr());
        return if is_moved && elsewhere.cidr == cidr { Ok(()) } else { Err(message) };
    }
    if cidr.addr().is_ipv6() && target.links.get(link).is_some_and(|link| link.mtu < MIN_IPV6_MTU) {
        return Err(format!("IPv6 needs an MTU of {MIN_IPV6_MTU}, and that of {link} is lower"));
    }
    for other_prefix in same {
        target.remove(&Item::Address(other_prefix));
    }
    target.add(Item::Address(Address::new(link, cidr)));
    Ok(())
}

/// A route replaces any other to the same place with the same metric.
fn add_routes(target: &mut Host, settings: &[Setting]) -> Result<(), Vec<Refusal>> {
    let subnets: BTreeSet<_> =
        target.addresses.iter().filter(|own| !own.has_no_route).map(Address::subnet).collect();
    each(settings, |want| {
        let Want::Route(route) = want else { return Ok(()) };
        if route.metric == 0 && subnets.contains(&route.destination) {
            return Err(format!(
                "{} is a subnet of the node, and has a route already",
                route.destination
            ));
        }
        let way = |route: &Route| (route.link.clone(), route.gateway);
        let is_same = |own: &Route| {
            own.ties_with(route)
                && way(own) == way(route)
                && (route.source.is_none() || own.source == route.source)
        };
        if target.routes.iter().any(is_same) {
            return Ok(());
        }
        // It would come back, and the kernel would merge the two.
        if target.routes.iter().any(|own| own.ties_with(route) && own.is_learned) {
            return Err(format!(
                "a router advertises {} with the same metric; give the route another",
                route.destination
            ));
        }
        target.routes.retain(|own| !own.ties_with(route));
        target.routes.insert(route.clone());
        Ok(())
    })?;
    let mut moved = target.clone();
    uplinks::move_to_bridges(&mut moved, settings);
    let (footing, after_moving) = (Footing::of(target), Footing::of(&moved));
    each(settings, |want| match want {
        Want::Route(route) if !after_moving.holds(route) => footing.lack(route).map_or(Ok(()), Err),
        _ => Ok(()),
    })
}
