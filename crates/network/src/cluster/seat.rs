//! One node between turns: what it has been through, and what it needs next.

use std::collections::BTreeSet;

use super::{Node, NodeNetwork, Verdict, judge::changes};
use crate::{Change, Ending, Failure, Revision, Step};

/// A node that is to have an agent.
pub(super) struct Seat<'a> {
    pub name: &'a str,
    pub node: &'a Node,
    pub network: &'a NodeNetwork,
    pub verdict: Option<&'a Verdict>,
    /// Those that still hold a template back, and the others until a later turn has ended.
    pub failures: Vec<Failure>,
    /// Present while the node needs a turn.
    pub next: Option<Next<'a>>,
}

pub(super) struct Next<'a> {
    pub templates: &'a [Revision],
    pub changes: Vec<Change>,
    pub takes_steps: bool,
    pub changes_a_device: bool,
}

impl<'a> Seat<'a> {
    pub fn new(
        name: &'a str,
        node: &'a Node,
        network: &'a NodeNetwork,
        verdict: Option<&'a Verdict>,
    ) -> Self {
        let mut failures = network.failures();
        failures.retain(|failure| {
            let is_latest =
                network.assignment.as_ref().is_some_and(|last| !last.failures.contains(failure));
            is_latest
                || network.under_way().is_some()
                || verdict.is_some_and(|own| own.failures.contains(failure))
        });
        Self {
            name,
            node,
            network,
            verdict,
            failures,
            next: verdict.and_then(|own| next(network, own)),
        }
    }

    /// Whether a failure still holds its templates back on this node.
    pub fn is_held_by(&self, failure: &Failure) -> bool {
        self.verdict.is_some_and(|verdict| verdict.failures.contains(failure))
    }

    /// Whether a change has failed on it, and has been edited or is to be tried again.
    pub fn is_trying_again(&self) -> bool {
        self.failures.iter().any(|failure| !self.is_held_by(failure))
    }

    /// The changes that its agent may be making now, or that may be why the node is not ready.
    pub fn open_changes(&self) -> BTreeSet<&Change> {
        let Some(last) = &self.network.assignment else { return BTreeSet::new() };
        let (is_unanswered, is_down) =
            (self.network.under_way().is_some(), self.node.is_ready != Some(true));
        let has_harmed = is_down && !last.was_unready && self.network.ended(Ending::Kept).is_some();
        let own = last.changes.iter().filter(|_| is_unanswered || has_harmed);
        own.chain(last.open_changes.iter().filter(|_| is_unanswered || is_down)).collect()
    }

    /// Whether its agent may be taking steps. It takes none for a turn that was given as having none.
    pub fn is_busy(&self) -> bool {
        self.network.under_way().is_some() && !self.open_changes().is_empty()
    }

    /// Whether its last turn was for this change, and it has kept it.
    pub fn has_kept(&self, change: &Change) -> bool {
        let is_last =
            self.network.assignment.as_ref().is_some_and(|last| last.changes.contains(change));
        is_last && self.network.ended(Ending::Kept).is_some()
    }

    /// A node on which a change takes no step proves nothing about it, and so does not count.
    pub fn awaits(&self, change: &Change) -> bool {
        self.next.as_ref().is_some_and(|next| next.takes_steps && next.changes.contains(change))
    }
}

fn next<'a>(network: &'a NodeNetwork, verdict: &'a Verdict) -> Option<Next<'a>> {
    let result = network.outcome().map(|outcome| outcome.result);
    let needs_a_turn = match (&network.assignment, result) {
        (Some(last), None) if last.templates != verdict.templates && !last.changes.is_empty() => {
            // A trial that is no longer wanted ends at once. What replaces it waits for a turn like any other.
            return Some(Next {
                templates: network.kept(),
                changes: Vec::new(),
                takes_steps: false,
                changes_a_device: false,
            });
        }
        (Some(last), None | Some(Ending::Declined)) => last.templates != verdict.templates,
        (_, Some(Ending::Undone)) if verdict.failures.is_empty() => true,
        _ => network.kept() != verdict.templates || network.orphans() != verdict.orphans,
    };
    needs_a_turn.then(|| Next {
        templates: &verdict.templates,
        changes: changes(network.kept(), &verdict.templates),
        // The agent sees more of its node than it reports.
        takes_steps: !verdict.plan.steps.is_empty() || result == Some(Ending::NeedsTurn),
        changes_a_device: verdict.plan.steps.iter().any(Step::changes_a_device),
    })
}
