//! Moves a pinned node port between a resource's own Services.
//!
//! The API server gives a node port to one Service at a time, and two may want each other's. So they are deleted like
//! any stale object, which brings on the reconcile that recreates them.

use std::collections::{BTreeSet, HashMap};

use portwarden_model::ObjectRef;
use portwarden_plan::{Halt, Observed, Owner, Wait, all, diff};
use portwarden_workload::{RenderedObject, items_of};
use serde_json::Value;

/// The Services that hold a node port which another wants, and those others.
pub(super) fn make_way(
    observed: Observed,
    owner: &Owner,
    objects: &[&RenderedObject],
) -> Result<Vec<ObjectRef>, Halt> {
    let services: Vec<_> =
        objects.iter().filter(|object| object.json["kind"] == "Service").collect();
    if services.iter().all(|service| node_ports(&service.json).next().is_none()) {
        return Ok(Vec::new());
    }
    // A load balancer that is still wanted would lose its address, so it never makes way.
    let is_balancer = |name: &ObjectRef| {
        services.iter().any(|service| {
            service.json["spec"]["type"] == "LoadBalancer" && service.reference() == *name
        })
    };
    let children = observed.watched.children.of(&owner.id).map(|(child, _)| child.clone());
    let mut names: BTreeSet<_> =
        children.chain(services.iter().map(|service| service.reference())).collect();
    names.retain(|name| name.kind == "Service" && !is_balancer(name));
    let mut holders = HashMap::new();
    for (name, live) in names.iter().zip(all(names.iter().map(|name| observed.api.get(name)))?) {
        let own = live.filter(|live| owner.controls(live));
        holders.extend(
            own.into_iter().flat_map(|live| node_ports(&live.data)).map(|port| (port, name)),
        );
    }
    let mut moving = BTreeSet::new();
    for service in &services {
        let name = service.reference();
        for holder in node_ports(&service.json).filter_map(|port| holders.get(&port)) {
            if **holder != name {
                moving.extend([(*holder).clone(), name.clone()]);
            }
        }
    }
    // They are about to be deleted, so all else that could refuse their successors is tried first.
    let successors = services.iter().filter(|service| moving.contains(&service.reference()));
    let unpinned: Vec<_> = successors.map(|service| without_node_ports(service)).collect();
    diff::writes(observed.api, owner, &unpinned.iter().collect::<Vec<_>>())?;
    Ok(moving.into_iter().collect())
}

pub(super) fn wait(making_way: &[ObjectRef]) -> Option<Wait> {
    (!making_way.is_empty())
        .then(|| Wait::new("Progressing", "a node port is moving to another Service"))
}

fn without_node_ports(service: &RenderedObject) -> RenderedObject {
    let mut service = service.clone();
    let ports = service.json["spec"]["ports"].as_array_mut().into_iter().flatten();
    for port in ports.filter_map(Value::as_object_mut) {
        port.remove("nodePort");
    }
    service
}

fn node_ports(service: &Value) -> impl Iterator<Item = i64> {
    items_of(&service["spec"]["ports"]).filter_map(|port| port["nodePort"].as_i64())
}
