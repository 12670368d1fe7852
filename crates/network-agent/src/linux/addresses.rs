//! Addresses.

use std::{io, net::IpAddr, time::Instant};

use anyhow::{Result, ensure};
use ipnet::IpNet;
use netlink_packet_core::{Emitable, NLM_F_CREATE, NLM_F_EXCL, NlasIterator, Parseable};
use netlink_packet_route::{
    AddressFamily,
    RouteNetlinkMessage::{DelAddress, GetAddress, NewAddress},
    address::{AddressAttribute, AddressFlags, AddressHeader, AddressMessage},
};
use portwarden_network::Address;
use rustix::io::Errno;

use super::{
    links::{self, Names},
    netlink, wait_until,
};

const FOREVER: u32 = u32::MAX;

/// Without the link-local IPv6 addresses, which the kernel looks after.
pub(super) fn read(names: &Names) -> io::Result<Vec<Address>> {
    let all = list()?.into_iter().filter_map(|(index, address, _)| {
        let link = names.get(&index)?.clone();
        Some(Address {
            label: address.label.clone().filter(|label| *label != link),
            link,
            ..address
        })
    });
    let is_link_local =
        |own: &Address| matches!(own.cidr.addr(), IpAddr::V6(ip) if ip.is_unicast_link_local());
    Ok(all.filter(|address| !is_link_local(address)).collect())
}

/// Each with the index of its link.
fn list() -> io::Result<Vec<(u32, Address, AddressFlags)>> {
    let mut all = Vec::new();
    netlink::dump(GetAddress(AddressMessage::default()), &mut |body| all.extend(parse(body)))?;
    Ok(all)
}

fn parse(body: &[u8]) -> Option<(u32, Address, AddressFlags)> {
    let header = AddressHeader::parse(body).ok()?;
    let (mut address, mut flags, mut local, mut far) =
        (Address::default(), AddressFlags::empty(), None, None);
    for attribute in NlasIterator::new(body.get(header.buffer_len()..)?).flatten() {
        match AddressAttribute::parse(&attribute) {
            Ok(AddressAttribute::Local(ip)) => local = Some(ip),
            Ok(AddressAttribute::Address(ip)) => far = Some(ip),
            Ok(AddressAttribute::Broadcast(ip)) => address.broadcast = Some(ip),
            Ok(AddressAttribute::Label(label)) => address.label = Some(label),
            Ok(AddressAttribute::RoutePriority(metric)) => address.metric = Some(metric),
            Ok(AddressAttribute::CacheInfo(times)) => {
                address.is_leased = times.ifa_valid != FOREVER;
            }
            Ok(AddressAttribute::Flags(all)) => flags = all,
            _ => {}
        }
    }
    let ip = local.or(far)?;
    address.cidr = IpNet::new(ip, header.prefix_len).ok()?;
    address.peer = far.filter(|far| *far != ip);
    // That of an IPv6 address follows from the address.
    address.scope = if ip.is_ipv4() { header.scope.into() } else { 0 };
    address.has_no_route = flags.contains(AddressFlags::Noprefixroute);
    Some((header.index, address, flags))
}

/// What tells it from the link's other addresses.
fn message(index: u32, address: &Address) -> AddressMessage {
    let (mut message, ip) = (AddressMessage::default(), address.cidr.addr());
    message.header.family = family(ip);
    (message.header.index, message.header.prefix_len) = (index, address.cidr.prefix_len());
    message.attributes =
        vec![AddressAttribute::Local(ip), AddressAttribute::Address(address.peer.unwrap_or(ip))];
    message
}

pub(super) fn family(ip: IpAddr) -> AddressFamily {
    if ip.is_ipv4() { AddressFamily::Inet } else { AddressFamily::Inet6 }
}

/// A link that has no carrier is expected to get one until `settled`.
pub(super) fn add(address: &Address, settled: Instant) -> Result<()> {
    let index = links::existing(&address.link)?;
    let mut request = message(index, address);
    request.header.scope = address.scope.into();
    let details = [
        address.broadcast.map(AddressAttribute::Broadcast),
        address.label.clone().map(AddressAttribute::Label),
        address.metric.map(AddressAttribute::RoutePriority),
        address.has_no_route.then_some(AddressAttribute::Flags(AddressFlags::Noprefixroute)),
    ];
    request.attributes.extend(details.into_iter().flatten());
    netlink::change(NewAddress(request), NLM_F_CREATE | NLM_F_EXCL, &[Errno::EXIST])?;
    if address.cidr.addr().is_ipv6() && links::has_carrier(&address.link, settled)? {
        // Until the kernel has asked its neighbours, the address cannot be used.
        wait_until("the search for a duplicate does not end", || is_unique(index, address.cidr))?;
    }
    Ok(())
}

fn is_unique(index: u32, cidr: IpNet) -> Result<bool> {
    // A dump that is broken off is tried again.
    let Ok(all) = list() else { return Ok(false) };
    let own = all.into_iter().find(|(link, address, _)| (*link, address.cidr) == (index, cidr));
    let flags = own.map_or(AddressFlags::empty(), |(.., flags)| flags);
    ensure!(!flags.contains(AddressFlags::Dadfailed), "another host on that network has it");
    Ok(!flags.contains(AddressFlags::Tentative))
}

pub(super) fn remove(address: &Address) -> Result<()> {
    let Some(index) = links::index(&address.link)? else { return Ok(()) };
    // A link without IPv6 answers ENXIO.
    netlink::change(DelAddress(message(index, address)), 0, &[Errno::ADDRNOTAVAIL, Errno::NXIO])
}
