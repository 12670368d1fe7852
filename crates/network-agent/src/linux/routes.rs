//! Routes.

use std::{
    collections::{BTreeSet, HashSet},
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

use anyhow::Result;
use ipnet::IpNet;
use netlink_packet_core::{
    DefaultNla, Emitable, NLM_F_APPEND, NLM_F_CREATE, NlasIterator, ParseableParametrized,
};
use netlink_packet_route::{
    AddressFamily,
    RouteNetlinkMessage::{DelRoute, GetRoute, NewRoute},
    route::{
        RouteAddress, RouteAttribute, RouteFlags, RouteHeader, RouteLwEnCapType, RouteMessage,
        RouteProtocol, RouteType,
    },
};
use portwarden_network::{Address, Route};
use rustix::io::Errno;

use super::{
    addresses::family,
    links::{self, Names},
    netlink,
};

/// `RTA_METRICS`.
const OPTIONS: u16 = 8;
/// The metrics that the kernel gives the route to a subnet.
const SUBNET_METRICS: [u32; 2] = [0, 256];

pub(super) fn read(names: &Names, addresses: &[Address]) -> io::Result<BTreeSet<Route>> {
    let with_route = addresses.iter().filter(|address| !address.has_no_route);
    let implied: HashSet<_> = with_route
        .map(|own| {
            (
                &*own.link,
                own.subnet(),
                own.metric.unwrap_or(SUBNET_METRICS[usize::from(own.cidr.addr().is_ipv6())]),
            )
        })
        .collect();
    let is_implied = |route: &Route| {
        let is_link_local =
            matches!(route.destination.addr(), IpAddr::V6(ip) if ip.is_unicast_link_local());
        RouteProtocol::from(route.protocol) == RouteProtocol::Kernel
            && (is_link_local || implied.contains(&(&route.link, route.destination, route.metric)))
    };
    let mut routes = BTreeSet::new();
    netlink::dump(GetRoute(RouteMessage::default()), &mut |body| {
        let (route, indices) = parse(body).unwrap_or_default();
        let on_each = indices
            .iter()
            .filter_map(|index| Some(Route { link: names.get(index)?.clone(), ..route.clone() }));
        routes.extend(on_each.filter(|route| !is_implied(route)));
    })?;
    Ok(routes)
}

/// A route, and the indices of its links.
fn parse(body: &[u8]) -> Option<(Route, Vec<u32>)> {
    use RouteProtocol::{Babel, Bgp, Bird, Eigrp, Isis, Ospf, Ra, Rip, Zebra};
    let header = RouteHeader::parse(body).ok()?;
    let mut destination = match header.address_family {
        AddressFamily::Inet => IpAddr::from(Ipv4Addr::UNSPECIFIED),
        AddressFamily::Inet6 => Ipv6Addr::UNSPECIFIED.into(),
        _ => return None,
    };
    // A daemon puts its own routes back, and may have a million.
    let is_a_daemons =
        matches!(header.protocol, Babel | Bgp | Bird | Eigrp | Isis | Ospf | Rip | Zebra);
    if header.kind != RouteType::Unicast
        || is_a_daemons
        || header.flags.contains(RouteFlags::Cloned)
    {
        return None;
    }
    let mut route = Route {
        table: header.table.into(),
        protocol: header.protocol.into(),
        scope: header.scope.into(),
        is_on_link: header.flags.contains(RouteFlags::Onlink),
        is_learned: header.protocol == Ra,
        is_complex: header.tos != 0 || header.source_prefix_length != 0,
        ..Route::default()
    };
    let (mut indices, context) =
        (Vec::new(), (header.address_family, header.kind, RouteLwEnCapType::None));
    for attribute in NlasIterator::new(body.get(header.buffer_len()..)?).flatten() {
        match RouteAttribute::parse_with_param(&attribute, context) {
            _ if attribute.kind() == OPTIONS => route.options = attribute.value().to_vec(),
            Ok(RouteAttribute::Destination(address)) => destination = ip(&address)?,
            Ok(RouteAttribute::Gateway(address)) => route.gateway = ip(&address),
            Ok(RouteAttribute::PrefSource(address)) => route.source = ip(&address),
            Ok(RouteAttribute::Oif(index)) => indices.push(index),
            Ok(RouteAttribute::Priority(metric)) => route.metric = metric,
            Ok(RouteAttribute::Table(table)) => route.table = table,
            Ok(RouteAttribute::CacheInfo(times)) => route.is_learned |= times.expires != 0,
            Ok(RouteAttribute::Preference(_)) => {}
            Ok(RouteAttribute::MultiPath(hops)) => {
                indices.extend(hops.iter().map(|hop| hop.interface_index));
                route.is_complex = true;
            }
            _ => route.is_complex = true,
        }
    }
    route.destination = IpNet::new(destination, header.destination_prefix_length).ok()?;
    Some((route, indices))
}

fn ip(address: &RouteAddress) -> Option<IpAddr> {
    match *address {
        RouteAddress::Inet(ip) => Some(ip.into()),
        RouteAddress::Inet6(ip) => Some(ip.into()),
        _ => None,
    }
}

fn message(index: u32, route: &Route) -> RouteMessage {
    let mut message = RouteMessage::default();
    let header = &mut message.header;
    header.address_family = family(route.destination.addr());
    header.destination_prefix_length = route.destination.prefix_len();
    (header.kind, header.protocol, header.scope) =
        (RouteType::Unicast, route.protocol.into(), route.scope.into());
    header.flags.set(RouteFlags::Onlink, route.is_on_link);
    let attributes = [
        Some(RouteAttribute::Destination(route.destination.addr().into())),
        Some(RouteAttribute::Table(route.table)),
        Some(RouteAttribute::Oif(index)),
        Some(RouteAttribute::Priority(route.metric)),
        route.gateway.map(|ip| RouteAttribute::Gateway(ip.into())),
        route.source.map(|ip| RouteAttribute::PrefSource(ip.into())),
        (!route.options.is_empty())
            .then(|| RouteAttribute::Other(DefaultNla::new(OPTIONS, route.options.clone()))),
    ];
    message.attributes = attributes.into_iter().flatten().collect();
    message
}

pub(super) fn add(route: &Route) -> Result<()> {
    let request = message(links::existing(&route.link)?, route);
    netlink::change(NewRoute(request), NLM_F_CREATE | NLM_F_APPEND, &[Errno::EXIST])
}

pub(super) fn remove(route: &Route) -> Result<()> {
    let Some(index) = links::index(&route.link)? else { return Ok(()) };
    // To the kernel a metric of 0 stands for any, so a second request could remove another route.
    if route.metric == 0 && !read(&[(index, route.link.clone())].into(), &[])?.contains(route) {
        return Ok(());
    }
    netlink::change(DelRoute(message(index, route)), 0, &[Errno::SRCH])
}
