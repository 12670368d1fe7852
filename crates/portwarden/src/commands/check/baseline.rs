//! The findings that a project already had when it began to check.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, ensure};
use portwarden_manifest::Source;
use portwarden_model::{Finding, SourceId};
use serde::{Deserialize, Serialize};

use crate::input::{self, display};
use crate::report::{Identity, Raised, inert};

const VERSION: u32 = 1;

/// How often each finding is accepted.
#[derive(Default)]
pub struct Baseline(BTreeMap<Identity, usize>);

#[derive(Deserialize, Serialize)]
struct Stored<T> {
    version: u32,
    findings: T,
}

impl Baseline {
    pub fn of<'a>(findings: impl Iterator<Item = &'a Finding>) -> Self {
        Self::count(findings.map(Identity::of))
    }

    fn count(identities: impl Iterator<Item = Identity>) -> Self {
        let mut counts = BTreeMap::new();
        identities.for_each(|identity| *counts.entry(identity).or_default() += 1);
        Self(counts)
    }

    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            let source = Source::decode(SourceId(0), "", &input::read(path)?)?;
            let header: Stored<Option<serde::de::IgnoredAny>> =
                serde_json::from_str(source.text())?;
            ensure!(
                header.version == VERSION,
                "it has version {}, and this Portwarden reads version {VERSION}",
                header.version
            );
            let stored: Stored<Vec<Identity>> = serde_json::from_str(source.text())?;
            Ok(Self::count(stored.findings.into_iter()))
        };
        read().with_context(|| format!("cannot use the baseline {}", display(path)))
    }

    /// Replaces an earlier baseline, but no other file.
    pub fn write(&self, path: &Path) -> anyhow::Result<()> {
        if path.metadata().is_ok_and(|metadata| metadata.len() > 0) {
            Self::read(path).context("refusing to overwrite the file")?;
        }
        let findings: Vec<_> = self
            .0
            .iter()
            .flat_map(|(identity, &count)| std::iter::repeat_n(identity, count))
            .collect();
        let json = inert::json(&Stored { version: VERSION, findings })?;
        portwarden_atomic::stage_edit(path, json.as_bytes())
            .and_then(portwarden_atomic::Staged::commit)
            .with_context(|| format!("cannot write {}", input::display(path)))
    }

    /// Removes the accepted findings. Says how many those were, and how many entries were left over.
    pub fn subtract(&self, raised: &mut Vec<Raised>) -> (usize, usize) {
        let mut left = self.0.clone();
        let before = raised.len();
        if !left.is_empty() {
            let mut accept = |identity: Identity| {
                left.get_mut(&identity).filter(|count| **count > 0).map(|count| *count -= 1)
            };
            raised.retain(|raised| accept(Identity::of(&raised.finding)).is_none());
            // An accepted error stays accepted when it turns out to be less sure.
            raised.retain(|raised| accept(Identity::of(&raised.finding).into_error()).is_none());
        }
        (before - raised.len(), left.values().sum())
    }
}
