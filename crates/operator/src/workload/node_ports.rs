//! A `Workload`'s pinned node ports: judging them apart from the rest, and moving one between its own Services.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Service;
use portwarden_check::Facts;
use portwarden_manifest::Object;
use portwarden_model::Rule;
use portwarden_workload::{Fault, Observed, Rendered, RenderedObject, Workload, node_port_claims};
use serde_json::Value;

use super::{
    State, addresses, admit,
    owner::Owner,
    plan,
    refusal::{Halt, Refusal},
};

/// The refusal of a `Workload` that cannot be rendered, with all that is wrong with its node ports besides.
pub(super) fn refusal(
    state: &State,
    owner: &Owner,
    workload: &Workload,
    observed: &Observed,
    faults: &[Fault],
) -> Refusal {
    let mut refusal = Refusal::of_faults(faults);
    if let Some(further) = judge(state, owner, &node_port_claims(workload, observed)) {
        refusal.message.extend(["\n", &further.message]);
    }
    refusal
}

fn judge(state: &State, owner: &Owner, services: &[RenderedObject]) -> Option<Refusal> {
    let objects: Vec<_> = services.iter().map(|service| Object::from_json(&service.json)).collect();
    let config = state.context.config();
    let facts = Facts::gather(&objects, &config.settings);
    let own: Vec<_> =
        state.memory().children.of(&owner.id).map(|(child, _)| child.clone()).collect();
    let inventory = state.context.inventory();
    let mut findings = inventory.brought_by_facts(&facts, &own, &config);
    findings.retain(|finding| matches!(finding.rule, Rule::NodePortConflict | Rule::NodePortRange));
    admit::weigh(state, &inventory, owner, &services.iter().collect::<Vec<_>>(), findings).err()
}

/// Takes the Services between which a node port moves out of `rendered`, and says whether there are any.
///
/// The API server gives a node port to one Service at a time, and two may want each other's. Left out, they are deleted
/// like any stale object, which brings on the pass that makes them anew.
pub(super) async fn make_way(
    state: &State,
    owner: &Owner<'_>,
    rendered: &mut Rendered,
) -> Result<bool, Halt> {
    if rendered.objects.iter().all(|object| pinned(object).next().is_none()) {
        return Ok(false);
    }
    let moving =
        moving(&rendered.objects, &addresses::services(&state.context.client, owner).await?);
    if moving.is_empty() {
        return Ok(false);
    }
    let is_service = |object: &RenderedObject| object.json["kind"] == "Service";
    let services: Vec<_> = rendered.objects.iter().filter(|it| is_service(it)).cloned().collect();
    if let Some(refusal) = judge(state, owner, &services) {
        return Err(refusal.into());
    }
    // They are about to be deleted, so all else that could refuse their successors is tried first.
    let unpinned: Vec<_> = services
        .into_iter()
        .filter(|it| moving.contains(&it.reference().name))
        .map(without_node_ports)
        .collect();
    plan::plan(&state.context.client, owner, &unpinned.iter().collect::<Vec<_>>()).await?;
    rendered.objects.retain(|it| !(is_service(it) && moving.contains(&it.reference().name)));
    Ok(true)
}

fn without_node_ports(mut service: RenderedObject) -> RenderedObject {
    let ports = service.json["spec"]["ports"].as_array_mut().into_iter().flatten();
    for port in ports.filter_map(Value::as_object_mut) {
        port.remove("nodePort");
    }
    service
}

fn pinned(object: &RenderedObject) -> impl Iterator<Item = i64> {
    let ports = object.json["spec"]["ports"].as_array().into_iter().flatten();
    ports.filter_map(|port| port["nodePort"].as_i64())
}

/// The names of those that hold a node port which another wants, and of those others.
fn moving(objects: &[RenderedObject], live: &BTreeMap<String, Service>) -> BTreeSet<String> {
    let mut holders = BTreeMap::new();
    for (name, spec) in
        live.iter().filter_map(|(name, service)| Some((name, service.spec.as_ref()?)))
    {
        let ports = spec.ports.iter().flatten().filter_map(|port| port.node_port);
        holders.extend(ports.map(|port| (i64::from(port), name)));
    }
    // A load balancer that is still wanted would lose its address, so it never makes way.
    let balancers = objects.iter().filter(|object| object.json["spec"]["type"] == "LoadBalancer");
    let balancers: BTreeSet<_> = balancers.map(|object| object.reference().name.clone()).collect();
    let mut moving = BTreeSet::new();
    for object in objects {
        let name = object.reference().name.clone();
        let others = pinned(object).filter_map(|port| holders.get(&port).copied());
        for holder in others.filter(|holder| **holder != name && !balancers.contains(*holder)) {
            moving.extend([holder.clone(), name.clone()]);
        }
    }
    moving
}
