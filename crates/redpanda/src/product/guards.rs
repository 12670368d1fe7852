//! Refuses a change that a running cluster cannot take.

use kube::ResourceExt;
use portwarden_plan::{Halt, Owner, Record, Refusal, Snapshot};
use portwarden_rollout::Wait;
use portwarden_workload::text_of;
use std::time::Duration;

use super::{
    journal::Journal,
    observe::{self, Brokers, RETIRED_ANNOTATION},
};
use crate::{
    admin::Access,
    brokers::too_few,
    lower::Lowering,
    running::{Running, image_of},
    version::{Feature, tag_of},
};

/// No watch shows that a topic or a claim has gone, or that an upgrade has ended.
const RECHECK: Duration = Duration::from_secs(15);
const NODE_POOL_LABEL: &str = "cluster.redpanda.com/nodepool-name";

pub(super) struct Change<'a> {
    pub lowering: &'a Lowering,
    pub running: &'a Running,
    pub journal: &'a Journal,
    /// Whether the brokers have yet to form a cluster, and so hold nothing.
    pub is_forming: bool,
}

pub(super) fn check(
    api: &Snapshot,
    owner: &Owner,
    record: &Record,
    change: &Change,
) -> Result<(), Halt> {
    no_retired_claim(api, owner, change)?;
    if change.is_forming {
        return Ok(());
    }
    same_addresses(record, change)?;
    no_node_pools(api, owner, change)?;
    supported_version(api, owner, change)?;
    enough_brokers(api, owner, change)
}

fn refuse(reason: &str, message: String) -> Result<(), Halt> {
    Err(Refusal { recheck: Some(RECHECK), ..Refusal::new(reason, message) }.into())
}

/// A decommissioned id cannot return, so its pod would crash for ever.
fn no_retired_claim(
    api: &Snapshot,
    owner: &Owner,
    Change { lowering, .. }: &Change,
) -> Result<(), Halt> {
    let claims = observe::claims(api, owner, &lowering.name, &lowering.selector)?;
    let is_retired = |claim: &kube::api::DynamicObject| {
        claim.annotations().contains_key(RETIRED_ANNOTATION)
            && claim.metadata.deletion_timestamp.is_none()
    };
    let retired =
        claims.iter().filter(|(ordinal, claim)| *ordinal < lowering.replicas && is_retired(claim));
    let names: Vec<_> = retired.map(|(_, claim)| claim.name_any()).collect();
    if names.is_empty() {
        return Ok(());
    }
    let message = format!(
        "statefulset.replicas would start a broker on the claim of one that was decommissioned, and cannot return; \
         its data is on the others, so delete the claim {}, and any pod that uses it",
        names.join(", ")
    );
    refuse("ClaimRetired", message)
}

/// Brokers know each other by these names, and claims are found by them.
fn same_addresses(record: &Record, Change { lowering, running, .. }: &Change) -> Result<(), Halt> {
    let name = record.controllers().next().map(|set| text_of(&set["metadata"]["name"]));
    let service = running.spec()["serviceName"].as_str();
    let access = Access::of(&running.spec()["template"]["metadata"]);
    let [domain, wanted_domain] = [access.as_ref(), Some(&lowering.access)]
        .map(|access| Some(access?.domain.split_once(".svc.")?.1));
    for (field, before, after) in [
        ("fullnameOverride", name, lowering.name.as_str()),
        ("service.name", service, text_of(&lowering.workload["spec"]["headlessServiceName"])),
        ("clusterDomain", domain, wanted_domain.unwrap_or_default()),
    ] {
        if let Some(before) = before.filter(|before| *before != after) {
            let message = format!(
                "{field} would change every broker's address, from {before} to {after}; set it back"
            );
            return Err(Refusal::new("AddressChanged", message).into());
        }
    }
    Ok(())
}

/// Our Service would no longer give their pods a name.
fn no_node_pools(
    api: &Snapshot,
    owner: &Owner,
    Change { running, .. }: &Change,
) -> Result<(), Halt> {
    if !running.is_upstreams() {
        return Ok(());
    }
    let pools = format!("{NODE_POOL_LABEL},app.kubernetes.io/instance={}", owner.id.name);
    match api.list("StatefulSet", owner.namespace(), &pools)?.first() {
        Some(pool) => refuse(
            "NodePools",
            format!(
                "StatefulSet {} is a node pool of this cluster, which Portwarden does not run",
                pool.name_any()
            ),
        ),
        None => Ok(()),
    }
}

fn supported_version(api: &Snapshot, owner: &Owner, change: &Change) -> Result<(), Halt> {
    let version = |image: &str| Feature::of(tag_of(image)?);
    let Change { lowering, running, journal, .. } = change;
    let applied = version(image_of(&running.spec()["template"]["spec"]));
    let target = version(image_of(&lowering.workload["spec"]["template"]["spec"]));
    let Some(target) = target.filter(|target| Some(*target) != applied) else { return Ok(()) };
    // The journal may be behind the pods. They know better only if each has really run its image.
    let pods = observe::pods(api, owner, &lowering.selector)?
        .iter()
        .filter(|pod| observe::is_started(pod));
    let started: Vec<_> = pods.filter_map(|pod| version(image_of(&pod.data["spec"]))).collect();
    let of_pods = started.iter().min().copied();
    let are_all = running.replicas().is_some_and(|replicas| started.len() >= replicas as usize);
    let oldest = of_pods.filter(|_| are_all).or(journal.oldest).or(of_pods).or(applied);
    match oldest.and_then(|oldest| oldest.forbids(target)) {
        Some(why) => refuse("UnsupportedVersion", format!("image.tag cannot be used: {why}")),
        None => Ok(()),
    }
}

/// If the admin API does not answer, the spec is accepted, and no broker leaves until it does.
fn enough_brokers(api: &Snapshot, owner: &Owner, change: &Change) -> Result<(), Halt> {
    let Change { lowering, running, journal, .. } = change;
    if running.replicas() <= Some(lowering.replicas) {
        return Ok(());
    }
    let why = if lowering.replicas == 0 {
        "the last broker has nobody to give its data to".to_owned()
    } else {
        let brokers = Brokers::observe(api, owner, &lowering.name, Some(&lowering.access))?;
        // While partitions move, they count replicas on both sides.
        let Some(brokers) = brokers.filter(|brokers| !brokers.has_leaver(&journal.intent)) else {
            return Ok(());
        };
        match too_few(lowering.replicas, &brokers)? {
            Some(Wait::Objection { reason: "TooFewBrokers", message }) => {
                format!("{message}; lower its replication factor first")
            }
            _ => return Ok(()),
        }
    };
    refuse("TooFewBrokers", format!("statefulset.replicas cannot be used: {why}"))
}
