//! Refuses the fields of `advertise` that do not fit together, or give no address.

use super::{fields, hosts};
use crate::{
    Advertise, ExternalType, Mode, TrafficPolicy,
    exposure::{
        HostSource,
        template::{self, PLACEHOLDERS, Placeholder},
    },
    render::{Context, Resolved},
};

pub(super) fn check(context: &mut Context, listener: &Resolved, advertise: &Advertise) {
    let field = format!("{}/advertise", listener.field);
    if listener.spec.external.is_none() {
        listener.refuse_if_loopback(context, field.clone(), "a client");
    }
    let Advertise { hosts, host_template, port, ports, .. } = advertise;
    for (list, length, single, has_single) in [
        ("hosts", hosts.len(), "hostTemplate", host_template.is_some()),
        ("ports", ports.len(), "port", port.is_some()),
    ] {
        let place = format!("{field}/{list}");
        if length > 0 && has_single {
            context.invalid(&place, format!("both {list} and {single} are given"), "keep one");
        } else if length > 0 && context.ordinals().is_none() {
            let help = format!("use {single}, or mode: StatefulSet");
            context.invalid(&place, no_ordinals(context), help);
        }
        fields::check_covers_replicas(context, &place, length);
    }
    fields::check_ports(context, &field, "port", *port, ports);
    check_hosts(context, advertise, &field);
    note_if_ambiguous(context, listener);
}

fn check_hosts(context: &mut Context, advertise: &Advertise, field: &str) {
    let not_a_host = |text: &str| format!("{text:?} gives neither a host name nor an IP address");
    match hosts::stated(advertise) {
        Some(HostSource::ByOrdinal(hosts)) => {
            for (index, host) in hosts.iter().enumerate() {
                if template::as_host(host).is_none() {
                    let field = format!("{field}/hosts/{index}");
                    context.invalid(field, not_a_host(host), "give the host alone");
                }
            }
        }
        Some(HostSource::Template(text)) => {
            let name = if advertise.host_template.is_some() { "hostTemplate" } else { "domain" };
            let field = format!("{field}/{name}");
            let last = context.ordinals().map(|replicas| replicas.saturating_sub(1));
            let uses_ordinal =
                template::placeholders(&text).any(|name| name == Placeholder::Ordinal);
            if last.is_none() && uses_ordinal {
                context.invalid(&field, no_ordinals(context), "use {pod}, or mode: StatefulSet");
            }
            if template::as_host(&hosts::example(context, &text, last.unwrap_or(0))).is_none() {
                let names = PLACEHOLDERS.map(|(name, _)| name).join(", ");
                let help = format!("no shell runs; the placeholders are {names}");
                context.invalid(field, not_a_host(&text), help);
            }
        }
        _ => {}
    }
}

fn no_ordinals(context: &Context) -> String {
    format!("the pods of a {} have no ordinals", context.spec.mode.kind())
}

/// Behind a shared Service, an address leads to one replica only if it is a node's and nothing is forwarded.
fn note_if_ambiguous(context: &mut Context, listener: &Resolved) {
    let Some(external) = &listener.spec.external else { return };
    let is_one_pod = context.spec.mode != Mode::DaemonSet && context.spec.replicas <= 1;
    let by_node = external.type_ == ExternalType::NodePort
        && external.external_traffic_policy == Some(TrafficPolicy::Local);
    if external.creates_services() && !external.services.is_per_replica() && !is_one_pod && !by_node
    {
        context.note(format!(
            "the address that a replica advertises for listener {} may lead to any replica, as they share a Service",
            listener.spec.name
        ));
    }
}
