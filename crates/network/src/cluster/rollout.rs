//! Nodes as members. Each new version of a template, and each removal of one, is a rollout with its own canary and
//! budget. A node takes all its changes at once, as templates may depend on each other, so each rollout must agree.

use portwarden_rollout::{
    AsReplica, Down, Member, Policy, Replica, Seconds, Set, Target, Termination, Wait, may_change,
};

use super::{Cluster, seat::Seat, template::Content};
use crate::Change;

/// One change, and the nodes that count against its budget.
pub(super) struct Rollout<'a> {
    members: Member<Stake<'a>>,
}

impl<'a> Rollout<'a> {
    /// `is_trying_again` tells whose turn is in question. Nodes on which a change has failed go first with the next
    /// one, so that a second bad version costs no second node. They do not hold each other up.
    pub fn new(
        cluster: &'a Cluster,
        seats: &'a [Seat],
        change: &'a Change,
        is_trying_again: bool,
    ) -> Self {
        let (content, policy) = (cluster.content_of(change), cluster.policy_of(change));
        let stake = |seat: &'a Seat| {
            let mut failures =
                seat.failures.iter().filter(|failure| failure.changes.contains(change));
            let has_failed = failures.any(|failure| !is_trying_again || seat.is_held_by(failure));
            let (has_kept, is_open) = (seat.has_kept(change), seat.open_changes().contains(change));
            let may_await = seat.network.report.is_none()
                && content.is_some_and(|own| own.selects(&seat.node.labels));
            let zone = policy.zone_label.as_ref().and_then(|key| seat.node.labels.get(key));
            (has_failed
                || has_kept
                || is_open
                || may_await
                || seat.awaits(change)
                || seat.is_busy())
            .then(|| Stake {
                seat,
                ordinal: 0,
                has_failed,
                has_kept,
                is_open,
                zone: zone.map(String::as_str),
            })
        };
        let stakes: Vec<_> = seats
            .iter()
            .filter_map(stake)
            .zip(0..)
            .map(|(own, ordinal)| Stake { ordinal, ..own })
            .collect();
        let set = Set {
            name: change.template.clone(),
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
        let is_proven = stakes.iter().any(|stake| stake.has_kept && stake.availability().is_ok());
        Ok(policy.pause_seconds.max(if is_proven { 0 } else { policy.canary_seconds }))
    }
}

impl Cluster {
    fn content_of(&self, change: &Change) -> Option<&Content> {
        self.templates.get(&change.template)?.content.as_ref().ok()
    }

    /// A template that is deleted has the default one.
    pub(super) fn policy_of(&self, change: &Change) -> Policy {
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
    has_failed: bool,
    has_kept: bool,
    is_open: bool,
    zone: Option<&'a str>,
}

impl Stake<'_> {
    fn availability(&self) -> Result<(), &'static str> {
        let Seat { node, network, .. } = self.seat;
        let was_unready =
            self.has_kept && network.assignment.as_ref().is_some_and(|own| own.was_unready);
        match node.is_ready {
            _ if network.report.is_none() => Err("has no report from its agent"),
            None if self.seat.is_busy() => Err("has its turn, and is unreachable"),
            _ if self.seat.is_busy() => Err("has its turn"),
            Some(is_ready) if is_ready || was_unready => Ok(()),
            Some(_) => Err("is not ready"),
            None => Err("is unreachable"),
        }
    }
}

impl AsReplica for Stake<'_> {
    fn as_replica(&self, _: &Set, _: Seconds) -> Replica<'_> {
        let Seat { name, node, .. } = self.seat;
        // A failure stops the rollout, whatever the budget.
        let objection = || Wait::Objection {
            reason: "NodeFailed",
            message: format!("the change failed on node {name}"),
        };
        Replica {
            target: Target { name, uid: &node.uid, resource_version: "" },
            ordinal: self.ordinal,
            revision: if self.has_kept || self.is_open { NEW } else { "" },
            created: 0,
            zone: self.zone,
            may_stop: if self.has_failed { Err(objection()) } else { Ok(()) },
            // It may be the template that it lacks to become ready.
            is_drained: node.is_ready == Some(false),
            has_recovered: Ok(()),
            may_leave: false,
            availability: self.availability().map_err(|how| Down::Recovering(how.to_owned())),
            is_steady: self.has_kept,
            outage: None,
            termination: self.seat.is_busy().then_some(Termination::InTime),
            changes_at: None,
        }
    }
}
