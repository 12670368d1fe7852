//! What each node should have, and what is refused there.

mod holders;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use portwarden_rollout::Wait;

use self::holders::Holders;
use super::{Cluster, Node, NodeNetwork, Selectors, template::Content};
use crate::{Change, Failure, Plan, Refusal, Report, Revision, plan};

/// Templates by name.
type Set<'a> = BTreeMap<&'a str, &'a Revision>;

/// What is to happen on one node.
#[derive(Clone, Debug, Default)]
pub struct Verdict {
    /// Those that select it, by name. Of one that is refused, it has the version that the node has.
    pub templates: Vec<Revision>,
    /// How to get there.
    pub plan: Plan,
    /// Why some changes are left out.
    pub refusals: Vec<Refusal>,
    /// The changes that are left out as they have failed here, and have been neither edited nor retried.
    pub failures: Vec<Failure>,
    /// The templates whose rollout stands still, and that are left out so that others can go on. Each with the reason.
    pub waits: BTreeMap<String, String>,
    /// The templates that the node keeps although they do not exist. They went while nobody watched, as between two
    /// installations, and may well come back.
    pub orphans: Vec<String>,
}

/// What a node should have, before its own state is looked at.
struct Wish<'a> {
    node: &'a Node,
    report: &'a Report,
    selecting: Vec<&'a Content>,
    wanted: Set<'a>,
    orphans: Vec<String>,
    failures: Vec<Failure>,
}

impl Cluster {
    /// A verdict for each node whose agent has reported.
    pub fn judge(&self) -> BTreeMap<&str, Verdict> {
        let selectors = Selectors::new(self.templates.values());
        let wish =
            |(name, node): (&'_ String, _)| self.wish(node, self.networks.get(name)?, &selectors);
        let wishes: Vec<_> =
            self.nodes.iter().filter_map(|entry| Some((&**entry.0, wish(entry)?))).collect();
        let (mut holders, mut failed) = (Holders::of(self), HashMap::new());
        for (name, wish) in &wishes {
            wish.selecting
                .iter()
                .flat_map(|own| own.addresses())
                .for_each(|(ip, _)| holders.add(ip, name));
            failed.extend(
                wish.failures
                    .iter()
                    .flat_map(|own| &own.changes)
                    .map(|change| (change.clone(), *name)),
            );
        }
        let judge = |(name, Wish { node, report, selecting, mut wanted, orphans, failures })| {
            let waits = self.hold_back_stopped(report, &mut wanted, &failed);
            let is_wanted =
                |own: &&&Content| wanted.get(&*own.revision.name) == Some(&&own.revision);
            let duplicates = selecting
                .iter()
                .filter(is_wanted)
                .flat_map(|own| holders.refusals(name, report, own))
                .collect();
            let mut verdict = verdict(node, report, wanted, duplicates);
            verdict.refusals.extend(orphans.iter().map(|name| {
                Refusal::new(format!("it keeps {name}, whose deletion was not seen; to undo that template, apply it and delete it again"))
            }));
            (name, Verdict { failures, waits, orphans, ..verdict })
        };
        wishes.into_iter().map(judge).collect()
    }

    fn wish<'a>(
        &'a self,
        node: &'a Node,
        network: &'a NodeNetwork,
        selectors: &Selectors<'a>,
    ) -> Option<Wish<'a>> {
        let (report, selecting, mut orphans) =
            (network.report.as_ref()?, selectors.selecting(&node.labels), network.orphans());
        orphans.retain(|name| !self.templates.contains_key(name));
        let is_held = |kept: &&Revision| {
            self.templates
                .get(&kept.name)
                .map_or(orphans.contains(&kept.name), |own| own.refusal().is_some())
        };
        let mut wanted = by_name(
            selecting
                .iter()
                .map(|content| &content.revision)
                .chain(report.templates.iter().filter(is_held)),
        );

        // A change that cuts the node off must not come along with every later one.
        let (pending, mut failures) =
            (changes(&report.templates, wanted.values().copied()), network.failures());
        failures.retain(|Failure { changes, retry, .. }| {
            *retry == network.retry
                && !changes.is_empty()
                && changes.iter().all(|change| pending.contains(change))
        });
        for change in failures.iter().flat_map(|failure| &failure.changes) {
            hold_back(&change.template, report, &mut wanted);
        }
        Some(Wish { node, report, selecting, wanted, orphans, failures })
    }

    /// If nothing else waits for the node they stay, so that a plan shows their steps. They get no turn either way.
    fn hold_back_stopped<'a>(
        &self,
        report: &'a Report,
        wanted: &mut Set<'a>,
        failed: &HashMap<Change, &str>,
    ) -> BTreeMap<String, String> {
        let pending = changes(&report.templates, wanted.values().copied());
        let wait = |change: &Change| {
            let failure =
                failed.get(change).map(|node| format!("the change failed on node {node}"));
            let wait = failure
                .or_else(|| self.policy_of(change).paused.then(|| Wait::Paused.to_string()))?;
            Some((change.template.clone(), wait))
        };
        let waits: BTreeMap<_, _> = pending.iter().filter_map(wait).collect();
        if waits.len() == pending.len() {
            return BTreeMap::new();
        }
        for template in waits.keys() {
            hold_back(template, report, wanted);
        }
        waits
    }
}

/// The node keeps the version that it has, or stays without.
fn hold_back<'a>(template: &str, report: &'a Report, wanted: &mut Set<'a>) {
    wanted.remove(template);
    wanted.extend(by_name(report.templates.iter().filter(|kept| kept.name == template)));
}

/// What it takes to get from the templates that a node has to others.
pub(super) fn changes<'a>(
    kept: &'a [Revision],
    wanted: impl IntoIterator<Item = &'a Revision>,
) -> Vec<Change> {
    let (kept, wanted) = (by_name(kept.iter()), by_name(wanted.into_iter()));
    let names: BTreeSet<_> = kept.keys().chain(wanted.keys()).collect();
    let changed = names.into_iter().filter(|name| kept.get(*name) != wanted.get(*name));
    changed
        .map(|name| Change {
            template: (*name).to_owned(),
            hash: wanted.get(name).map(|own| own.hash.clone()),
        })
        .collect()
}

/// Leaves out the changes that are refused, so that one bad template does not hold up the others.
fn verdict<'a>(
    node: &Node,
    report: &'a Report,
    mut wanted: Set<'a>,
    duplicates: Vec<Refusal>,
) -> Verdict {
    let kept = by_name(report.templates.iter());
    let (mut refusals, mut latest) = (Vec::new(), duplicates);
    loop {
        let is_blamed = |name: &&str| {
            wanted.get(name) != kept.get(name) && latest.iter().any(|own| own.blames(name))
        };
        let blamed: Vec<_> = wanted.keys().copied().filter(is_blamed).collect();
        if blamed.is_empty() && !latest.is_empty() {
            // What no template is blamed for is most likely in a removal.
            let mut with_removed = kept.clone();
            with_removed.extend(&wanted);
            wanted = if with_removed == wanted { kept.clone() } else { with_removed };
        }
        for name in blamed {
            hold_back(name, report, &mut wanted);
        }
        refusals.append(&mut latest);
        let templates: Vec<_> = wanted.values().copied().cloned().collect();
        if wanted == kept {
            return Verdict { templates, refusals, ..Verdict::default() };
        }
        match plan(&report.host, &report.done, &templates, &node.addresses)
            .and_then(|plan| plan.whole(&templates, &report.templates))
        {
            Ok(plan) => return Verdict { templates, plan, refusals, ..Verdict::default() },
            Err(more) => latest = more,
        }
    }
}

fn by_name<'a>(revisions: impl Iterator<Item = &'a Revision>) -> Set<'a> {
    revisions.map(|revision| (&*revision.name, revision)).collect()
}
