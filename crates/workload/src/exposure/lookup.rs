//! One address, from what is known of the cluster.

use std::net::IpAddr;

use k8s_openapi::api::core::v1::Service;
use portwarden_model::hash::hex_prefix;

use super::{
    Endpoint, HostSource, PortSource, Route, ServiceName, Site,
    template::{self, Placeholder},
};
use crate::{IpFamily, NodeAddressChoice, NodeAddressType};

const DEFAULT_ADDRESS_TYPES: [NodeAddressType; 2] =
    [NodeAddressType::ExternalIP, NodeAddressType::InternalIP];

/// Why an address is not known.
pub(super) enum Unresolved {
    /// The pod does not exist or is not scheduled, which status reports anyway.
    PodPending,
    Other(String),
}

/// The pod whose address is wanted.
pub(super) struct Lookup<'a> {
    pub site: &'a Site,
    pub route: &'a Route,
    pub pod: Option<&'a str>,
    pub ordinal: Option<usize>,
    pub node: Option<&'a str>,
}

impl Lookup<'_> {
    /// The host, in brackets if it is an IPv6 address, and the port.
    pub fn address(&self, endpoint: &Endpoint) -> Result<(String, i32), Unresolved> {
        let port = match &endpoint.port {
            PortSource::Fixed(port) => *port,
            PortSource::ByOrdinal(ports) => *self.own(ports)?,
            PortSource::NodePort(service) => self.read(service, "node port", |service| {
                let mut ports = service.spec.as_ref()?.ports.iter().flatten();
                ports.find(|port| port.name.as_ref() == Some(&self.route.listener))?.node_port
            })?,
        };
        let host = match &endpoint.host {
            HostSource::Template(text) => template::fill(text, |name| self.value(name))?,
            HostSource::ByOrdinal(hosts) => self.own(hosts)?.clone(),
            HostSource::LoadBalancer(service) => {
                self.read(service, "load balancer address", |service| {
                    let balancer = service.status.as_ref()?.load_balancer.as_ref()?;
                    let mut entries = balancer.ingress.iter().flatten();
                    entries.find_map(|entry| entry.hostname.clone().or_else(|| entry.ip.clone()))
                })?
            }
        };
        let invalid =
            || Unresolved::Other(format!("{host:?} is neither a host name nor an IP address"));
        Ok((template::as_host(&host).ok_or_else(invalid)?, port))
    }

    fn own<'l, T>(&self, list: &'l [T]) -> Result<&'l T, Unresolved> {
        self.ordinal.and_then(|ordinal| list.get(ordinal)).ok_or(Unresolved::PodPending)
    }

    fn read<T>(
        &self,
        service: &ServiceName,
        what: &str,
        value: impl Fn(&Service) -> Option<T>,
    ) -> Result<T, Unresolved> {
        let name = match service {
            ServiceName::Shared(name) => name.clone(),
            ServiceName::PerReplica(stem) => {
                ServiceName::of_replica(stem, self.ordinal.ok_or(Unresolved::PodPending)?)
            }
        };
        let found = self.site.services.get(&name).and_then(value);
        found.ok_or_else(|| Unresolved::Other(format!("Service {name} has no {what} yet")))
    }

    fn value(&self, placeholder: Placeholder) -> Result<String, Unresolved> {
        Ok(match placeholder {
            Placeholder::Ordinal => self.ordinal.ok_or(Unresolved::PodPending)?.to_string(),
            Placeholder::Pod => self.pod.ok_or(Unresolved::PodPending)?.to_owned(),
            Placeholder::Namespace => self.site.namespace.clone(),
            Placeholder::Node => self.node.ok_or(Unresolved::PodPending)?.to_owned(),
            Placeholder::NodeAddress => self.node_address()?.to_owned(),
            // As `printf %s ADDRESS | sha256sum | head -c 7`.
            Placeholder::NodeAddressHash => hex_prefix(self.node_address()?, 7),
        })
    }

    fn node_address(&self) -> Result<&str, Unresolved> {
        let (node, NodeAddressChoice { types, family }) =
            (self.node.ok_or(Unresolved::PodPending)?, &self.route.node_address);
        let types = if types.is_empty() { &DEFAULT_ADDRESS_TYPES } else { types.as_slice() };
        let fits = |address: &str| match (address.parse::<IpAddr>(), family) {
            (Ok(ip), Some(family)) => ip.is_ipv6() == (*family == IpFamily::IPv6),
            _ => true,
        };
        let addresses = self.site.nodes.get(node).map_or(&[][..], Vec::as_slice);
        let found = types.iter().find_map(|type_| {
            addresses
                .iter()
                .find(|entry| entry.type_ == <&str>::from(type_) && fits(&entry.address))
        });
        found.map(|entry| entry.address.as_str()).ok_or_else(|| {
            let types: Vec<_> = types.iter().map(<&str>::from).collect();
            let family = family.map(|family| format!(" in {family:?}")).unwrap_or_default();
            Unresolved::Other(format!("node {node} has no {}{family}", types.join(" or ")))
        })
    }
}
