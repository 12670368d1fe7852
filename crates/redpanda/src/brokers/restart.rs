//! Drains a broker before its eviction, and never leaves one drained.

use portwarden_plan::Halt;
use portwarden_rollout::{Seconds, Target, Wait};

use super::{
    Cluster, Drain, Intent, Probes, Step, facts::PARTITIONS_AT_RISK, member::is_outdated, objection,
};
use crate::admin::NodeId;

const DRAINING: &str = "Draining";
/// How long a broker stays drained while its eviction waits. It then takes work again, and the drain starts over.
const PATIENCE: Seconds = 300;

/// The next step towards an eviction that the rollout allows.
pub(super) fn next(cluster: &Cluster, target: Target, probes: &impl Probes) -> Result<Step, Halt> {
    let pod = cluster.pods.iter().find(|pod| pod.pod.uid == target.uid);
    let found = cluster.overview.as_ref().ok().zip(pod);
    let found = found.and_then(|(overview, pod)| Some((overview, pod, overview.node_of(pod)?)));
    // The rollout allows none unless every pod's broker is a member.
    let Some((overview, pod, node)) = found else { return Ok(Step::Idle) };
    if let Err(wait) = probes.may_restart(&target, pod.pod.ordinal)? {
        return Ok(Step::Wait(wait));
    }
    // It has nobody to hand over to.
    if overview.nodes.len() == 1 {
        return Ok(Step::Evict(target));
    }
    if cluster
        .intent
        .drain
        .as_ref()
        .is_none_or(|drain| (drain.id, &drain.pod) != (node.id, &target.uid))
    {
        let drain = Some(Drain { id: node.id, pod: target.uid, since: cluster.now });
        return Ok(Step::Intend(Intent { drain, ..cluster.intent.clone() }));
    }
    if !node.in_maintenance {
        return Ok(Step::Drain(node.id));
    }
    Ok(match probes.is_drained(pod.pod.ordinal)? {
        Ok(true) => Step::Evict(target),
        Ok(false) => {
            Step::Wait(objection(DRAINING, format!("{} is being drained", cluster.describe(node))))
        }
        Err(wait) => Step::Wait(wait),
    })
}

/// The broker whose maintenance mode must end before `step`, or in place of it.
pub(super) fn stale_drain(cluster: &Cluster, step: &Step) -> Option<NodeId> {
    let overview = cluster.overview.as_ref().ok()?;
    let Some(drain) = &cluster.intent.drain else {
        // The stop hook of a pod that lost its disk leaves the only maintenance slot to a broker that never returns.
        let mut nodes = overview.nodes.iter().filter(|_| cluster.wanted.is_some());
        return nodes
            .find(|node| node.in_maintenance && cluster.is_replaced(overview, node))
            .map(|node| node.id);
    };
    let is_needed =
        cluster.pods.iter().find(|pod| pod.pod.uid == drain.pod).is_some_and(|pod| match step {
            _ if pod.pod.is_terminating() => true,
            Step::Drain(id) => *id == drain.id,
            Step::Evict(target) => target.uid == drain.pod,
            // Partitions lack a leader for a moment while it is handed over.
            Step::Wait(Wait::Objection { reason: DRAINING | PARTITIONS_AT_RISK, .. }) => {
                is_outdated(cluster, pod) && cluster.now < drain.since.saturating_add(PATIENCE)
            }
            _ => false,
        });
    (!is_needed).then_some(drain.id)
}
