//! Refuses the fields of `external` that do not fit together. None is ever ignored.

use std::net::IpAddr;

use portwarden_model::Port;

use super::hosts;
use crate::{
    External, ExternalType, Fault, FaultKind, MAX_EXPOSED_REPLICAS,
    exposure::template::as_host,
    render::{
        Context,
        member::{Member, check_reachable},
    },
};

pub(super) fn check(context: &mut Context, member: &Member<External>) {
    let Member { listener, service, field } = member;
    check_reachable(context, listener, service.ip_families.as_deref(), field);
    check_layout(context, member);
    check_dns(context, member);

    let (balanced, layout) = (service.type_ == ExternalType::LoadBalancer, service.services);
    let (has_one, has_list) = (service.node_port.is_some(), !service.node_ports.is_empty());
    let mut refuse = |name: &str, owner: &str, help: &str| {
        context.invalid(format!("{field}/{name}"), format!("{name} is only for {owner}"), help);
    };
    for (name, is_set) in [("nodePort", has_one), ("nodePorts", has_list)] {
        if is_set && balanced {
            refuse(name, "type NodePort", "clients of a load balancer dial port");
        }
    }
    if !service.source_ranges.is_empty() && !balanced {
        refuse("sourceRanges", "type LoadBalancer", "use a NetworkPolicy or a firewall");
    }
    if has_one && !balanced && !layout.has_shared() {
        refuse("nodePort", "a shared Service", "use nodePorts, or services: Both");
    }
    if has_list && !balanced && !layout.is_per_replica() {
        refuse("nodePorts", "per-replica Services", "use nodePort, or services: PerReplica");
    }
    if service.bootstrap_host.is_some() && !layout.has_shared() {
        refuse("bootstrapHost", "a shared Service", "remove it, or set services: Both");
    }
    if !balanced && layout.is_per_replica() {
        check_covers_replicas(context, &format!("{field}/nodePorts"), service.node_ports.len());
    }
    check_ports(context, field, "port", service.port, &[]);
    check_ports(context, field, "nodePort", service.node_port, &service.node_ports);
    let ranges = service.source_ranges.iter().enumerate();
    for (index, range) in ranges.filter(|(_, range)| !is_cidr(range)) {
        let message = format!("{range:?} is not a range of addresses");
        context.invalid(
            format!("{field}/sourceRanges/{index}"),
            message,
            "write it like 192.0.2.0/24",
        );
    }
}

fn check_layout(context: &mut Context, Member { service, field, .. }: &Member<External>) {
    let field = format!("{field}/services");
    match context.ordinals() {
        _ if !service.services.is_per_replica() => {}
        None => context.invalid(
            field,
            format!("the pods of a {} cannot each have a Service", context.spec.mode.kind()),
            "use mode: StatefulSet, or services: Shared",
        ),
        Some(replicas) if replicas > MAX_EXPOSED_REPLICAS => context.invalid(
            field,
            format!("{replicas} replicas are too many to have a Service each"),
            format!("keep to {MAX_EXPOSED_REPLICAS}"),
        ),
        Some(_) => {}
    }
}

fn check_dns(context: &mut Context, Member { listener, service, field }: &Member<External>) {
    if let Some(host) = service.bootstrap_host.as_ref().filter(|host| as_host(host).is_none()) {
        let message = format!("{host:?} is neither a host name nor an IP address");
        context.invalid(format!("{field}/bootstrapHost"), message, "give the host alone");
    }
    if service.external_dns != Some(true) {
        return;
    }
    let (message, help) = if service.services.is_per_replica() {
        if context.ordinals().is_none() || hosts::fixed(context, listener, 0).is_some() {
            return;
        }
        (
            "the replicas have no host names that are known before they are scheduled",
            "set advertise.domain or hosts, or a hostTemplate that does not depend on the node",
        )
    } else if service.bootstrap_host.is_none() {
        ("the shared Service has no host name to publish", "set bootstrapHost")
    } else {
        return;
    };
    context.invalid(format!("{field}/externalDns"), message, help);
}

/// A list by ordinal may be longer than needed, so that scaling up takes no other change.
pub(super) fn check_covers_replicas(context: &mut Context, field: &str, length: usize) {
    if let Some(replicas) = context.ordinals().filter(|replicas| (1..*replicas).contains(&length)) {
        let message = format!("the list covers {length} of {replicas} replicas");
        context.invalid(field, message, "give an entry for each replica");
    }
}

/// Checks the numbers in the field `name` and in its plural.
pub(super) fn check_ports(
    context: &mut Context,
    field: &str,
    name: &str,
    one: Option<i32>,
    list: &[i32],
) {
    let listed = list.iter().enumerate().map(|(index, port)| (format!("{name}s/{index}"), *port));
    for (place, number) in one.map(|port| (name.to_owned(), port)).into_iter().chain(listed) {
        if Port::new(number).is_none() {
            let (message, help) =
                (format!("{number} is not a valid port"), "use a number from 1 to 65535");
            let fault = Fault::new(FaultKind::Port, format!("{field}/{place}"), message, help);
            context.faults.push(fault.on_port(number));
        }
    }
}

fn is_cidr(text: &str) -> bool {
    text.split_once('/').is_some_and(|(address, bits)| {
        match (address.parse(), bits.parse::<u8>()) {
            (Ok(IpAddr::V4(_)), Ok(bits)) => bits <= 32,
            (Ok(IpAddr::V6(_)), Ok(bits)) => bits <= 128,
            _ => false,
        }
    })
}
