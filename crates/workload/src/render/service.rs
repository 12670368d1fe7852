//! Services, whose ports target listeners by name so that old and new pods both answer during a move.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ServicePort;
use serde_json::json;

use super::{
    Context, RenderedObject,
    member::{self, agreed, check_reachable, merged},
    names,
    object::Origins,
};
use crate::{ListenerService, Mode, ServiceType};

type Member<'a> = member::Member<'a, ListenerService>;

pub(super) fn headless_name(context: &Context) -> String {
    context
        .spec
        .headless_service_name
        .clone()
        .unwrap_or_else(|| format!("{}-headless", context.name))
}

pub(super) fn objects(context: &mut Context) -> Vec<RenderedObject> {
    let mut services = BTreeMap::<String, Vec<Member>>::new();
    if context.spec.mode == Mode::StatefulSet && !context.spec.lowering.brings_headless_service {
        services.insert(headless_name(context), Vec::new());
    }
    for listener in context.listeners.iter().filter(|listener| listener.address.is_some()) {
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

fn ports(context: &mut Context, members: &[Member], origins: &mut Origins) -> Vec<ServicePort> {
    let mut ports = Vec::new();
    for member @ Member { listener, service, field } in members {
        let Some(own) = listener.port() else { continue };
        let number = service.port.unwrap_or(own);
        if service.type_ == ServiceType::Headless && number != own {
            let message = format!("clients of a headless Service dial the pod itself, on {own}");
            member.refuse_port(context, number, message, "remove port");
            continue;
        }
        origins.add(format!("/spec/ports/{}", ports.len()), field);
        member.add_port(context, &mut ports, number, service.app_protocol.as_deref());
    }
    ports
}
