//! Brokers as members of a rollout: they answer as their pods do, and then through the admin API.

use portwarden_plan::{Halt, all};
use portwarden_rollout::{AsReplica, Down, Member, Pod, Replica, Seconds, Set, State, Wait};

use super::{BrokerPod, Cluster, Probes, objection, silence};

/// Stands for the revision of a broker that has the right pod, but must restart for a cluster property.
const AWAITS_RESTART: &str = "before a change of cluster properties";

#[derive(Clone, Debug)]
pub(crate) struct Broker {
    pod: Pod,
    /// Whether it is known to take no part in the cluster. An unready pod is no proof: upstream's are unready
    /// whenever one of their partitions lags.
    is_out: bool,
    may_stop: Result<(), Wait>,
    /// Of one that has the new revision.
    has_recovered: Result<(), String>,
    /// Of one that does not.
    has_caught_up: Result<(), String>,
}

impl AsReplica for Broker {
    fn as_replica(&self, set: &Set, now: Seconds) -> Replica<'_> {
        let pod = self.pod.as_replica(set, now);
        // Its probe may pass although it cannot reach the others, as after a bad change to the RPC listener.
        let is_cut_off = self.is_out && pod.availability.is_ok();
        let takes_part = if is_cut_off {
            Err("the cluster does not see it".to_owned())
        } else {
            self.has_caught_up.clone()
        };
        Replica {
            may_stop: self.may_stop.clone(),
            is_drained: self.is_out && pod.is_drained || is_cut_off,
            has_recovered: self
                .has_recovered
                .clone()
                .map_err(Down::Recovering)
                .and(pod.has_recovered),
            // Only a decommission lets it go.
            may_leave: false,
            availability: pod.availability.and(takes_part.map_err(Down::Recovering)),
            ..pod
        }
    }
}

pub(super) fn of(cluster: &Cluster, probes: &impl Probes) -> Result<Member<Broker>, Halt> {
    let lack = cluster.lack.as_ref().map(|lack| objection("MissingInput", lack));
    let may_stop = lack.map_or_else(|| cluster.is_whole(), Err);
    let has_ended =
        cluster.set.report.as_ref().is_some_and(|report| report.state == State::Complete)
            && !cluster.pods.iter().any(|pod| is_outdated(cluster, pod));
    let brokers = cluster.pods.iter().map(|own| {
        let mut pod = own.pod.clone();
        if own.needs_restart {
            AWAITS_RESTART.clone_into(&mut pod.revision);
        }
        let is_out = match &cluster.overview {
            Ok(overview) => overview.node_of(own).is_none_or(|node| !node.is_alive),
            Err(_) => !own.is_started,
        };
        let (mut has_recovered, mut has_caught_up) = (Ok(()), Ok(()));
        match (is_outdated(cluster, own), &cluster.overview) {
            _ if has_ended || pod.ready_since.is_none() => {}
            (false, _) => has_recovered = recovery(cluster, own, probes)?,
            // It may have been restarted for a revision that has since been abandoned.
            (true, Ok(_)) if !is_out => has_caught_up = probes.has_caught_up(pod.ordinal)?,
            (true, _) => {}
        }
        Ok(Broker { pod, is_out, may_stop: may_stop.clone(), has_recovered, has_caught_up })
    });
    Ok(Member { set: cluster.set.clone(), pods: all(brokers)? })
}

pub(super) fn is_outdated(cluster: &Cluster, pod: &BrokerPod) -> bool {
    pod.needs_restart || pod.pod.revision != cluster.set.update_revision
}

fn recovery(
    cluster: &Cluster,
    pod: &BrokerPod,
    probes: &impl Probes,
) -> Result<Result<(), String>, Halt> {
    let node = cluster.overview.as_ref().map(|overview| overview.node_of(pod));
    Ok(Err(match node {
        Err(why) => silence(why).to_string(),
        Ok(None) => "it is no member of the cluster".to_owned(),
        Ok(Some(node)) if !node.is_alive => "the cluster does not see it".to_owned(),
        Ok(Some(node)) if node.in_maintenance => "it is still in maintenance mode".to_owned(),
        Ok(Some(_)) => return probes.has_caught_up(pod.pod.ordinal),
    }))
}
