//! A template as a flat list of settings, each with the field that it comes from.

use std::{fmt, net::IpAddr};

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

use super::{Interface, Ovs, Revision, Sriov, values::link_name};
use crate::{
    MAIN_TABLE, Route,
    refusal::{Origin, Refusal},
};

/// A node's report lists each setting three times, and must fit into one object.
const MAX_SETTINGS: usize = 1024;
/// Marks our routes in `ip route`. No routing daemon uses this number.
pub(crate) const ROUTE_PROTOCOL: u8 = 157;
const SCOPE_LINK: u8 = 253;
const DEFAULT_IPV6_METRIC: u32 = 1024;

#[derive(Clone, Debug)]
pub(crate) struct Setting {
    pub origin: Origin,
    pub want: Want,
}

#[derive(Clone, Debug)]
pub(crate) enum Want {
    Mtu { link: String, mtu: u32 },
    Address { link: String, cidr: IpNet },
    Route(Route),
    Vlan { name: String, parent: String, id: u16 },
    Functions { nic: Nic, count: Option<usize>, driver: Option<String>, mtu: Option<u32> },
    Uplink(Uplink),
}

/// How a template chooses NICs for SR-IOV.
#[derive(Clone, Debug)]
pub(crate) enum Nic {
    Named(String),
    At(String),
    Model { vendor: String, id: String },
}

/// A bridge of Open vSwitch, and the port that joins it to the network.
#[derive(Clone, Debug)]
pub(crate) struct Uplink {
    pub bridge: String,
    pub members: Vec<String>,
    pub is_dpdk: bool,
    pub mtu: Option<u32>,
    pub bond_mode: Option<String>,
    pub lacp: Option<String>,
}

impl Uplink {
    /// hostplumber's name for the port, so that one which it made is found.
    pub fn port_name(&self) -> String {
        match (&self.members[..], self.is_dpdk) {
            ([only], false) => only.clone(),
            ([_], true) => format!("dpdk-{}", self.bridge),
            (_, false) => format!("bond-{}", self.bridge),
            (_, true) => format!("dpdkbond-{}", self.bridge),
        }
    }
}

impl fmt::Display for Nic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) | Self::At(name) => f.write_str(name),
            Self::Model { vendor, id } => write!(f, "{vendor}:{id}"),
        }
    }
}

impl Revision {
    /// Fails on the faults that no single value shows.
    pub(crate) fn settings(&self) -> Result<Vec<Setting>, Refusal> {
        let (mut list, config) =
            (List { template: &self.name, settings: Vec::new() }, &self.config);
        for (index, interface) in config.interfaces.iter().enumerate() {
            list.add_interface(&format!("/spec/interfaceConfig/{index}"), interface)?;
        }
        for (index, sriov) in config.sriov.iter().enumerate() {
            list.add_sriov(&format!("/spec/sriovConfig/{index}"), sriov)?;
        }
        for (index, ovs) in config.ovs.iter().enumerate() {
            list.add_ovs(&format!("/spec/ovsConfig/{index}"), ovs);
        }
        list.add_routes(4, &config.routes.ipv4)?;
        list.add_routes(6, &config.routes.ipv6)?;
        match list.settings.get(MAX_SETTINGS) {
            Some(extra) => {
                Err(extra.origin.refusal(format!("it has more than {MAX_SETTINGS} settings")))
            }
            None => Ok(list.settings),
        }
    }
}

struct List<'a> {
    template: &'a str,
    settings: Vec<Setting>,
}

impl List<'_> {
    fn origin(&self, field: String) -> Origin {
        Origin { template: self.template.to_owned(), field }
    }

    fn add(&mut self, field: String, want: Want) {
        self.settings.push(Setting { origin: self.origin(field), want });
    }

    fn is_of_family(
        &self,
        field: &str,
        family: u8,
        ips: impl IntoIterator<Item = IpAddr>,
    ) -> Result<(), Refusal> {
        let other = ips.into_iter().find(|ip| ip.is_ipv4() != (family == 4));
        other.map_or(Ok(()), |ip| {
            Err(self
                .origin(field.to_owned())
                .refusal(format!("{ip} is not an IPv{family} address")))
        })
    }

    fn add_interface(&mut self, at: &str, interface: &Interface) -> Result<(), Refusal> {
        let link = &interface.name.0;
        if let Some(mtu) = interface.mtu.get() {
            self.add(format!("{at}/mtu"), Want::Mtu { link: link.clone(), mtu });
        }
        let ipv4 = interface.ipv4.address.iter().enumerate().map(|(index, own)| (4, index, own.0));
        let ipv6 = interface.ipv6.address.iter().enumerate().map(|(index, own)| (6, index, own.0));
        for (family, index, cidr) in ipv4.chain(ipv6) {
            let field = format!("{at}/ipv{family}/address/{index}");
            self.is_of_family(&field, family, [cidr.addr()])?;
            self.add(field, Want::Address { link: link.clone(), cidr });
        }
        for (index, vlan) in interface.vlan.iter().enumerate() {
            let (field, id) = (format!("{at}/vlan/{index}"), vlan.id.0);
            let name =
                vlan.name.as_ref().map_or_else(|| format!("{link}.{id}"), |name| name.0.clone());
            if let Err(reason) = link_name(&name) {
                return Err(self
                    .origin(field)
                    .refusal(format!("{name:?} {reason}; give the VLAN a name")));
            }
            self.add(field, Want::Vlan { name, parent: link.clone(), id });
        }
        Ok(())
    }

    fn add_sriov(&mut self, at: &str, sriov: &Sriov) -> Result<(), Refusal> {
        let nic = match (&sriov.pf_name, &sriov.pci_addr, &sriov.vendor_id, &sriov.device_id) {
            (Some(name), ..) => Nic::Named(name.0.clone()),
            (_, Some(address), ..) => Nic::At(address.0.clone()),
            (.., Some(vendor), Some(id)) => {
                Nic::Model { vendor: vendor.0.clone(), id: id.0.clone() }
            }
            _ => {
                let message = "it chooses no NIC; give pfName, pciAddr, or vendorId and deviceId";
                return Err(self.origin(at.to_owned()).refusal(message));
            }
        };
        let (count, mtu) = (sriov.num_vfs.map(usize::from), sriov.mtu.get());
        let driver = sriov.vf_driver.as_ref().map(|driver| driver.0.clone());
        self.add(at.to_owned(), Want::Functions { nic, count, driver, mtu });
        Ok(())
    }

    fn add_ovs(&mut self, at: &str, ovs: &Ovs) {
        let members: Vec<_> = ovs.node_interface.0.split(',').map(str::to_owned).collect();
        let of_a_bond =
            |text: &String| (members.len() > 1 && !text.is_empty()).then(|| text.clone());
        let (bond_mode, lacp) = (of_a_bond(&ovs.params.bond_mode.0), of_a_bond(&ovs.params.lacp.0));
        let (bridge, mtu) = (ovs.bridge_name.0.clone(), ovs.params.mtu_request.get());
        if let Some(mtu) = mtu {
            self.add(format!("{at}/params/mtuRequest"), Want::Mtu { link: bridge.clone(), mtu });
        }
        let uplink = Uplink { bridge, members, is_dpdk: ovs.dpdk, mtu, bond_mode, lacp };
        self.add(at.to_owned(), Want::Uplink(uplink));
    }

    fn add_routes(&mut self, family: u8, routes: &[super::Route]) -> Result<(), Refusal> {
        let everywhere =
            if family == 4 { Ipv4Net::default().into() } else { Ipv6Net::default().into() };
        for (index, route) in routes.iter().enumerate() {
            let gateway = route.gw.as_ref().map(|ip| ip.0);
            let default_metric = if family == 6 { DEFAULT_IPV6_METRIC } else { 0 };
            let route = Route {
                destination: route.dst.network().unwrap_or(everywhere),
                table: MAIN_TABLE,
                metric: route.metric.filter(|metric| *metric != 0).unwrap_or(default_metric),
                link: route.dev.0.clone(),
                gateway,
                source: route.src.as_ref().map(|ip| ip.0),
                protocol: ROUTE_PROTOCOL,
                scope: if family == 4 && gateway.is_none() { SCOPE_LINK } else { 0 },
                ..Route::default()
            };
            let field = format!("/spec/routes/ipv{family}/{index}");
            self.is_of_family(
                &field,
                family,
                [route.destination.addr()].into_iter().chain(gateway).chain(route.source),
            )?;
            self.add(field, Want::Route(route));
        }
        Ok(())
    }
}
