//! When a rejected part is tried again although its child has not changed.

use std::collections::BTreeSet;

use super::{Digest, Ledger, Proposal, step::Step};

/// A kubelet takes up to a minute and a half to show a changed ConfigMap or Secret in a volume.
const VOLUME_LAG_SECONDS: i64 = 120;

impl Ledger {
    /// Records the revisions of the pods' templates. A new program may accept more, but it is asked only once it is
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

    /// Whether any part is rejected.
    pub fn has_rejections(&self) -> bool {
        !self.rejected.is_empty()
    }

    /// What a pod said, if the program rejects the parent's own part as it was last recorded.
    pub fn own_rejection(&self) -> Option<&str> {
        self.rejected.get(&self.circumstances.own).map(|rejection| rejection.reason.as_str())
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

    /// A cause outside the children may be gone.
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
