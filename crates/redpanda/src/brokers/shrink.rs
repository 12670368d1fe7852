//! Takes brokers out of the cluster, one at a time, before their pods go.

use portwarden_plan::Halt;
use portwarden_rollout::{Down, Wait};

use super::{Cluster, Intent, Leaver, Node, Overview, Probes, Step, objection, silence};

/// `None` if no broker is to leave.
pub(super) fn next(
    cluster: &Cluster,
    wanted: u32,
    probes: &impl Probes,
) -> Result<Option<Step>, Halt> {
    let surplus = cluster.set.replicas().checked_sub(1).filter(|last| *last >= wanted);
    let overview = match &cluster.overview {
        Ok(overview) => overview,
        Err(why) => {
            let is_shrinking = surplus.is_some() || cluster.intent.leaver.is_some();
            return Ok(is_shrinking.then(|| Step::Wait(silence(why))));
        }
    };
    if let Some(leaver) = cluster.intent.leaver {
        return follow(cluster, overview, leaver, wanted, probes).map(Some);
    }
    if let Some(last) = surplus.filter(|last| is_vacant(cluster, overview, *last)) {
        return Ok(Some(Step::Shrink(last)));
    }
    // One that is down goes first, as the cluster cannot be whole until it has left.
    let leavers = overview.nodes.iter().filter(|node| node.ordinal >= Some(wanted));
    let first = leavers.max_by_key(|node| (node.is_leaving, !node.is_alive, node.ordinal));
    if let Some((id, ordinal)) = first.and_then(|node| Some((node.id, node.ordinal?))) {
        let leaver = Some(Leaver { id, ordinal });
        return Ok(Some(Step::Intend(Intent { leaver, ..cluster.intent.clone() })));
    }
    let unplaced = || {
        objection(
            "UnknownBroker",
            "a broker's address names none of the pods, so none is scaled away",
        )
    };
    Ok(surplus.map(|_| Step::Wait(unplaced())).or_else(|| remove_lost(cluster, overview)))
}

/// Whether no member runs in this pod, or could come back to it.
fn is_vacant(cluster: &Cluster, overview: &Overview, ordinal: u32) -> bool {
    let own = cluster.pod(ordinal).and_then(|pod| pod.id);
    overview
        .nodes
        .iter()
        .all(|node| node.ordinal.is_some_and(|at| at != ordinal) && Some(node.id) != own)
}

fn follow(
    cluster: &Cluster,
    overview: &Overview,
    leaver: Leaver,
    wanted: u32,
    probes: &impl Probes,
) -> Result<Step, Halt> {
    let Some(node) = overview.node(leaver.id) else { return Ok(Step::Retire(leaver)) };

    Ok(match (node.is_leaving, leaver.ordinal < wanted) {
        (true, true) => Step::Recommission(node.id),
        (true, false) => {
            let message = format!(
                "{} is being decommissioned: {}",
                cluster.describe(node),
                probes.progress(node.id)?
            );
            Step::Wait(objection("Decommissioning", message))
        }
        // The choice is made again, as another may have to go first.
        (false, stays) if stays || node.is_alive && has_dead_leaver(overview, wanted) => {
            Step::Intend(Intent { leaver: None, ..cluster.intent.clone() })
        }
        (false, _) => match may_leave(cluster, overview, node, wanted) {
            Ok(()) => too_few(wanted, probes)?.map_or(Step::Decommission(node.id), Step::Wait),
            Err(wait) => Step::Wait(wait),
        },
    })
}

fn has_dead_leaver(overview: &Overview, wanted: u32) -> bool {
    overview.nodes.iter().any(|node| node.ordinal >= Some(wanted) && !node.is_alive)
}

fn may_leave(
    cluster: &Cluster,
    overview: &Overview,
    leaver: &Node,
    wanted: u32,
) -> Result<(), Wait> {
    if cluster.set.policy.as_ref().map_err(|error| Wait::Invalid(error.clone()))?.paused {
        return Err(Wait::Paused);
    }
    // Removing one that is down takes nothing more away, so other brokers that are to leave may be down too.
    let own = leaver.ordinal.and_then(|ordinal| cluster.pod(ordinal)).map(|own| &own.pod);
    let has_just_returned = own.is_some_and(|pod| {
        pod.ready_since.is_some() && pod.down(&cluster.set, cluster.now).is_some()
    });
    let is_up = leaver.is_alive || has_just_returned;
    let counts = |ordinal: Option<u32>| ordinal < Some(wanted) || is_up;
    let others = overview.nodes.iter().filter(|node| node.id != leaver.id);
    for node in others.filter(|node| counts(node.ordinal) || node.is_leaving) {
        cluster.is_at_work(overview, node)?;
        // The cluster's report may be older than a pod's trouble.
        let Some(ordinal) = node.ordinal else { continue };
        let pod = cluster.pod(ordinal);
        if let Some(why) =
            pod.map_or(Some(Down::Missing), |pod| pod.pod.down(&cluster.set, cluster.now))
        {
            return Err(Wait::PodDown { pod: format!("{}-{ordinal}", cluster.set.name), why });
        }
    }
    overview.has_leaders()?;
    if is_up { overview.has_no_complaint() } else { Ok(()) }
}

/// Why `wanted` brokers cannot hold every partition, or why that is not known.
pub(crate) fn too_few(wanted: u32, probes: &impl Probes) -> Result<Option<Wait>, Halt> {
    Ok(match probes.widest_topic()? {
        Ok(widest) => {
            widest.filter(|(_, replicas)| *replicas > wanted as usize).map(|(topic, replicas)| {
                let message = format!(
                    "topic {topic} has {replicas} replicas, which {wanted} brokers cannot hold"
                );
                objection("TooFewBrokers", message)
            })
        }
        Err(wait) => Some(wait),
    })
}

/// Without a volume, each new pod is a new broker, and the data of the one before it is surely gone.
fn remove_lost(cluster: &Cluster, overview: &Overview) -> Option<Step> {
    let is_free = !cluster.keeps_data && overview.nodes.iter().all(|node| !node.is_leaving);
    let lost = overview.nodes.iter().find(|node| is_free && cluster.is_replaced(overview, node));
    lost.map(|node| Step::Decommission(node.id))
}
