//! Notes each config before it is published.

use std::collections::{BTreeMap, BTreeSet};

use super::{Ledger, Offer, Part, Proposal};

/// A pod may accept a config after newer ones were published. This many are remembered.
const MAX_OFFERS: usize = 16;

impl Ledger {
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
                && wanted.get(&part.child).is_some_and(|wanted| part.may_replace(wanted))
        });
        self.accepted.retain(|_, version| self.parts.contains_key(version));
        for offer in &mut self.offers {
            offer.changes.retain(|version| self.parts.contains_key(version));
        }
        let versions: BTreeSet<_> = wanted.values().map(|part| part.version).collect();
        self.rejected.retain(|version, _| versions.contains(version));
    }
}
