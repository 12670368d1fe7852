//! Decides where each listener's addresses will come from.

use super::{advertise, hosts};
use crate::{
    Advertise, Exposure, External, ExternalType, IpFamilyPolicy, NodeAddressChoice,
    exposure::{Endpoint, HostSource, PortSource, Route, ServiceName},
    render::{Context, Resolved, service::headless_name},
};

const NODE_ADDRESS: &str = "{nodeAddress}";

/// `None` if no listener is external or advertised.
pub(in crate::render) fn exposure(context: &mut Context) -> Option<Exposure> {
    let routes: Vec<_> =
        context.listeners.iter().filter_map(|listener| route(context, listener)).collect();
    (!routes.is_empty()).then(|| Exposure { replicas: context.ordinals(), routes })
}

fn route(context: &mut Context, listener: &Resolved) -> Option<Route> {
    let (external, advertise) = (listener.spec.external.as_ref(), listener.spec.advertise.as_ref());
    if let Some(advertise) = advertise {
        advertise::check(context, listener, advertise);
    }
    let own_port = listener.port().filter(|_| external.is_some() || advertise.is_some())?;
    let per_replica = external.is_some_and(|external| external.services.is_per_replica());
    let (host, port) = match external {
        Some(external) => through_service(context, external, per_replica, own_port),
        None => direct(context, listener, own_port),
    };
    let host = advertise.and_then(hosts::stated).or(host);
    let port = advertise.and_then(stated_port).or(port);
    if advertise.is_some() {
        let unknown = [
            ("host", host.is_none(), "hostTemplate or hosts"),
            ("port", port.is_none(), "port or ports, or pin the node ports"),
        ];
        for (part, _, remedy) in unknown.into_iter().filter(|(_, is_unknown, _)| *is_unknown) {
            let message =
                format!("the advertised {part} of listener {} is not known", listener.spec.name);
            context.invalid(
                format!("{}/advertise", listener.field),
                message,
                format!("set {remedy}"),
            );
        }
    }
    let replica = host.zip(port).filter(|_| advertise.is_some() || per_replica);
    // What a replica advertises of a shared Service is also the best address of that Service.
    let bootstrap = external.filter(|external| {
        external.services.has_shared()
            && (per_replica || advertise.is_none() || external.bootstrap_host.is_some())
    });
    let bootstrap = bootstrap.and_then(|external| {
        let (host, port) = through_service(context, external, false, own_port);
        external.bootstrap_host.clone().map(HostSource::Template).or(host).zip(port)
    });
    Some(Route {
        listener: listener.spec.name.clone(),
        advertised: advertise.is_some(),
        node_address: node_address(context, listener),
        replica: replica.map(|(host, port)| Endpoint { host, port }),
        bootstrap: bootstrap.map(|(host, port)| Endpoint { host, port }),
    })
}

/// A node port is open only in the families of its Service.
fn node_address(context: &mut Context, listener: &Resolved) -> NodeAddressChoice {
    let stated = listener.spec.advertise.as_ref().and_then(|spec| spec.node_address.clone());
    let mut choice = stated.unwrap_or_default();
    let node_port =
        listener.spec.external.as_ref().filter(|spec| spec.type_ == ExternalType::NodePort);
    let Some((external, families)) =
        node_port.and_then(|spec| Some((spec, spec.ip_families.as_ref()?)))
    else {
        return choice;
    };
    let is_dual =
        external.ip_family_policy.is_some_and(|policy| policy != IpFamilyPolicy::SingleStack);
    if let Some(family) = choice
        .family
        .filter(|family| !is_dual && !families.is_empty() && !families.contains(family))
    {
        context.invalid(
            format!("{}/advertise/nodeAddress/family", listener.field),
            format!("the node port is not open in {family:?}"),
            "add that family to external.ipFamilies, or advertise another",
        );
    }
    choice.family = choice.family.or(families.first().copied());
    choice
}

type Sources = (Option<HostSource>, Option<PortSource>);

/// Only a Service of our own is read back.
fn through_service(
    context: &Context,
    external: &External,
    per_replica: bool,
    own_port: i32,
) -> Sources {
    let name = if per_replica { ServiceName::PerReplica } else { ServiceName::Shared };
    let service = external.creates_services().then(|| name(external.base_name(&context.name)));
    if external.type_ == ExternalType::LoadBalancer {
        let port = PortSource::Fixed(external.port.unwrap_or(own_port));
        return (service.map(HostSource::LoadBalancer), Some(port));
    }
    let pinned = if per_replica {
        (!external.node_ports.is_empty())
            .then(|| PortSource::ByOrdinal(external.node_ports.clone()))
    } else {
        external.node_port.map(PortSource::Fixed)
    };
    (Some(HostSource::Template(NODE_ADDRESS.into())), service.map(PortSource::NodePort).or(pinned))
}

/// Without a Service, a pod is reached on its node or by its DNS name.
fn direct(context: &Context, listener: &Resolved, own_port: i32) -> Sources {
    let template = if context.host_network() || listener.spec.host_port.is_some() {
        Some(NODE_ADDRESS.to_owned())
    } else {
        context.ordinals().map(|_| format!("{{pod}}.{}.{{namespace}}.svc", headless_name(context)))
    };
    let port = PortSource::Fixed(listener.spec.host_port.unwrap_or(own_port));
    (template.map(HostSource::Template), Some(port))
}

fn stated_port(Advertise { port, ports, .. }: &Advertise) -> Option<PortSource> {
    let listed = (!ports.is_empty()).then(|| PortSource::ByOrdinal(ports.clone()));
    listed.or(port.map(PortSource::Fixed))
}
