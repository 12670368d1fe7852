//! MTUs, each of which bounds or moves others.

use std::collections::HashMap;

use super::each;
use crate::{
    Host, Refusal,
    config::{Setting, Want},
};

pub(super) fn set_all(
    host: &Host,
    baseline: &Host,
    target: &mut Host,
    settings: &[Setting],
) -> Result<(), Vec<Refusal>> {
    let mut wanted = HashMap::new();
    // A bridge's MTU is of no use above that of its NICs.
    for setting in settings {
        let Want::Uplink(uplink) = &setting.want else { continue };
        for name in &uplink.members {
            let is_higher = |mtu: &u32| target.links.get(name).is_some_and(|link| link.mtu < *mtu);
            wanted.extend(uplink.mtu.filter(is_higher).map(|mtu| (&**name, mtu)));
        }
    }
    let named = || settings.iter().filter_map(|setting| setting.want.mtu());
    // As in hostplumber, a NIC's functions get its MTU. Only the real host knows their links.
    for (name, mtu) in named() {
        let Some(address) = target.links.get(name).and_then(|link| link.device.clone()) else {
            continue;
        };
        let functions = host.devices.get(&address).into_iter().flat_map(|device| &device.functions);
        wanted
            .extend(functions.filter_map(|function| Some((host.link_of(&function.address)?, mtu))));
        target.devices.entry(address).and_modify(|device| device.function_mtu = Some(mtu));
    }
    wanted.extend(named());

    for name in target.bottom_up() {
        let wanted = wanted.get(&*name).copied();
        let bridge = target.switch.as_mut().and_then(|switch| switch.bridges.get_mut(&name));
        if let Some(bridge) = bridge {
            bridge.mtu_request = wanted.or(bridge.mtu_request);
        }
        let mtu = wanted.filter(|_| target.bond_of(&name).is_none());
        let mtu = mtu.or_else(|| implied(baseline, target, &name));
        if let Some(mtu) =
            mtu.filter(|mtu| target.links.get(&name).is_some_and(|link| link.mtu != *mtu))
        {
            target.set_mtu(&name, mtu);
        }
    }
    each(settings, |want| match want {
        Want::Uplink(uplink) => uplink.members.iter().try_for_each(|name| fits(target, name)),
        _ => want.mtu().map_or(Ok(()), |(name, mtu)| is_possible(target, name, mtu)),
    })
}

/// The MTU that follows from those below a link.
fn implied(baseline: &Host, target: &Host, name: &str) -> Option<u32> {
    if let Some(mtu) = target.bridge_mtu(name) {
        return Some(mtu);
    }
    let (_, parent) = target.limiting_parent(name)?;
    Some(baseline.links.get(name).map_or(parent.mtu, |found| found.mtu.min(parent.mtu)))
}

fn is_possible(target: &Host, name: &str, mtu: u32) -> Result<(), String> {
    match target.bond_of(name) {
        Some((bond, link)) if link.mtu != mtu => {
            Err(format!("{name} has the MTU of its bond; set that of {bond}"))
        }
        _ => fits(target, name),
    }
}

fn fits(target: &Host, name: &str) -> Result<(), String> {
    let Some(link) = target.links.get(name) else { return Ok(()) };
    let mtu = link.mtu;
    if let Some((parent, below)) =
        target.limiting_parent(name).filter(|(_, parent)| parent.mtu < mtu)
    {
        return Err(format!(
            "the MTU of {name} cannot be {mtu}, as that of its parent {parent} is {}",
            below.mtu
        ));
    }
    let most = link.max_mtu.filter(|most| *most < mtu && link.parent.is_none());
    most.map_or(Ok(()), |most| {
        Err(format!("the MTU of {name} cannot be {mtu}, as its driver takes at most {most}"))
    })
}
