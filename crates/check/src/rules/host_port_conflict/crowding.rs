//! More pods that need a port than nodes to put them on.

use std::{cmp::Reverse, collections::HashMap};

use portwarden_model::{Finding, Rule, Severity};

use super::holder::{Holder, locate};
use crate::{
    extract::HOSTNAME_LABEL,
    facts::Controller,
    rules::{
        capacity::{allowed_values, capacity, count},
        scope::Scope,
        sidecar_port_ignored::on_older_versions,
    },
};

/// Up to this many sets of nodes, those confined to a part of a set are counted against it too.
const MOST_CROWDS: usize = 32;

pub(super) fn check(scope: &Scope<'_>, holders: &[Holder<'_>], findings: &mut Vec<Finding>) {
    // Those that are confined to the same nodes share them. Jobs take turns.
    let mut crowds = HashMap::<_, Vec<&Holder<'_>>>::new();
    let is_replicated = |holder: &&Holder<'_>| holder.pods.controller == Controller::Replicated;
    for (position, holder) in holders.iter().filter(is_replicated).enumerate() {
        let names = allowed_values(&holder.pods.placement.value, HOSTNAME_LABEL);
        let nodes = names.is_none().then(|| holder.nodes(scope.world)).flatten();
        if names.is_some() || nodes.is_some() {
            let alone = (!holder.is_declared()).then_some(position);
            crowds.entry((names, nodes, alone)).or_default().push(holder);
        }
    }
    for crowd in crowds.values_mut() {
        crowd.sort_by_key(|holder| Reverse((holder.pods.object, holder.pods.replicas.value)));
        crowd.dedup_by(|a, b| a.is_same_workload(b));
    }
    for ((_, nodes, alone), crowd) in &crowds {
        let with_guests = || {
            let nodes = nodes.filter(|_| alone.is_none() && crowds.len() <= MOST_CROWDS)?;
            let is_inside = |holder: &&Holder<'_>| {
                holder.is_declared()
                    && holder
                        .nodes(scope.world)
                        .is_some_and(|theirs| theirs != nodes && theirs.is_subset(nodes))
            };
            let inside = crowds.values().filter(|guests| {
                guests.first().is_some_and(is_inside) && overflow(scope, guests).is_none()
            });
            let mut guests: Vec<_> = inside.flatten().copied().collect();
            // An admitted workload and its live version are the same pods.
            guests.retain(|guest| crowd.iter().all(|host| host.pods.object != guest.pods.object));
            guests.sort_by_key(|holder| holder.pods.object);
            guests.dedup_by_key(|holder| holder.pods.object);
            overflow(scope, &[&crowd[..], &guests].concat())
        };
        let is_asked_about = |finding: &Finding| {
            finding.locations.iter().any(|place| scope.is_subject(&place.object))
        };
        findings.extend(overflow(scope, crowd).or_else(with_guests).filter(is_asked_about));
    }
}

fn overflow(scope: &Scope<'_>, crowd: &[&Holder<'_>]) -> Option<Finding> {
    let first = crowd.first()?;
    let claim = first.claims.first()?;
    let wanted: usize = crowd.iter().map(|holder| holder.pods.replicas.value as usize).sum();
    let capacity = capacity(scope.world, &first.pods, HOSTNAME_LABEL)
        .filter(|capacity| wanted > capacity.count)?;
    let who =
        if crowd.len() == 1 { first.pods.to_string() } else { count(crowd.len(), "workload") };
    let message = format!(
        "{wanted} pods of {who} need {} port {} on only {}",
        claim.protocol,
        claim.port,
        count(capacity.count, "node")
    );
    let severity = Severity::error_if(capacity.is_fixed && first.is_declared());
    let mut finding = Finding::new(Rule::HostPortConflict, severity, message).port(claim.port);
    let shown = if scope.is_partial() { crowd.len() } else { 8 };
    for (position, holder) in crowd.iter().take(shown).enumerate() {
        finding = locate(finding, holder, *holder.claims.first()?);
        if holder.pods.replicas.value > 1 && position < 8 {
            let label = "each replica needs a node of its own";
            finding = finding.at(holder.pods.object, holder.pods.replicas.span, label);
        }
    }
    let note = if first.is_declared() {
        "the rest stay Pending: \"didn't have free ports\""
    } else {
        "the rest fail with \"address already in use\""
    };
    let stale_pod = crowd.iter().find_map(|holder| holder.stale_pod_note());
    finding = finding.note(note).notes(on_older_versions(&first.pods, claim)).notes(stale_pod);
    Some(finding.help("run fewer replicas, allow more nodes, or use different ports"))
}
