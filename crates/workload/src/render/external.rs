//! NodePort and LoadBalancer Services: one for all replicas, one for each, or both.

mod advertise;
mod fields;
mod hosts;
pub(super) mod routes;

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::ServicePort;
use portwarden_model::names::{DNS_ANNOTATION, POD_NAME_LABEL};
use serde_json::{Value, json};

use super::{
    Context, RenderedObject,
    member::{self, agreed, merged},
    names,
    object::Origins,
};
use crate::{External, ExternalType, MAX_EXPOSED_REPLICAS, exposure::ServiceName};

type Member<'a> = member::Member<'a, External>;

/// `others` are the Services whose names are taken.
pub(super) fn objects(context: &mut Context, others: &[RenderedObject]) -> Vec<RenderedObject> {
    let mut groups = BTreeMap::<(String, bool), Vec<Member>>::new();
    for listener in context.listeners {
        let Some(service) = &listener.spec.external else { continue };
        let member = || Member { listener, service, field: format!("{}/external", listener.field) };
        fields::check(context, &member());
        for (per_replica, wanted) in
            [(false, service.services.has_shared()), (true, service.services.is_per_replica())]
        {
            if wanted && service.creates_services() && listener.address.is_some() {
                groups
                    .entry((service.base_name(&context.name), per_replica))
                    .or_default()
                    .push(member());
            }
        }
    }
    let mut taken: BTreeSet<_> =
        others.iter().map(|service| service.reference().name.clone()).collect();
    let mut objects = Vec::new();
    for ((stem, per_replica), members) in &groups {
        let common = common(context, members, *per_replica);
        let ordinals: Vec<_> = match context.ordinals() {
            _ if !per_replica => vec![None],
            replicas => (0..replicas.unwrap_or(0).min(MAX_EXPOSED_REPLICAS)).map(Some).collect(),
        };
        let mut names_are_valid = true;
        for ordinal in ordinals {
            let name = ordinal.map_or_else(|| stem.clone(), |n| ServiceName::of_replica(stem, n));
            names_are_valid = names_are_valid && claim_name(context, &name, members, &mut taken);
            objects.push(object(context, &name, ordinal, members, common.clone()));
        }
    }
    objects
}

/// A name is never shortened, as two might then become one.
fn claim_name(
    context: &mut Context,
    name: &str,
    members: &[Member],
    taken: &mut BTreeSet<String>,
) -> bool {
    let message = if !names::is_service_name(name) {
        format!("{name:?} cannot name a Service")
    } else if !taken.insert(name.to_owned()) {
        format!("two Services would be called {name}")
    } else {
        return true;
    };
    let help =
        "set external.name; with the ordinal it may have 63 lower-case letters, digits and hyphens";
    context.invalid(format!("{}/name", field_of(members)), message, help);
    false
}

fn field_of<'a>(members: &'a [Member]) -> &'a str {
    members.first().map_or("/spec/listeners", |member| &member.field)
}

/// What is the same for every replica's Service.
fn common(context: &mut Context, members: &[Member], per_replica: bool) -> Value {
    let policy =
        agreed(context, members, "externalTrafficPolicy", |spec| spec.external_traffic_policy);
    let publish = agreed(context, members, "publishNotReadyAddresses", |spec| {
        spec.publish_not_ready_addresses
    });
    // An empty list must agree too, or one listener's ranges would block another's clients.
    let ranges = agreed(context, members, "sourceRanges", |spec| Some(spec.source_ranges.clone()));
    json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {
            "labels": merged(context, members, "labels", |spec| &spec.labels),
            "annotations": merged(context, members, "annotations", |spec| &spec.annotations),
        },
        "spec": {
            "type": agreed(context, members, "type", |spec| Some(spec.type_)),
            "selector": context.selector(),
            "ports": ports(context, members),
            "externalTrafficPolicy": policy.unwrap_or_default(),
            "loadBalancerSourceRanges": ranges.filter(|ranges| !ranges.is_empty()),
            "ipFamilies": agreed(context, members, "ipFamilies", |spec| spec.ip_families.clone()),
            "ipFamilyPolicy": agreed(context, members, "ipFamilyPolicy", |spec| spec.ip_family_policy),
            // A replica may have to be reached at its own address in order to become Ready.
            "publishNotReadyAddresses": publish.unwrap_or(per_replica).then_some(true),
        },
    })
}

fn ports(context: &mut Context, members: &[Member]) -> Vec<ServicePort> {
    let mut ports = Vec::new();
    for member @ Member { listener, service, .. } in members {
        let Some(number) = service.port.or(listener.port()) else { continue };
        member.add_port(context, &mut ports, number, service.app_protocol.as_deref());
    }
    ports
}

fn object(
    context: &Context,
    name: &str,
    ordinal: Option<usize>,
    members: &[Member],
    mut json: Value,
) -> RenderedObject {
    let mut origins = Origins::default();
    origins.add("/spec", field_of(members));
    json["metadata"]["name"] = json!(name);
    if let Some(ordinal) = ordinal {
        json["spec"]["selector"][POD_NAME_LABEL] = json!(format!("{}-{ordinal}", context.name));
    }
    let mut published = BTreeSet::new();
    for (index, Member { listener, service, field }) in members.iter().enumerate() {
        let place = format!("/spec/ports/{index}");
        origins.add(&place, field);
        if let Some(ordinal) = ordinal {
            origins.add(format!("{place}/nodePort"), format!("{field}/nodePorts/{ordinal}"));
        }
        let pinned = ordinal.map_or(service.node_port, |n| service.node_ports.get(n).copied());
        json["spec"]["ports"][index]["nodePort"] =
            json!(pinned.filter(|_| service.type_ == ExternalType::NodePort));
        if service.external_dns == Some(true) {
            published.extend(match ordinal {
                Some(ordinal) => hosts::fixed(context, listener, ordinal),
                None => service.bootstrap_host.clone(),
            });
        }
    }
    if !published.is_empty() {
        let annotation = &mut json["metadata"]["annotations"][DNS_ANNOTATION];
        published.extend(annotation.as_str().map(str::to_owned));
        *annotation = json!(Vec::from_iter(published).join(","));
    }
    context.object(json, origins)
}

/// A Service cut down to its node ports, if it pins any, so that the rules find nothing else wrong with it.
pub(super) fn claim(mut service: RenderedObject) -> Option<RenderedObject> {
    let ports = service.json["spec"]["ports"].as_array()?;
    ports.iter().find(|port| !port["nodePort"].is_null())?;
    let mut bare = Vec::<Value>::new();
    for port in ports {
        // Protocols may share a node port only under one `port`.
        let is_partner = |other: &&Value| {
            other["nodePort"] == port["nodePort"] && other["protocol"] != port["protocol"]
        };
        let shared = bare.iter().find(is_partner).filter(|_| !port["nodePort"].is_null());
        let number = shared.map_or_else(|| json!(bare.len() + 1), |other| other["port"].clone());
        bare.push(
            json!({"port": number, "protocol": port["protocol"], "nodePort": port["nodePort"]}),
        );
    }
    service.json["spec"] = json!({"type": "NodePort", "ports": bare});
    Some(service)
}
