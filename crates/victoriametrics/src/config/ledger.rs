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
//! The parent's own settings are a part too, so that a fault in them does not block the children's changes. But every
//! config needs that part, so it is a suspect only if there is an accepted version to fall back on.
//!
//! An empty ledger chooses everything, so `render` publishes what the operator tries first.

mod inherit;
mod part;
mod record;
mod reports;
mod retry;
mod step;

use std::collections::{BTreeMap, BTreeSet};

use flate2::Compression;
use serde::{Deserialize, Serialize};

pub(super) use self::part::{Digest, Part};
pub use self::reports::{PodReport, Pods};
use self::{part::OWN, reports::Answer, step::Step};
use super::Outcome;
use crate::gzip;

/// Which parts one parent's program has accepted and rejected. It has no `Debug`, as it holds credentials.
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
    /// Whether `accepted` was taken from the config of pods whose reports cannot be read.
    is_inherited: bool,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Rejection {
    reason: String,
    /// Whether it is to be tried again, as the circumstances have changed.
    is_stale: bool,
}

/// What a verdict may depend on besides the part itself, as last seen.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Circumstances {
    /// The parent's own part of the config.
    own: Digest,
    /// The parts that the children ask for.
    wanted: Digest,
    /// The revisions of the pods.
    revisions: Digest,
    /// The same, when no rollout was under way.
    settled_revisions: Digest,
    /// The files that the parent mounts, while something is rejected.
    mounts: Option<Digest>,
    /// When the pods are sure to have those files.
    mounted_at: Option<i64>,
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

/// The parts that a parent's children want, and which of them are new in its config.
#[derive(Clone)]
pub struct Proposal {
    /// The version of the parent's own part.
    own: Digest,
    /// That part, and then the children's.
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
    /// The same ledger always gives the same bytes.
    pub fn pack(&self) -> Vec<u8> {
        // Numbers and strings always serialize.
        gzip::pack(&serde_json::to_vec(self).unwrap_or_default(), Compression::fast())
    }

    /// Reads what [`Self::pack`] wrote. Anything else, such as chunks of two writes, gives a blank ledger.
    pub fn unpack(packed: &[u8]) -> Self {
        gzip::unpack(packed).and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default()
    }

    /// Whether nothing was ever recorded.
    pub fn is_blank(&self) -> bool {
        self.offers.is_empty()
    }

    /// The configs whose reports matter.
    pub fn configs(&self) -> impl Iterator<Item = &str> {
        self.offers.iter().map(|offer| offer.config.as_str())
    }

    /// Applies the pods' reports on the published configs.
    pub fn learn(&mut self, pods: &Pods) {
        let superseded = self.offers.split_last().map_or(&[][..], |(_, earlier)| earlier);
        let is_run = |offer: &Offer| pods.any_runs(&offer.config);
        if let Some(index) = superseded.iter().rposition(is_run) {
            self.accept(index);
        }
        let Some(offer) = self.offers.last() else { return };
        // A crash rolls back to the accepted parts, which must not remove config from serving pods.
        let counts_crashes = !pods.is_serving || self.is_inherited && pods.are_silent();
        let crash = || pods.crash(&offer.config, offer.published_at).filter(|_| counts_crashes);
        let Some(answer) = pods.answer(&offer.config).or_else(crash) else { return };
        let children = offer.changes.iter().filter_map(|version| self.parts.get(version));
        let suspects = children.filter(|part| part.child != OWN || self.accepted.contains_key(OWN));
        let changes: BTreeMap<_, _> =
            suspects.map(|part| (part.child.clone(), part.version)).collect();
        // A new pod template may lack what the old part needs, such as a variable, and have what the new one needs.
        if answer == Answer::Accepted
            && self.step == Step::Everything
            && changes.is_empty()
            && pods.crash(&offer.config, offer.published_at).is_some()
            && self.rejected.remove(&self.circumstances.own).is_some()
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

    /// Decides on the parent's own part, and on each of `children` in their order.
    pub(super) fn choose(&self, own: &Part, children: Vec<Part>) -> (Part, Vec<Choice>, Proposal) {
        let parts: Vec<_> = [own.clone()].into_iter().chain(children).collect();
        let is_untried = |part: &&Part| {
            self.accepted.get(&part.child) != Some(&part.version)
                && self.rejected.get(&part.version).is_none_or(|rejection| rejection.is_stale)
        };
        let fallback = self.last_accepted(own).filter(|_| self.step != Step::Bare);
        let candidates = parts.iter().skip(usize::from(fallback.is_none()));
        let mut changes = self.step.pick(candidates.filter(is_untried).collect());
        if fallback.is_none() && self.accepted.get(OWN) != Some(&own.version) {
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
        let own_part = fallback.filter(|_| !changes.contains(&own.version)).unwrap_or(own).clone();
        (own_part, choices, Proposal { own: own.version, parts, changes, mounts: Vec::new() })
    }

    fn last_accepted(&self, wanted: &Part) -> Option<&Part> {
        let accepted = self.parts.get(self.accepted.get(&wanted.child)?)?;
        accepted.may_replace(wanted).then_some(accepted)
    }
}

impl Proposal {
    /// Adds the keys of a ConfigMap or Secret that the parent mounts, which may hold a template that a rule lacked.
    /// They matter only while the ledger [has rejections](Ledger::has_rejections).
    pub fn add_mount(&mut self, files: &BTreeMap<String, Vec<u8>>) {
        self.mounts.push(Digest::of(files.iter().flat_map(|(key, value)| [key.as_bytes(), value])));
    }
}
