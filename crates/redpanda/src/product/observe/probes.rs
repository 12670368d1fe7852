//! The questions that are put to a broker only when a step depends on them.

use portwarden_plan::{Action, Halt, Write};
use portwarden_rollout::{Target, Wait};
use serde::de::DeserializeOwned;

use super::Brokers;
use crate::{
    admin::{Failure, NodeId, replies},
    brokers::{PARTITIONS_AT_RISK, Probes, objection, silence},
};

/// A partition with one replica is down during its broker's restart, whenever that is. So that risk holds nothing back.
const UNAVOIDABLE_RISK: &str = "rf1_offline";

impl Brokers<'_> {
    /// Asks one pod. `None` if its version has no such request.
    fn ask<T: DeserializeOwned>(
        &self,
        ordinal: u32,
        path: &str,
    ) -> Result<Result<Option<T>, Wait>, Halt> {
        let seen = self.pods.iter().find(|seen| seen.pod.ordinal == ordinal);
        let Some(admin) = seen.and_then(|seen| seen.admin.as_ref()) else {
            return Ok(Err(silence(&format!("pod {}-{ordinal} does not run", self.set.name))));
        };
        Ok(optional(admin.get(path)?))
    }

    fn ask_controller<T: DeserializeOwned>(
        &self,
        path: &str,
    ) -> Result<Result<Option<T>, Wait>, Halt> {
        match &self.view {
            Ok(view) => Ok(optional(view.controller.get(path)?)),
            Err(why) => Ok(Err(silence(why))),
        }
    }
}

fn optional<T>(answer: Result<T, Failure>) -> Result<Option<T>, Wait> {
    match answer {
        Err(failure) if failure.is_not_found() => Ok(None),
        answer => answer.map(Some).map_err(|failure| silence(&failure)),
    }
}

impl Probes for Brokers<'_> {
    fn may_restart(&self, pod: &Target, ordinal: u32) -> Result<Result<(), Wait>, Halt> {
        let eviction =
            Write::to_uid(&self.owner.id.sibling("Pod", &pod.name), &pod.uid, Action::Evict);
        let eviction = self.api.dry_run(&eviction, None);
        // Two brokers have no majority without either, so no moment is better than another.
        let has_majority = self.view.as_ref().is_ok_and(|view| view.members.len() > 2);
        let probe = if has_majority {
            self.ask::<replies::PreRestart>(ordinal, "broker/pre_restart_probe")?
        } else {
            Ok(None)
        };
        let eviction = eviction?.map(drop).map_err(|status| Wait::refused(pod, status));
        Ok(eviction.and(probe).and_then(|probe| {
            let mut risks = probe
                .iter()
                .flat_map(|probe| &probe.risks)
                .filter(|(risk, _)| *risk != UNAVOIDABLE_RISK);
            match risks.find_map(|(risk, partitions)| Some((risk, partitions.iter().min()?))) {
                Some((risk, partition)) => {
                    let message = format!(
                        "a restart of pod {} puts partition {partition} at risk: {risk}",
                        pod.name
                    );
                    Err(objection(PARTITIONS_AT_RISK, message))
                }
                None => Ok(()),
            }
        }))
    }

    fn is_drained(&self, ordinal: u32) -> Result<Result<bool, Wait>, Halt> {
        let status = self.ask::<replies::Maintenance>(ordinal, "maintenance")?;
        Ok(status.map(|status| status.is_some_and(|status| status.draining && status.finished)))
    }

    fn has_caught_up(&self, ordinal: u32) -> Result<Result<(), String>, Halt> {
        Ok(match self.ask::<replies::PostRestart>(ordinal, "broker/post_restart_probe")? {
            Ok(Some(probe)) if probe.load_reclaimed_pc < 100 => {
                Err(format!("it has taken back {}% of its load", probe.load_reclaimed_pc))
            }
            // Before 25.1 only the cluster's health tells, and the next restart waits for that.
            answer => answer.map(drop).map_err(|wait| wait.to_string()),
        })
    }

    fn widest_topic(&self) -> Result<Result<Option<(String, usize)>, Wait>, Halt> {
        // Before 23.3 there is no such list, and the decommission names the partitions that it cannot place.
        let partitions = self
            .ask_controller::<Vec<replies::Partition>>("cluster/partitions?with_internal=true")?;
        Ok(partitions.map(|partitions| {
            // The controller's own log is on every broker, however many there are.
            let own =
                partitions.into_iter().flatten().filter(|partition| partition.ns != "redpanda");
            let widest =
                own.max_by_key(|partition| (partition.replicas.len(), partition.ns == "kafka"));
            widest.map(|widest| (format!("{}/{}", widest.ns, widest.topic), widest.replicas.len()))
        }))
    }

    fn progress(&self, id: NodeId) -> Result<String, Halt> {
        Ok(
            match self
                .ask_controller::<replies::Decommission>(&format!("brokers/{id}/decommission"))?
            {
                Ok(Some(progress)) => match progress.allocation_failures.iter().min() {
                    Some(partition) => format!("no other broker can take partition {partition}"),
                    None => format!("{} replicas are left", progress.replicas_left),
                },
                Ok(None) => "no replica is left".to_owned(),
                Err(wait) => wait.to_string(),
            },
        )
    }
}
