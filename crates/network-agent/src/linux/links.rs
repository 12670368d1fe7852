//! Links.

use std::{
    collections::{HashMap, HashSet},
    fs,
    io::{self, ErrorKind},
    thread::sleep,
    time::Instant,
};

use anyhow::{Context, Result};
use netlink_packet_core::{
    Emitable, NLM_F_CREATE, NLM_F_EXCL, NlasIterator, Parseable, ParseableParametrized,
};
use netlink_packet_route::{
    RouteNetlinkMessage::{DelLink, GetLink, GetNsId, NewLink, SetLink},
    link::{
        InfoData, InfoKind, InfoVlan, InfoVxlan, LinkAttribute, LinkExtentMask, LinkFlags,
        LinkHeader, LinkInfo, LinkMessage, LinkVfInfo, VfInfo, VlanProtocol,
    },
    nsid::{NsidAttribute, NsidMessage},
};
use portwarden_network::{Function, Host, Link};
use rustix::io::Errno;

use super::{POLL, netlink, pci};

/// The links' names, by index.
pub(super) type Names = HashMap<u32, String>;

/// The kinds that are made on another link, and go with it.
const STACKED: [&str; 5] = ["vlan", "macvlan", "macvtap", "ipvlan", "ipvtap"];
/// The master of all ports in the kernel's Open vSwitch. Its database says more.
const DATAPATH: &str = "ovs-system";

/// A link as the kernel lists it.
#[derive(Default)]
struct Listed {
    index: u32,
    name: String,
    link: Link,
    parent: Option<u32>,
    is_parent_elsewhere: bool,
    master: Option<u32>,
    functions: Vec<LinkVfInfo>,
}

/// Fills in the links and their devices.
pub(super) fn read(host: &mut Host) -> io::Result<Names> {
    let listed =
        list(vec![LinkAttribute::ExtMask(vec![LinkExtentMask::Vf, LinkExtentMask::SkipStats])])?;
    let names: Names = listed.iter().map(|own| (own.index, own.name.clone())).collect();
    let (used_by_pods, defaults) = (parents_of_pods()?, ipv6_settings("default"));
    for Listed { index, name, mut link, parent, is_parent_elsewhere, master, functions } in listed {
        link.parent =
            parent.filter(|_| !is_parent_elsewhere).and_then(|index| names.get(&index).cloned());
        link.master =
            master.and_then(|index| names.get(&index).cloned()).filter(|name| name != DATAPATH);
        link.is_used_by_pods = used_by_pods.contains(&index);
        link.has_ipv6_settings = ipv6_settings(&name).is_some_and(|own| Some(own) != defaults);
        link.device = link.kind.is_empty().then(|| pci::address_of(&name)).flatten();
        if let Some(address) = &link.device {
            let device =
                host.devices.entry(address.clone()).or_insert_with(|| pci::device(address));
            device
                .functions
                .iter_mut()
                .zip(&functions)
                .for_each(|(function, info)| describe(function, info));
            link.is_used_by_pods |= device.functions.iter().any(|function| function.is_in_use);
        }
        host.links.insert(name, link);
    }
    Ok(names)
}

/// Those that administrators set. A link without IPv6 has none.
fn ipv6_settings(link: &str) -> Option<String> {
    let read = |name| fs::read_to_string(format!("/proc/sys/net/ipv6/conf/{link}/{name}")).ok();
    ["disable_ipv6", "accept_ra", "autoconf", "forwarding"].into_iter().map(read).collect()
}

fn list(attributes: Vec<LinkAttribute>) -> io::Result<Vec<Listed>> {
    let mut listed = Vec::new();
    netlink::dump(GetLink(message(0, attributes)), &mut |body| listed.extend(parse(body)))?;
    Ok(listed)
}

fn parse(body: &[u8]) -> Option<Listed> {
    let header = LinkHeader::parse(body).ok()?;
    let mut listed = Listed { index: header.index, ..Listed::default() };
    let (link, mut underlay) = (&mut listed.link, None);
    link.is_up = header.flags.contains(LinkFlags::Up);
    for attribute in NlasIterator::new(body.get(header.buffer_len()..)?).flatten() {
        match LinkAttribute::parse_with_param(&attribute, header.interface_family) {
            Ok(LinkAttribute::IfName(name)) => listed.name = name,
            Ok(LinkAttribute::Mtu(mtu)) => link.mtu = mtu,
            Ok(LinkAttribute::MaxMtu(mtu)) => link.max_mtu = Some(mtu).filter(|mtu| *mtu != 0),
            Ok(LinkAttribute::Address(bytes)) => link.mac = mac(&bytes),
            Ok(LinkAttribute::Link(index)) => listed.parent = Some(index),
            Ok(LinkAttribute::LinkNetNsId(_)) => listed.is_parent_elsewhere = true,
            Ok(LinkAttribute::Controller(index)) => listed.master = Some(index),
            Ok(LinkAttribute::VfInfoList(functions)) => listed.functions = functions,
            Ok(LinkAttribute::LinkInfo(infos)) => {
                for info in &infos {
                    note_kind(link, info);
                    underlay = underlay.or(underlay_of(info));
                }
            }
            _ => {}
        }
    }
    listed.parent = listed.parent.filter(|_| STACKED.contains(&&*listed.link.kind)).or(underlay);
    Some(listed)
}

fn note_kind(link: &mut Link, info: &LinkInfo) {
    match info {
        LinkInfo::Kind(kind) => link.kind = kind.to_string(),
        LinkInfo::Data(InfoData::Vlan(fields))
            if !fields.contains(&InfoVlan::Protocol(VlanProtocol::Ieee8021Ad)) =>
        {
            link.vlan = fields
                .iter()
                .find_map(|field| if let InfoVlan::Id(id) = field { Some(*id) } else { None });
        }
        _ => {}
    }
}

/// The link to which a VXLAN is bound.
fn underlay_of(info: &LinkInfo) -> Option<u32> {
    let LinkInfo::Data(InfoData::Vxlan(fields)) = info else { return None };
    fields
        .iter()
        .find_map(|field| if let InfoVxlan::Link(index) = field { Some(*index) } else { None })
}

fn describe(function: &mut Function, LinkVfInfo(infos): &LinkVfInfo) {
    for info in infos {
        match info {
            VfInfo::Mac(own) => function.mac = mac(&own.mac[..6]),
            VfInfo::Vlan(own) => (function.vlan, function.qos) = (own.vlan_id, own.qos),
            VfInfo::SpoofCheck(own) => function.checks_spoofing = own.enabled,
            VfInfo::Trust(own) => function.is_trusted = own.enabled,
            _ => {}
        }
    }
}

fn mac(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":")
}

/// The links on which a link of another network namespace is made.
fn parents_of_pods() -> io::Result<HashSet<u32>> {
    let (mut namespaces, mut parents) = (Vec::new(), HashSet::new());
    netlink::dump(GetNsId(NsidMessage::default()), &mut |body| {
        let attributes =
            NsidMessage::parse(body).into_iter().flat_map(|message| message.attributes);
        namespaces.extend(
            attributes
                .filter_map(|own| if let NsidAttribute::Id(id) = own { Some(id) } else { None }),
        );
    })?;
    for id in namespaces {
        match list(vec![LinkAttribute::IfNetnsId(id)]) {
            Ok(links) => parents.extend(
                links.iter().filter(|own| own.is_parent_elsewhere).filter_map(|own| own.parent),
            ),
            // The pod has gone since.
            Err(error) if error.kind() == ErrorKind::InvalidInput => {}
            Err(error) => return Err(error),
        }
    }
    Ok(parents)
}

fn message(index: u32, attributes: Vec<LinkAttribute>) -> LinkMessage {
    let mut message = LinkMessage::default();
    (message.header.index, message.attributes) = (index, attributes);
    message
}

fn header(name: &str) -> io::Result<Option<LinkHeader>> {
    let (request, mut header) = (message(0, vec![LinkAttribute::IfName(name.to_owned())]), None);
    match netlink::get(GetLink(request), &mut |body| header = LinkHeader::parse(body).ok()) {
        Err(error) if Errno::from_io_error(&error) != Some(Errno::NODEV) => Err(error),
        _ => Ok(header),
    }
}

pub(super) fn index(name: &str) -> io::Result<Option<u32>> {
    Ok(header(name)?.map(|header| header.index))
}

/// Waits for it until the `deadline`, unless the link is down.
pub(super) fn has_carrier(name: &str, deadline: Instant) -> io::Result<bool> {
    loop {
        let flags = header(name)?.map_or(LinkFlags::empty(), |header| header.flags);
        if flags.contains(LinkFlags::LowerUp)
            || !flags.contains(LinkFlags::Up)
            || Instant::now() > deadline
        {
            return Ok(flags.contains(LinkFlags::LowerUp));
        }
        sleep(POLL);
    }
}

pub(super) fn existing(name: &str) -> Result<u32> {
    index(name)?.with_context(|| format!("there is no interface {name}"))
}

pub(super) fn set_mtu(name: &str, mtu: u32) -> Result<()> {
    netlink::change(SetLink(message(existing(name)?, vec![LinkAttribute::Mtu(mtu)])), 0, &[])
}

/// udev may be giving it that name too.
pub(super) fn rename(from: &str, to: &str) -> Result<()> {
    let Some(index) = index(from)?.filter(|_| from != to) else { return Ok(()) };
    netlink::change(SetLink(message(index, vec![LinkAttribute::IfName(to.to_owned())])), 0, &[])
}

pub(super) fn set_up(name: &str, is_up: bool) -> Result<()> {
    // One that does not exist is as good as down.
    let Some(index) = (if is_up { Some(existing(name)?) } else { index(name)? }) else {
        return Ok(());
    };
    let mut request = message(index, Vec::new());
    request.header.change_mask = LinkFlags::Up;
    request.header.flags.set(LinkFlags::Up, is_up);
    netlink::change(SetLink(request), 0, &[])
}

pub(super) fn add_vlan(name: &str, parent: &str, id: u16, mtu: u32) -> Result<()> {
    if index(name)?.is_some() {
        return Ok(());
    }
    let kind = vec![
        LinkInfo::Kind(InfoKind::Vlan),
        LinkInfo::Data(InfoData::Vlan(vec![InfoVlan::Id(id)])),
    ];
    let attributes = vec![
        LinkAttribute::IfName(name.to_owned()),
        LinkAttribute::Link(existing(parent)?),
        LinkAttribute::Mtu(mtu),
        LinkAttribute::LinkInfo(kind),
    ];
    netlink::change(NewLink(message(0, attributes)), NLM_F_CREATE | NLM_F_EXCL, &[])
}

pub(super) fn remove(name: &str) -> Result<()> {
    index(name)?.map_or(Ok(()), |index| {
        netlink::change(DelLink(message(index, Vec::new())), 0, &[Errno::NODEV])
    })
}
