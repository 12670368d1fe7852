//! Starts a ledger for a config that is already published, so that a search does not take out what runs.

use std::collections::{BTreeMap, BTreeSet};

use super::{Digest, Ledger, Offer, Part, Pods, Proposal, part::OWN};
use crate::{
    config::{alertmanager::routes_of, user::before_users},
    gzip,
};

/// The keys of a config's Secrets.
type Files = BTreeMap<String, Vec<u8>>;

impl Ledger {
    /// Takes over the config `live`, whose hash is `config`. The parts that it contains verbatim count as accepted once
    /// a pod says that it runs it.
    pub fn inherit(&mut self, proposal: &Proposal, config: String, live: &Files) {
        let texts = unpack(live);
        let routes: Vec<_> = texts.iter().filter_map(|text| routes_of(text)).collect();
        let entries: BTreeSet<_> =
            texts.iter().chain(&routes).flat_map(|text| entries_of(text)).collect();
        let is_live = |part: &&Part| {
            part.entries.iter().all(|entry| match part.child.as_str() {
                OWN => texts.iter().any(|text| text.starts_with(&**entry)),
                _ => entries.contains(&**entry),
            })
        };
        let mut parts: Vec<_> = proposal.parts.iter().filter(is_live).collect();
        // Revocations depend on a VMAuth's own part, so that is taken over even if the spec has another by now.
        let own = texts.iter().find_map(|text| before_users(text));
        let own = own.map(|text| Part::own(vec![text.to_owned()], Digest::default(), true));
        if parts.iter().all(|part| part.child != OWN) {
            parts.extend(&own);
        }
        self.parts.extend(parts.iter().map(|&part| (part.version, part.clone())));
        let changes = parts.iter().map(|part| part.version).collect();
        self.offers.push(Offer { config, published_at: 0, changes });
    }

    /// Accepts those parts, as pods that may be gone by now have accepted them.
    pub fn accept_inherited(&mut self) {
        self.accept(0);
    }

    /// Accepts them without a report, if the pods serve but cannot report and `next` contains all of `live`.
    /// Rolling back to those parts then removes nothing.
    pub fn presume_accepted(&mut self, pods: &Pods, live: &Files, next: &Files) {
        let (live, next) = (unpack(live), unpack(next));
        let kept: BTreeSet<_> = next.iter().flat_map(|text| entries_of(text)).collect();
        let mut entries = live.iter().flat_map(|text| entries_of(text));
        let loses_nothing = !live.is_empty() && entries.all(|entry| kept.contains(entry));
        if pods.is_serving && pods.are_silent() && loses_nothing {
            self.accept(0);
            self.is_inherited = true;
        }
    }
}

/// The texts of the compressed files, each of which may span several keys.
fn unpack(files: &Files) -> Vec<String> {
    let mut archives = BTreeMap::<&str, Vec<u8>>::new();
    for (key, bytes) in files {
        if let Some((name, _part)) = key.split_once(".gz") {
            archives.entry(name).or_default().extend(bytes);
        }
    }
    archives.values().filter_map(|packed| gzip::unpack(packed)).collect()
}

/// Cuts a generated file before each line that is not indented.
fn entries_of(file: &str) -> impl Iterator<Item = &str> {
    let mut rest = file;
    std::iter::from_fn(move || {
        let mut lines = rest.split_inclusive('\n');
        let first = lines.next()?.len();
        let indented: usize = lines.take_while(|line| line.starts_with(' ')).map(str::len).sum();
        let (entry, after) = rest.split_at_checked(first + indented)?;
        rest = after;
        Some(entry)
    })
}
