//! Makes a target one that a kernel can be in, given what others have built on the node meanwhile.

use std::collections::BTreeSet;

use super::{footing::Footing, steps::replaced_functions};
use crate::{Host, Refusal};

pub(super) fn settle(host: &Host, target: &mut Host) -> Vec<Refusal> {
    let refusals = drop_links_of_functions(host, target);
    let links = &target.links;
    target.addresses.retain(|address| links.contains_key(&address.link));
    keep_used_links_up(host, target);

    // A route that our model cannot account for is left alone.
    let (before, after) = (Footing::of(host), Footing::of(target));
    target.routes.retain(|route| {
        let is_unaccounted =
            host.routes.contains(route) && (route.is_learned || !before.holds(route));
        after.holds(route) || is_unaccounted && target.links.contains_key(&route.link)
    });
    refusals
}

/// A function's link goes when the function is removed or gets another driver.
fn drop_links_of_functions(host: &Host, target: &mut Host) -> Vec<Refusal> {
    let (mut refusals, used) = (Vec::new(), used_links(target));
    for (address, device) in &host.devices {
        let Some(wanted) = target.devices.get(address) else { continue };
        let links: Vec<_> = replaced_functions(device, wanted)
            .filter_map(|index| host.link_of_function(address, index))
            .collect();
        for link in links {
            if used.contains(link) {
                refusals.push(Refusal::new(format!(
                    "the node uses {link}, which is a function of {address}"
                )));
            }
            target.links.remove(link);
        }
    }
    refusals
}

/// We set a link down again only if nobody has begun to use it.
fn keep_used_links_up(host: &Host, target: &mut Host) {
    let mut staying = target.clone();
    for link in staying.links.values_mut().filter(|link| !link.is_up) {
        // One that is down is no user of its parent.
        (link.is_up, link.parent) = (true, None);
    }
    // A route that only our address made possible goes with that address.
    let (before, after) = (Footing::of(host), Footing::of(&staying));
    staying.routes.retain(|route| after.holds(route) || !before.holds(route));
    for name in used_links(&staying) {
        if host.links.get(&name).is_some_and(|link| link.is_up) {
            target.set_up(&name);
        }
    }
}

/// The links that have an address or a route, or that another link or a pod is built on.
pub(super) fn used_links(host: &Host) -> BTreeSet<String> {
    let addressed =
        host.addresses.iter().filter(|address| !address.is_learned()).map(|address| &address.link);
    let routed = host.routes.iter().filter(|route| !route.is_learned).map(|route| &route.link);
    addressed.chain(routed).cloned().chain(built_on(host)).collect()
}

/// The links that another link or a pod is built on.
pub(super) fn built_on(host: &Host) -> BTreeSet<String> {
    let parents = host.links.values().filter_map(|link| link.parent.as_ref());
    let ports = host.links.iter().filter(|(_, link)| link.master.is_some() || link.is_used_by_pods);
    let members = host.ports().flat_map(|(_, port)| port.members());
    parents.chain(ports.map(|(name, _)| name)).chain(members).cloned().collect()
}
