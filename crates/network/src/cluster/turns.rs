//! Whose turn it is.

use std::collections::{BTreeMap, HashMap};

use portwarden_model::hash::hex_prefix;
use portwarden_rollout::Wait;
use serde_json::json;

use super::{
    Cluster, Verdict,
    rollout::Rollout,
    seat::{Next, Seat},
};
use crate::{Assignment, Change};

/// A sample: each is dialled every second of a trial.
const NEIGHBOURS: usize = 3;

/// The assignments to write, and why the other nodes wait.
#[derive(Clone, Debug, Default)]
pub struct Turns<'a> {
    /// By node. At most one takes steps: decide again once it is written.
    pub assignments: BTreeMap<&'a str, Assignment>,
    /// By node.
    pub waits: BTreeMap<&'a str, String>,
}

impl Cluster {
    /// Decides from the `verdicts` of [`Self::judge`].
    pub fn turns<'a>(&'a self, verdicts: &'a BTreeMap<&str, Verdict>) -> Turns<'a> {
        let seat = |(name, network): (&'a String, _)| {
            Some(Seat::new(name, self.nodes.get(name)?, network, verdicts.get(&**name)))
        };
        let mut seats: Vec<_> = self.networks.iter().filter_map(seat).collect();
        seats.sort_by_key(|seat| {
            (
                !seat.is_trying_again(),
                seat.node.is_ready != Some(false),
                seat.node.is_control_plane(),
            )
        });

        let (mut turns, mut answers, mut taker) = (Turns::default(), HashMap::new(), None);
        for (seat, next) in seats.iter().filter_map(|seat| Some((seat, seat.next.as_ref()?))) {
            let mut assignment = self.assignment(seat, next);
            let admit = |change: &Change| {
                let zone =
                    self.policy_of(change).zone_label.and_then(|key| seat.node.labels.get(&key));
                let is_ordinary = seat.node.is_ready == Some(true)
                    && !seat.is_trying_again()
                    && seat.network.under_way().is_none();
                // All ordinary nodes of a zone get the same answer.
                let key = (change.clone(), zone, (!is_ordinary).then_some(seat.name));
                let answer =
                    || Rollout::new(self, &seats, change, seat.is_trying_again()).admit(seat.name);
                answers.entry(key).or_insert_with(answer).clone()
            };
            let holds = self
                .can_begin(seat, next)
                .and_then(|()| assignment.changes.iter().map(admit).collect::<Result<Vec<_>, _>>());
            match (holds, taker) {
                (Err(wait), _) => _ = turns.waits.insert(seat.name, wait),
                (Ok(holds), Some(taker)) if !holds.is_empty() => {
                    turns.waits.insert(seat.name, format!("node {taker} has its turn"));
                }
                (Ok(holds), _) => {
                    taker = taker.or((!holds.is_empty()).then_some(seat.name));
                    assignment.hold_seconds = holds.into_iter().max().unwrap_or_default();
                    turns.assignments.insert(seat.name, assignment);
                }
            }
        }
        turns
    }

    fn can_begin(
        &self,
        Seat { name, node, network, .. }: &Seat,
        next: &Next,
    ) -> Result<(), String> {
        let may_change_devices =
            network.report.as_ref().is_some_and(|own| own.host.may_change_devices);
        if next.changes.iter().any(|change| self.policy_of(change).paused) {
            Err(Wait::Paused.to_string())
        } else if node.is_ready.is_none() && !next.changes.is_empty() {
            Err(format!("node {name} is unreachable"))
        } else if !may_change_devices && next.changes_a_device {
            Err(format!("the agent of node {name} cannot write to PCI devices yet"))
        } else {
            Ok(())
        }
    }

    fn assignment(&self, seat: &Seat, next: &Next) -> Assignment {
        let Seat { name, node, network, .. } = seat;
        let templates = next.templates.to_vec();
        let changes = if next.takes_steps { next.changes.clone() } else { Vec::new() };
        let basis = json!([
            network.uid,
            network.assignment.as_ref().map(|last| &last.id),
            templates,
            changes
        ]);
        let others =
            self.nodes.iter().filter(|(other, own)| other != name && own.is_ready == Some(true));
        Assignment {
            id: hex_prefix(basis.to_string(), 16),
            templates,
            changes,
            open_changes: seat.open_changes().into_iter().cloned().collect(),
            failures: seat.failures.clone(),
            orphans: seat.verdict.map(|verdict| verdict.orphans.clone()).unwrap_or_default(),
            hold_seconds: 0,
            node_addresses: node.addresses.clone(),
            neighbours: others.filter_map(|(_, own)| own.kubelet).take(NEIGHBOURS).collect(),
            was_unready: node.is_ready == Some(false),
            retry: network.retry.clone(),
        }
    }
}
