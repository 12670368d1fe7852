//! Finds the children that the program rejects, so that all the others are delivered.
//!
//! A program judges only a whole config. The ledger remembers each child's last accepted part, and what was new in each
//! published config. After a rejection it offers half of what was new, and so on down to one child, while the rest stay
//! at their accepted parts. A reconcile takes three steps:
//!
//! ```text
//! pods' reports ─learn─▶ Ledger ─choose─▶ Proposal, config ─record─▶ Ledger, stored before the config
//! ```
//!
//! The parent's own share is a part like a child's, so that a fault in it keeps no child's change from the pods. But no
//! config can do without it, so it is a suspect only if an accepted version can stand in.
//!
//! An empty ledger chooses everything, so `render` publishes what the operator tries first.

mod inherit;
mod part;
mod retry;
mod step;
mod storage;
mod witness;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub(super) use self::part::{Digest, Part};
pub use self::witness::{Pods, Witness};
use self::{part::OWN, retry::Circumstances, step::Step, witness::Answer};
use super::Outcome;

/// A pod may accept a config after newer ones were published. So many are remembered.
const MAX_OFFERS: usize = 16;

/// What one parent's program has made of its children. It has no `Debug`, as it holds credentials.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ledger {
    /// Each part that is accepted or on offer, by its version.
    parts: BTreeMap<Digest, Part>,
    /// The last accepted version of each child.
    accepted: BTreeMap<String, Digest>,
    rejected: BTreeMap<Digest, Rejection>,
    /// Oldest first. The last is the one that is published.
    offers: Vec<Offer>,
    step: Step,
    circumstances: Circumstances,
    /// Whether `accepted` began as all that some pods were given whose reports we cannot read.
    is_inherited: bool,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Rejection {
    reason: String,
    /// Whether it is to be tried again, as the circumstances have changed.
    is_stale: bool,
}

/// A config that was published.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Offer {
    /// Its hash.
    config: String,
    /// In Unix seconds.
    published_at: i64,
    /// The versions in it that are not known to be accepted.
    changes: BTreeSet<Digest>,
}

/// All that a parent's children ask for, and what of that is new in its config.
#[derive(Clone)]
pub struct Proposal {
    /// Stands for the parent's own share of the config.
    own: Digest,
    /// That share, and then the children's.
    parts: Vec<Part>,
    changes: BTreeSet<Digest>,
    mounts: Vec<Digest>,
}

/// What the config gets of one child.
pub(super) struct Choice {
    /// The part that the child asks for, its last accepted one, or none.
    pub part: Option<Part>,
    pub outcome: Outcome,
}

impl Ledger {
    /// Whether nothing was ever recorded.
    pub fn is_blank(&self) -> bool {
        self.offers.is_empty()
    }

    /// The configs on which the pods' word matters.
    pub fn configs(&self) -> impl Iterator<Item = &str> {
        self.offers.iter().map(|offer| offer.config.as_str())
    }

    /// Takes in what the pods say of the published configs.
    pub fn learn(&mut self, pods: &Pods) {
        let superseded = self.offers.split_last().map_or(&[][..], |(_, earlier)| earlier);
        let is_run = |offer: &Offer| pods.run(&offer.config);
        if let Some(index) = superseded.iter().rposition(is_run) {
            self.accept(index);
        }
        let Some(offer) = self.offers.last() else { return };
        // A crash leads back to the accepted parts, which must not rob pods that serve.
        let heeds_crashes = !pods.is_serving || self.is_inherited && pods.are_silent();
        let crash = || pods.crash(&offer.config, offer.published_at).filter(|_| heeds_crashes);
        let Some(answer) = pods.answer(&offer.config).or_else(crash) else { return };
        let children = offer.changes.iter().filter_map(|version| self.parts.get(version));
        let suspects = children.filter(|part| part.child != OWN || self.accepted.contains_key(OWN));
        let changes: BTreeMap<_, _> =
            suspects.map(|part| (part.child.clone(), part.version)).collect();
        // A new pod template may lack what the stand-in needs, such as a variable, and have what the new share needs.
        if answer == Answer::Accepted
            && self.step == Step::Everything
            && changes.is_empty()
            && pods.crash(&offer.config, offer.published_at).is_some()
            && self.pardon_own()
        {
            self.step = Step::Blameless;
            return;
        }
        if answer == Answer::Accepted {
            self.accept(self.offers.len() - 1);
            match &self.step {
                Step::Confirm { version, reason } => {
                    let rejection = Rejection { reason: reason.clone(), is_stale: false };
                    self.rejected.insert(*version, rejection);
                }
                Step::Bare => self.accepted.retain(|child, _| child == OWN),
                _ => {}
            }
        }
        let may_strip = !pods.is_serving && !self.accepted.is_empty();
        self.step = std::mem::take(&mut self.step).next(answer, changes, may_strip);
    }

    /// Counts the changes of one offer as accepted, and forgets the offers before it.
    fn accept(&mut self, index: usize) {
        self.offers.drain(..index);
        let Some(offer) = self.offers.first_mut() else { return };
        let versions = std::mem::take(&mut offer.changes);
        for part in versions.iter().filter_map(|version| self.parts.get(version)) {
            self.accepted.insert(part.child.clone(), part.version);
            self.rejected.remove(&part.version);
        }
        if let Some(published) = self.offers.last_mut() {
            published.changes.retain(|version| !versions.contains(version));
        }
    }

    /// Decides on the parent's own share, and on each of `children` in their order.
    pub(super) fn choose(&self, own: &Part, children: Vec<Part>) -> (Part, Vec<Choice>, Proposal) {
        let parts: Vec<_> = [own.clone()].into_iter().chain(children).collect();
        let is_untried = |part: &&Part| {
            self.accepted.get(&part.child) != Some(&part.version)
                && self.rejected.get(&part.version).is_none_or(|rejection| rejection.is_stale)
        };
        let stand_in = self.last_accepted(own).filter(|_| self.step != Step::Bare);
        let candidates = parts.iter().skip(usize::from(stand_in.is_none()));
        let mut changes = self.step.pick(candidates.filter(is_untried).collect());
        if stand_in.is_none() && self.accepted.get(OWN) != Some(&own.version) {
            changes.insert(own.version);
        }
        let choose = |wanted: &Part| {
            let part = if changes.contains(&wanted.version) {
                Some(wanted)
            } else {
                self.last_accepted(wanted).filter(|_| self.step != Step::Bare)
            };
            let outcome = match self.rejected.get(&wanted.version) {
                Some(Rejection { reason, .. }) => Outcome::Rejected {
                    reason: reason.clone(),
                    keeps_last: self.last_accepted(wanted).is_some(),
                },
                None if part.is_some_and(|part| part.version == wanted.version) => Outcome::Applied,
                None => Outcome::Waiting,
            };
            Choice { part: part.cloned(), outcome }
        };
        let choices = parts.iter().skip(1).map(choose).collect();
        let share = stand_in.filter(|_| !changes.contains(&own.version)).unwrap_or(own).clone();
        (share, choices, Proposal { own: own.version, parts, changes, mounts: Vec::new() })
    }

    fn last_accepted(&self, wanted: &Part) -> Option<&Part> {
        let accepted = self.parts.get(self.accepted.get(&wanted.child)?)?;
        accepted.may_stand_in_for(wanted).then_some(accepted)
    }

    /// Notes that the config made from `proposal` is about to be published under the hash `config`.
    pub fn record(&mut self, proposal: &Proposal, config: String, now: i64) {
        let published = self.offers.last().filter(|offer| offer.config == config);
        let published_at = published.map_or(now, |offer| offer.published_at);
        self.offers.retain(|offer| offer.config != config);
        self.offers.push(Offer { config, published_at, changes: proposal.changes.clone() });
        self.offers.drain(..self.offers.len().saturating_sub(MAX_OFFERS));
        self.parts.extend(proposal.parts.iter().map(|part| (part.version, part.clone())));
        self.forget_all_but(&proposal.parts);
        self.note_proposal(proposal, now);
    }

    /// Drops what can never be published again, so that a deleted child or an old password leaves no trace.
    fn forget_all_but(&mut self, wanted: &[Part]) {
        let wanted: BTreeMap<_, _> = wanted.iter().map(|part| (&part.child, part)).collect();
        let offered = self.offers.iter().flat_map(|offer| &offer.changes);
        let in_use: BTreeSet<_> = offered.chain(self.accepted.values()).collect();
        self.parts.retain(|version, part| {
            in_use.contains(version)
                && wanted.get(&part.child).is_some_and(|wanted| part.may_stand_in_for(wanted))
        });
        self.accepted.retain(|_, version| self.parts.contains_key(version));
        for offer in &mut self.offers {
            offer.changes.retain(|version| self.parts.contains_key(version));
        }
        let versions: BTreeSet<_> = wanted.values().map(|part| part.version).collect();
        self.rejected.retain(|version, _| versions.contains(version));
    }
}

impl Proposal {
    /// Adds the keys of a ConfigMap or Secret that the parent mounts, which may hold a template that a rule lacked.
    /// They matter only while the ledger [has rejections](Ledger::has_rejections).
    pub fn add_mount(&mut self, files: &BTreeMap<String, Vec<u8>>) {
        self.mounts.push(Digest::of(files.iter().flat_map(|(key, value)| [key.as_bytes(), value])));
    }

    /// Whether no child asks for anything.
    pub fn is_empty(&self) -> bool {
        self.parts.iter().all(|part| part.child == OWN)
    }
}
