//! Takes a step: as a call to the admin API, as writes, or as a change to the journal.

use kube::ResourceExt;
use portwarden_plan::{Action, Halt, Level, Owner, Snapshot, Wait, Write};
use portwarden_rollout::{Member, Report, State, annotation};
use portwarden_workload::decode;
use serde_json::json;

use super::{
    journal::Journal,
    observe::{self, Brokers, RETIRED_ANNOTATION},
};
use crate::{
    admin::NodeId,
    brokers::{Broker, Cluster, Decision, Step, silence},
};

/// What came of a step.
#[derive(Default)]
pub(super) struct Taken {
    /// They must be made before the journal is saved.
    pub writes: Vec<Write>,
    /// What is going on, unless all is done.
    pub wait: Option<Wait>,
    pub is_stalled: bool,
}

pub(super) struct Taker<'a> {
    pub api: &'a Snapshot,
    pub owner: &'a Owner<'a>,
    pub brokers: &'a Brokers<'a>,
    pub cluster: &'a Cluster,
}

impl Taker<'_> {
    pub fn take(
        &self,
        Decision { step, rollout }: Decision,
        journal: &mut Journal,
    ) -> Result<Taken, Halt> {
        let pod = |name: &str| self.owner.id.sibling("Pod", name);
        Ok(match step {
            Step::Idle => Taken::default(),
            Step::Wait(wait) => self.wait(&wait, rollout.as_ref()),
            Step::Finish => Taken {
                writes: rollout.iter().map(|member| self.finish(member)).collect(),
                ..busy()
            },
            Step::Intend(intent) => {
                if intent.leaver != journal.intent.leaver {
                    let claim =
                        intent.leaver.map(|leaver| self.claim(leaver.ordinal)).transpose()?;
                    journal.leaving_claim = claim.flatten().and_then(ResourceExt::uid);
                }
                journal.intent = intent;
                busy()
            }
            Step::Drain(id) => {
                self.call("PUT", id, "maintenance", "Draining")?.unwrap_or_else(|failed| failed)
            }
            Step::Release(id) => match self.call("DELETE", id, "maintenance", "Released")? {
                Ok(taken) => {
                    journal.intent.drain.take_if(|drain| drain.id == id);
                    taken
                }
                Err(failed) => failed,
            },
            Step::Decommission(id) => self
                .call("PUT", id, "decommission", "Decommissioning")?
                .unwrap_or_else(|failed| failed),
            Step::Recommission(id) => self
                .call("PUT", id, "recommission", "Recommissioned")?
                .unwrap_or_else(|failed| failed),
            Step::Evict(target) => self.announce(
                "PodEvicted",
                Write::to_uid(&pod(&target.name), &target.uid, Action::Evict),
            ),
            Step::Delete(target) => {
                let deletion = Action::DeleteUnchanged(target.resource_version);
                self.announce(
                    "BrokenPodDeleted",
                    Write::to_uid(&pod(&target.name), &target.uid, deletion),
                )
            }
            Step::Retire(leaver) => {
                let (claim, uid) = (self.claim(leaver.ordinal)?, journal.leaving_claim.take());
                journal.intent.leaver = None;
                let is_unmarked = |claim: &&kube::api::DynamicObject| {
                    claim.uid() == uid && !claim.annotations().contains_key(RETIRED_ANNOTATION)
                };
                claim.filter(is_unmarked).map_or_else(busy, |claim| {
                    let mark = json!({"metadata": {"annotations": {RETIRED_ANNOTATION: leaver.id.to_string()}}});
                    let name = self.owner.id.sibling("PersistentVolumeClaim", &claim.name_any());
                    Taken { writes: vec![Write::to(&name, Some(claim), Action::Merge(mark))], ..busy() }
                })
            }
            Step::Shrink(replicas) => {
                self.announce("ScaledDown", self.to_set(Action::Scale(replicas.into())))
            }
        })
    }

    /// The error is a call that failed, which the next reconcile decides about again.
    fn call(
        &self,
        method: &'static str,
        id: NodeId,
        what: &str,
        reason: &str,
    ) -> Result<Result<Taken, Taken>, Halt> {
        let failed = |why: &dyn std::fmt::Display| Ok(Err(self.wait(&silence(&why), None)));
        let (view, overview) = match (&self.brokers.view, &self.cluster.overview) {
            (Ok(view), Ok(overview)) => (view, overview),
            (Err(why), _) | (_, Err(why)) => return failed(why),
        };
        // A broker that has left is in no mode.
        let Some(node) = overview.node(id) else { return Ok(Ok(busy())) };
        if let Err(failure) =
            view.controller.send(method, &format!("brokers/{id}/{what}"), String::new())?
        {
            return failed(&failure);
        }
        let message = format!("{} {}", reason.to_lowercase(), self.cluster.describe(node));
        let event = self.owner.write(Action::Event(Level::Normal, reason.to_owned(), message));
        Ok(Ok(Taken { writes: vec![event], ..busy() }))
    }

    fn announce(&self, reason: &str, write: Write) -> Taken {
        let event =
            self.owner.write(Action::Event(Level::Normal, reason.to_owned(), write.to_string()));
        Taken { writes: vec![write, event], ..busy() }
    }

    fn wait(&self, wait: &portwarden_rollout::Wait, rollout: Option<&Member<Broker>>) -> Taken {
        let Some(report) = rollout.map(|member| Report::waiting(member, wait, self.cluster.now))
        else {
            return Taken {
                wait: Some(Wait::new(wait.reason(), wait.to_string())),
                ..Taken::default()
            };
        };
        let is_new = self.cluster.set.report.as_ref() != Some(&report);
        Taken {
            writes: is_new.then(|| self.store(&report)).into_iter().collect(),
            is_stalled: matches!(report.state, State::Stalled | State::Paused),
            wait: Some(Wait { reason: report.reason, message: report.message }),
        }
    }

    /// The write of the revision brings on the report.
    fn finish(&self, member: &Member<Broker>) -> Write {
        let set = &member.set;
        if set.current_revision == set.update_revision {
            return self.store(&Report::complete(member, self.cluster.now));
        }
        let version = self.brokers.live.resource_version();
        self.to_set(Action::MergeStatus(set.revision_patch(version.as_deref())))
    }

    /// A report names its generation, so a late one does no harm.
    fn store(&self, report: &Report) -> Write {
        self.to_set(Action::Merge(
            json!({"metadata": {"annotations": {annotation::STATUS: json!(report).to_string()}}}),
        ))
    }

    fn to_set(&self, action: Action) -> Write {
        Write::to(
            &self.owner.id.sibling("StatefulSet", &self.cluster.set.name),
            Some(self.brokers.live),
            action,
        )
    }

    fn claim(&self, ordinal: u32) -> Result<Option<&kube::api::DynamicObject>, Halt> {
        let labels =
            decode(&self.brokers.live.data["spec"]["selector"]["matchLabels"]).unwrap_or_default();
        let claims = observe::claims(self.api, self.owner, &self.cluster.set.name, &labels)?;
        Ok(claims.into_iter().find_map(|(own, claim)| (own == ordinal).then_some(claim)))
    }
}

/// One text for every step that is over at once, so that the status is not written for each.
fn busy() -> Taken {
    Taken {
        wait: Some(Wait::new("Progressing", "the brokers are being changed")),
        ..Taken::default()
    }
}
