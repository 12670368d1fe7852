//! Services, whose ports target listeners by name so that old and new pods both answer during a move.

use std::collections::BTreeMap;

use portwarden_model::Host;
use serde_json::{Value, json};

use super::{Context, RenderedObject, listener::Resolved, names, object::Origins};
use crate::{Fault, FaultKind, IpFamily, ListenerService, Mode, ServiceType};

/// A listener in a Service, with the settings that it asks for and their place.
pub(super) struct Member<'a, S = ListenerService> {
    pub listener: &'a Resolved<'a>,
    pub service: &'a S,
    pub field: String,
}

pub(super) fn headless_name(context: &Context) -> String {
    context
        .spec
        .headless_service_name
        .clone()
        .unwrap_or_else(|| format!("{}-headless", context.name))
}

pub(super) fn objects(context: &mut Context, listeners: &[Resolved]) -> Vec<RenderedObject> {
    let mut services = BTreeMap::<String, Vec<Member>>::new();
    if context.spec.mode == Mode::StatefulSet && !context.spec.lowering.brings_headless_service {
        services.insert(headless_name(context), Vec::new());
    }
    for listener in listeners.iter().filter(|listener| listener.address.is_some()) {
        let Some(service) = &listener.spec.service else { continue };
        let name = service.name.clone().unwrap_or_else(|| match service.type_ {
            ServiceType::ClusterIP => context.name.clone(),
            ServiceType::Headless => headless_name(context),
        });
        let member = Member { listener, service, field: format!("{}/service", listener.field) };
        check_reachable(context, listener, service.ip_families.as_deref(), &member.field);
        services.entry(name).or_default().push(member);
    }
    services.iter().map(|(name, members)| object(context, name, members)).collect()
}

fn object(context: &mut Context, name: &str, members: &[Member]) -> RenderedObject {
    let field = members.first().map_or("/spec/headlessServiceName", |member| &member.field);
    if !names::is_service_name(name) {
        let help = "give it a name of at most 63 lower-case letters, digits and hyphens that starts with a letter";
        context.invalid(field, format!("{name:?} cannot name a Service"), help);
    }
    let governs_pods = context.spec.mode == Mode::StatefulSet && name == headless_name(context);
    let type_ = agreed(context, members, "type", |service| Some(service.type_));
    if governs_pods && type_ == Some(ServiceType::ClusterIP) {
        context.invalid(
            field,
            format!("{name} is the StatefulSet's headless Service"),
            "choose another name",
        );
    }
    let families = agreed(context, members, "ipFamilies", |service| service.ip_families.clone());
    let policy = agreed(context, members, "ipFamilyPolicy", |service| service.ip_family_policy);
    let publish = agreed(context, members, "publishNotReadyAddresses", |service| {
        service.publish_not_ready_addresses
    });

    let mut origins = Origins::default();
    origins.add("/spec", field);
    let ports = ports(context, members, &mut origins);
    let json = json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {
            "name": name,
            "labels": merged(context, members, "labels", |service| &service.labels),
            "annotations": merged(context, members, "annotations", |service| &service.annotations),
        },
        "spec": {
            "type": "ClusterIP",
            "clusterIP": (type_ != Some(ServiceType::ClusterIP)).then_some("None"),
            "selector": context.selector(),
            "ports": (!ports.is_empty()).then_some(ports),
            "ipFamilies": families,
            "ipFamilyPolicy": policy,
            // Peers must find each other before any of them is Ready.
            "publishNotReadyAddresses": publish.or(governs_pods.then_some(true)),
        },
    });
    context.object(json, origins)
}

fn ports(context: &mut Context, members: &[Member], origins: &mut Origins) -> Vec<Value> {
    let mut ports = Vec::<Value>::new();
    for Member { listener, service, field } in members {
        let Some(own) = listener.port() else { continue };
        let (number, protocol) = (service.port.unwrap_or(own), json!(listener.spec.protocol));
        let mut refuse = |message: String, help: &str| {
            context.faults.push(
                Fault::new(FaultKind::Port, format!("{field}/port"), message, help).on_port(number),
            );
        };
        if service.type_ == ServiceType::Headless && number != own {
            refuse(
                format!("clients of a headless Service dial the pod itself, on {own}"),
                "remove port",
            );
        } else if ports.iter().any(|port| port["port"] == number && port["protocol"] == protocol) {
            refuse(
                format!("the Service has port {number} twice"),
                "choose another port, or another Service",
            );
        }
        origins.add(format!("/spec/ports/{}", ports.len()), field);
        ports.push(json!({
            "name": listener.spec.name,
            "port": number,
            "targetPort": listener.spec.name,
            "protocol": protocol,
            "appProtocol": service.app_protocol,
        }));
    }
    ports
}

pub(super) fn check_reachable(
    context: &mut Context,
    listener: &Resolved,
    families: Option<&[IpFamily]>,
    field: &str,
) {
    listener.refuse_if_loopback(context, field.to_owned(), "a Service");
    let wants_ipv6 = families.is_some_and(|families| families.contains(&IpFamily::IPv6));
    if let Some(address) =
        listener.address.as_ref().filter(|_| wants_ipv6 && !listener.is_loopback())
        && matches!(address.host(), Host::Ip(ip) if ip.is_ipv4())
    {
        let message =
            format!("an IPv6 Service cannot reach listener {} on {address}", listener.spec.name);
        let help = format!("listen on :{}", address.port());
        let fault = Fault::new(FaultKind::Loopback, format!("{field}/ipFamilies"), message, help);
        context.faults.push(fault.on_port(address.port()));
    }
}

/// The value of a setting of the whole Service, on which all who state it must agree.
pub(super) fn agreed<S, T: PartialEq>(
    context: &mut Context,
    members: &[Member<S>],
    setting: &str,
    value: impl Fn(&S) -> Option<T>,
) -> Option<T> {
    let mut stated = members.iter().filter_map(|member| Some((member, value(member.service)?)));
    let (first, agreed) = stated.next()?;
    for (other, _) in stated.filter(|(_, value)| *value != agreed) {
        let (one, another) = (&first.listener.spec.name, &other.listener.spec.name);
        let message =
            format!("listeners {one} and {another} share a Service but differ in {setting}");
        context.invalid(&other.field, message, "make them agree, or give one Service another name");
    }
    Some(agreed)
}

pub(super) fn merged<S>(
    context: &mut Context,
    members: &[Member<S>],
    setting: &str,
    map: impl Fn(&S) -> &BTreeMap<String, String>,
) -> BTreeMap<String, String> {
    let mut all: BTreeMap<_, _> =
        members.iter().flat_map(|member| map(member.service).clone()).collect();
    all.retain(|key, _| {
        agreed(context, members, &format!("{setting} {key}"), |service| {
            map(service).get(key).cloned()
        })
        .is_some()
    });
    all
}
