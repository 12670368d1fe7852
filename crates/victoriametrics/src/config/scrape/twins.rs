//! An object and its equivalent of Prometheus' with the same name, which upstream's operator turns into one.

use std::collections::BTreeMap;

use crate::config::{Child, Verdict};

/// Where two such objects give the same jobs, the jobs run once and both objects get the same verdict.
#[derive(Default)]
pub(super) struct Twins<'a> {
    /// The children whose jobs run, each with the index of its verdict.
    running: BTreeMap<Key<'a>, (&'a Child, usize)>,
    /// The indices of the verdicts of a copy and of its original.
    pairs: Vec<(usize, usize)>,
}

type Key<'a> = (&'a str, &'a str, &'static str);

fn key(child: &Child) -> Key<'_> {
    (&child.id.name, &child.id.namespace, child.id.kind.selector_prefix())
}

impl<'a> Twins<'a> {
    pub fn original(&self, child: &'a Child) -> Option<&'a Child> {
        self.running.get(&key(child)).map(|(original, _)| *original)
    }

    pub fn add(&mut self, child: &'a Child, verdict: usize) {
        self.running.insert(key(child), (child, verdict));
    }

    pub fn add_copy(&mut self, child: &'a Child, verdict: usize) {
        self.pairs.extend(self.running.get(&key(child)).map(|(_, original)| (verdict, *original)));
    }

    pub fn share_outcomes(&self, verdicts: &mut [Verdict]) {
        for (copy, original) in &self.pairs {
            if let Ok([copy, original]) = verdicts.get_disjoint_mut([*copy, *original]) {
                copy.outcome = original.outcome.clone();
            }
        }
    }
}
