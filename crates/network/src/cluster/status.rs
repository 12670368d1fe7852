//! Where each node stands, and the status of each template.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use portwarden_plan::{
    Wait,
    conditions::{ACCEPTED, READY, Succession, in_status},
};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Cluster, NodeNetwork, Selectors, Turns, Verdict};
use crate::{Change, Ending, Refusal, Revision};

/// A status lists this many of the nodes that are not current.
const MAX_LISTED: usize = 32;
const INVALID: &str = "InvalidNodeNetwork";

/// Where a node stands, the most pressing first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    strum::Display,
    strum::VariantArray,
)]
pub enum State {
    /// A change was undone.
    Failed,
    /// A change is not tried.
    Refused,
    /// It differs from its templates, and cannot be repaired.
    Drifted,
    /// It has its turn, and is unreachable.
    Stalled,
    /// It has its turn.
    Changing,
    /// It waits for its turn.
    Waiting,
    /// It is as its templates say.
    Current,
}

impl State {
    /// Every state.
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;
}

/// One node's state, and the cause.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Standing<'a> {
    /// The state.
    pub state: State,
    /// The node's.
    pub name: &'a str,
    /// The cause.
    pub message: String,
}

/// How far a template has come.
#[derive(Clone, Debug, Default)]
pub struct Progress<'a> {
    refusal: Option<&'a Refusal>,
    /// Those that it selects or has yet to leave, the most pressing first.
    nodes: Vec<Standing<'a>>,
    /// How many of the nodes that it selects are to have no agent.
    unserved: usize,
}

impl Cluster {
    /// Where each node stands with all its templates, by name.
    pub fn standings<'a>(
        &'a self,
        verdicts: &BTreeMap<&str, Verdict>,
        turns: &Turns,
    ) -> Vec<Standing<'a>> {
        let standing = |(name, network): (&'a String, &NodeNetwork)| {
            let verdict = verdicts.get(&**name);
            let is_behind = verdict.is_none_or(|own| own.templates != network.kept());
            self.standing(name, turns, is_behind, verdict.and_then(|own| own.obstacle(None)))
        };
        self.networks.iter().map(standing).collect()
    }

    /// That of each template, by name.
    pub fn progress<'a>(
        &'a self,
        verdicts: &BTreeMap<&str, Verdict>,
        turns: &Turns,
    ) -> BTreeMap<&'a str, Progress<'a>> {
        let start = |(name, own): (&'a String, &'a super::Template)| {
            (&**name, Progress { refusal: own.refusal(), ..Progress::default() })
        };
        let mut all: BTreeMap<_, _> = self.templates.iter().map(start).collect();
        let selectors = Selectors::new(self.templates.values());
        for (name, node) in &self.nodes {
            let (network, verdict) = (self.networks.get(name), verdicts.get(&**name));
            let kept = network.map_or(&[][..], NodeNetwork::kept);
            let mut concerned: BTreeMap<_, _> = kept.iter().map(|own| (&*own.name, None)).collect();
            concerned.extend(
                selectors
                    .selecting(&node.labels)
                    .iter()
                    .map(|own| (&*own.revision.name, Some(&own.revision))),
            );
            for (template, wanted) in concerned {
                let Some(progress) = all.get_mut(template).filter(|own| own.refusal.is_none())
                else {
                    continue;
                };
                if network.is_none() {
                    progress.unserved += 1;
                    continue;
                }
                let has = |revisions: &[Revision]| {
                    revisions.iter().find(|own| own.name == template) == wanted
                };
                let obstacle = verdict
                    .filter(|own| !has(&own.templates))
                    .and_then(|own| own.obstacle(Some(template)));
                progress.nodes.push(self.standing(name, turns, !has(kept), obstacle));
            }
        }
        for progress in all.values_mut() {
            progress.nodes.sort();
        }
        all
    }

    fn standing<'a>(
        &self,
        name: &'a str,
        turns: &Turns,
        is_behind: bool,
        obstacle: Option<(State, String)>,
    ) -> Standing<'a> {
        let network = self.networks.get(name);
        let (report, declined) = (
            network.and_then(|own| own.report.as_ref()),
            network.and_then(|own| own.ended(Ending::Declined)),
        );
        let has_turn = network.and_then(NodeNetwork::under_way).is_some();
        let is_unreachable = self.nodes.get(name).is_none_or(|node| node.is_ready.is_none());
        let (state, message) =
            obstacle.unwrap_or_else(|| match (report, turns.waits.get(name), declined) {
                (None, ..) => (State::Waiting, "its agent has not reported".to_owned()),
                _ if has_turn && is_unreachable => {
                    (State::Stalled, "it has its turn, and is unreachable".to_owned())
                }
                (Some(report), ..) if !is_behind => report
                    .drift
                    .clone()
                    .map_or((State::Current, String::new()), |why| (State::Drifted, why)),
                (_, Some(wait), _) => (State::Waiting, wait.clone()),
                (.., Some(outcome)) if !turns.assignments.contains_key(name) => {
                    (State::Refused, outcome.message.clone())
                }
                _ => (State::Changing, "it has its turn".to_owned()),
            });
        Standing { state, name, message }
    }
}

impl Verdict {
    /// Why it leaves out a change of this template, or of any.
    fn obstacle(&self, template: Option<&str>) -> Option<(State, String)> {
        let is_its = |change: &Change| template.is_none_or(|template| change.template == template);
        if let Some(failure) =
            self.failures.iter().find(|failure| failure.changes.iter().any(is_its))
        {
            return Some((State::Failed, failure.message.clone()));
        }
        if let Some(wait) = template.and_then(|template| self.waits.get(template)) {
            return Some((State::Waiting, wait.clone()));
        }
        let blaming = self
            .refusals
            .iter()
            .find(|refusal| template.is_some_and(|template| refusal.blames(template)));
        blaming.or(self.refusals.first()).map(|refusal| (State::Refused, refusal.to_string()))
    }
}

impl Progress<'_> {
    /// The template's status, which follows the `last` one.
    pub fn status(&self, last: &Value, generation: Option<i64>, now: Timestamp) -> Value {
        let behind: Vec<_> =
            self.nodes.iter().filter(|node| node.state != State::Current).collect();
        let (total, current) = (self.nodes.len(), self.nodes.len() - behind.len());
        let of_node = |node: &&Standing| {
            Wait::new(&node.state.to_string(), format!("node {}: {}", node.name, node.message))
        };
        let invalid = self.refusal.map(|refusal| Wait::new(INVALID, refusal.to_string()));
        let refusal = invalid
            .clone()
            .or_else(|| behind.iter().find(|node| node.state == State::Refused).map(of_node));
        // `check --cluster` reports it under the rule of that name.
        let refusal = refusal.map(|wait| Wait::new(INVALID, wait.message));
        let unserved = match self.unserved {
            0 => String::new(),
            count => format!("; it also selects {count} without an agent"),
        };
        let none = (total == 0)
            .then(|| Wait::new("NoNodes", format!("it selects no node with an agent{unserved}")));
        let wait = invalid.or_else(|| behind.first().map(of_node)).or(none);

        let succession = Succession { last: &in_status(last), generation, now };
        let condition = |type_, wait: Option<Wait>, fine| {
            succession.condition(type_, wait.is_none(), wait.unwrap_or(fine))
        };
        json!({
            "observedGeneration": generation,
            "selectedNodes": total,
            "currentNodes": current,
            "nodes": behind.iter().take(MAX_LISTED).collect::<Vec<_>>(),
            "conditions": [
                condition(ACCEPTED, refusal, Wait::new("Accepted", "no node refuses it")),
                condition(READY, wait, Wait::new("Current", format!("{current} of {total} nodes have it{unserved}"))),
            ],
        })
    }
}
