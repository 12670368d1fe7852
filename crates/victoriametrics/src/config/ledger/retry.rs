//! When a rejected part is tried again although its child has not changed.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Digest, Ledger, Proposal, step::Step};

/// A kubelet takes up to a minute and a half to show a changed ConfigMap or Secret in a volume.
const VOLUME_LAG_SECONDS: i64 = 120;

/// What a verdict may depend on besides the part itself, as last seen.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Circumstances {
    /// The parent's own share of the config.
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

impl Ledger {
    /// Takes in the revisions of the pods' templates. A new program may accept more, but it is asked only once it is
    /// rolled out, as a pod might not start on a config that it rejects.
    pub fn note_revisions(&mut self, revisions: &BTreeSet<String>, is_rolled_out: bool) {
        let revisions = Digest::of(revisions);
        if replace(&mut self.circumstances.revisions, revisions) {
            self.reopen();
        }
        if is_rolled_out && replace(&mut self.circumstances.settled_revisions, revisions) {
            self.retry();
        }
    }

    /// Whether any part stands rejected.
    pub fn has_rejections(&self) -> bool {
        !self.rejected.is_empty()
    }

    /// What a pod said, if the program rejects the parent's own share as it was last recorded.
    pub fn own_rejection(&self) -> Option<&str> {
        self.rejected.get(&self.circumstances.own).map(|rejection| rejection.reason.as_str())
    }

    /// Forgets that rejection, and returns whether there was one.
    pub(super) fn pardon_own(&mut self) -> bool {
        self.rejected.remove(&self.circumstances.own).is_some()
    }

    /// The seconds after which there is something to try again, though nothing else happens.
    pub fn retry_in(&self, now: i64) -> Option<u64> {
        self.circumstances.mounted_at.map(|time| time.abs_diff(now))
    }

    pub(super) fn note_proposal(&mut self, proposal: &Proposal, now: i64) {
        let mounts = (!proposal.mounts.is_empty())
            .then(|| Digest::of(proposal.mounts.iter().map(|mount| mount.bytes())));
        if replace(&mut self.circumstances.mounts, mounts) {
            self.circumstances.mounted_at = mounts.map(|_| now + VOLUME_LAG_SECONDS);
        }
        if self.circumstances.mounted_at.take_if(|time| *time <= now).is_some() {
            self.retry();
        }
        let wanted = Digest::of(proposal.parts.iter().map(|part| part.version.bytes()));
        if replace(&mut self.circumstances.wanted, wanted) {
            self.reopen();
        }
        if replace(&mut self.circumstances.own, proposal.own) {
            self.reopen();
            self.retry();
        }
    }

    /// The cause that no child had may be gone.
    fn reopen(&mut self) {
        if self.step == Step::Blameless {
            self.step = Step::Everything;
        }
    }

    fn retry(&mut self) {
        self.rejected.values_mut().for_each(|rejection| rejection.is_stale = true);
        // The part was rejected under the old circumstances, and would be confirmed under the new.
        if matches!(self.step, Step::Confirm { .. }) {
            self.step = Step::Everything;
        }
    }
}

/// Returns whether the value has changed.
fn replace<T: Copy + PartialEq>(slot: &mut T, value: T) -> bool {
    std::mem::replace(slot, value) != value
}
