//! Nodes as members. Each new version of a template, and each removal of one, is a rollout with its own canary and
//! budget. A node takes all its changes at once, as templates may depend on each other, so each rollout must agree.

use std::collections::BTreeSet;

use portwarden_rollout::{
    AsReplica, Down, Member, Policy, Replica, Seconds, Set, Target, Termination, Wait, may_change,
};

use super::{Cluster, Node, NodeNetwork, Verdict};
use crate::{Ending, Revision};

const REMOVED: &str = "none";

/// A node that is to have an agent.
pub(super) struct Seat<'a> {
    pub name: &'a str,
    pub node: &'a Node,
    pub network: &'a NodeNetwork,
    /// Present while the node needs a turn.
    pub next: Option<Next<'a>>,
}

pub(super) struct Next<'a> {
    pub verdict: &'a Verdict,
    /// The rollouts that it is in, each as `TEMPLATE@HASH`.
    pub changes: Vec<String>,
    pub takes_steps: bool,
}

impl<'a> Seat<'a> {
    pub fn new(
        name: &'a str,
        node: &'a Node,
        network: &'a NodeNetwork,
        verdict: Option<&'a Verdict>,
    ) -> Self {
        let result = network.outcome().map(|outcome| outcome.result);
        let needs_a_turn = |verdict: &&Verdict| match (&network.assignment, result) {
            (Some(last), None | Some(Ending::Declined)) => last.templates != verdict.templates,
            (Some(last), Some(Ending::Undone)) => {
                last.templates != verdict.templates || last.retry != network.retry
            }
            _ => network.kept() != verdict.templates,
        };
        let next = |verdict: &'a Verdict| Next {
            verdict,
            changes: changes(network.kept(), &verdict.templates),
            // The agent sees more of its node than it reports.
            takes_steps: !verdict.plan.steps.is_empty() || result == Some(Ending::NeedsTurn),
        };
        Self { name, node, network, next: verdict.filter(needs_a_turn).map(next) }
    }

    /// The changes that its agent may be making now, or that may be why the node is not ready.
    pub fn open_changes(&self) -> Vec<String> {
        let Some(last) = &self.network.assignment else { return Vec::new() };
        let (is_unanswered, is_down) =
            (self.network.under_way().is_some(), self.node.is_ready != Some(true));
        let has_harmed = is_down && !last.was_unready && self.network.ended(Ending::Kept).is_some();
        let own = last.changes.iter().filter(|_| is_unanswered || has_harmed);
        let earlier = last.open_changes.iter().filter(|_| is_unanswered || is_down);
        own.chain(earlier).cloned().collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Whether its agent may be taking steps. It takes none for a turn that was given as having none.
    fn is_busy(&self) -> bool {
        self.network.under_way().is_some() && !self.open_changes().is_empty()
    }

    pub fn has_failed(&self) -> bool {
        self.network.ended(Ending::Undone).is_some()
    }

    /// Whether its last turn was for this change, and it took steps.
    fn took(&self, change: &str) -> bool {
        let mut last = self.network.assignment.iter().flat_map(|own| &own.changes);
        let result = self.network.outcome().map(|outcome| outcome.result);
        last.any(|own| own == change)
            && !matches!(result, Some(Ending::Declined | Ending::NeedsTurn))
    }

    fn has_had(&self, change: &str) -> bool {
        self.took(change) || self.open_changes().iter().any(|own| own == change)
    }

    /// A node on which a change takes no step proves nothing about it, and so is no member.
    fn awaits(&self, change: &str) -> bool {
        self.next
            .as_ref()
            .is_some_and(|next| next.takes_steps && next.changes.iter().any(|own| own == change))
    }
}

fn changes(kept: &[Revision], wanted: &[Revision]) -> Vec<String> {
    let new = wanted.iter().filter(|own| !kept.contains(own)).map(|own| (&own.name, &*own.hash));
    let gone = kept.iter().filter(|old| wanted.iter().all(|own| own.name != old.name));
    new.chain(gone.map(|old| (&old.name, REMOVED)))
        .map(|(name, hash)| format!("{name}@{hash}"))
        .collect()
}

/// One change, and the nodes that count against its budget.
pub(super) struct Rollout<'a> {
    members: Member<Stake<'a>>,
}

impl<'a> Rollout<'a> {
    /// `is_for_a_failed_node` tells whose turn is in question. Nodes on which a change has failed go first with the
    /// next one, so that a second bad version costs no second node. They do not hold each other up.
    pub fn new(
        cluster: &'a Cluster,
        seats: &'a [Seat],
        change: &'a str,
        is_for_a_failed_node: bool,
    ) -> Self {
        let content = cluster.content_of(change);
        let is_member = |seat: &&Seat| {
            let may_await = seat.network.report.is_none()
                && content.is_some_and(|own| own.selects(&seat.node.labels));
            seat.awaits(change) || seat.has_had(change) || seat.is_busy() || may_await
        };
        let policy = cluster.policy_of(change);
        let stake = |(seat, ordinal): (&'a Seat, u32)| {
            let is_excused = is_for_a_failed_node && seat.has_failed() && seat.next.is_some();
            let zone = policy.zone_label.as_ref().and_then(|key| seat.node.labels.get(key));
            Stake {
                seat,
                ordinal,
                has_had: seat.has_had(change) && !is_excused,
                took_it_last: seat.took(change) && !is_excused,
                zone: zone.map(String::as_str),
            }
        };
        let stakes: Vec<_> = seats.iter().filter(is_member).zip(0..).map(stake).collect();
        let set = Set {
            name: change.to_owned(),
            generation: 0,
            ordinals: 0..stakes.last().map_or(0, |last| last.ordinal + 1),
            min_ready_seconds: 0,
            ordered: false,
            observed_generation: 0,
            current_revision: String::new(),
            update_revision: NEW.to_owned(),
            policy: Ok(policy.clone()),
            report: None,
            canary: None,
        };
        Self { members: Member { set, pods: stakes } }
    }

    /// How long the node must hold the change before it is kept, or why it must wait.
    pub fn admit(&self, node: &str) -> Result<u32, String> {
        let (stakes, policy) = (&self.members.pods, self.members.set.policy_or_default());
        let ordinal =
            stakes.iter().find(|stake| stake.seat.name == node).map_or(0, |stake| stake.ordinal);
        // The agents keep the time, so that a canary that is cut off later undoes its change too.
        may_change(&self.members, ordinal, 0).map_err(in_words)?;
        let is_proven =
            stakes.iter().any(|stake| stake.is_steady() && stake.availability().is_ok());
        Ok(policy.pause_seconds.max(if is_proven { 0 } else { policy.canary_seconds }))
    }
}

impl Cluster {
    fn content_of(&self, change: &str) -> Option<&super::template::Content> {
        self.templates.get(change.rsplit_once('@')?.0)?.content.as_ref().ok()
    }

    /// A template that is deleted has the default one.
    pub(super) fn policy_of(&self, change: &str) -> Policy {
        self.content_of(change).map(|content| content.policy.clone()).unwrap_or_default()
    }
}

fn in_words(wait: Wait) -> String {
    match wait {
        Wait::PodDown { pod, why: Down::Recovering(how) } => format!("node {pod} {how}"),
        other => other.to_string(),
    }
}

const NEW: &str = "new";

/// A node, as one rollout sees it.
struct Stake<'a> {
    seat: &'a Seat<'a>,
    ordinal: u32,
    has_had: bool,
    took_it_last: bool,
    zone: Option<&'a str>,
}

impl Stake<'_> {
    fn is_steady(&self) -> bool {
        self.took_it_last && self.seat.network.ended(Ending::Kept).is_some()
    }

    fn availability(&self) -> Result<(), &'static str> {
        let Seat { node, network, .. } = self.seat;
        let was_unready =
            self.took_it_last && network.assignment.as_ref().is_some_and(|own| own.was_unready);
        match node.is_ready {
            _ if network.report.is_none() => Err("has no report from its agent"),
            _ if self.seat.is_busy() => Err("has its turn, and its agent has not answered yet"),
            Some(is_ready) if is_ready || was_unready => Ok(()),
            Some(_) => Err("is not ready"),
            None => Err("is unreachable"),
        }
    }

    /// A failure stops the rollout, whatever the budget, until a later turn of that node has ended well.
    fn objection(&self) -> Option<String> {
        let Seat { name, network, .. } = self.seat;
        let last = network.report.as_ref()?.outcome.as_ref()?;
        let is_repeating = network.under_way().is_some();
        (self.has_had && last.result == Ending::Undone).then(|| {
            if is_repeating {
                format!("node {name} has its turn")
            } else {
                format!("the change failed on node {name}")
            }
        })
    }
}

impl AsReplica for Stake<'_> {
    fn as_replica(&self, _: &Set, _: Seconds) -> Replica<'_> {
        let Seat { name, node, .. } = self.seat;
        let objection =
            self.objection().map(|message| Wait::Objection { reason: "NodeFailed", message });
        Replica {
            target: Target { name, uid: &node.uid, resource_version: "" },
            ordinal: self.ordinal,
            revision: if self.has_had { NEW } else { "" },
            created: 0,
            zone: self.zone,
            may_stop: objection.map_or(Ok(()), Err),
            // It may be the template that it lacks to become ready.
            is_drained: node.is_ready == Some(false),
            has_recovered: Ok(()),
            may_leave: false,
            availability: self.availability().map_err(|how| Down::Recovering(how.to_owned())),
            is_steady: self.is_steady(),
            outage: None,
            termination: self.seat.is_busy().then_some(Termination::InTime),
            changes_at: None,
        }
    }
}
