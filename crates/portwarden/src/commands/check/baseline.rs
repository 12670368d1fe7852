//! The findings that a project already had when it began to check.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, ensure};
use portwarden_model::{Finding, Severity};
use serde::{Deserialize, Serialize};

use crate::input::{self, display};
use crate::report::{Raised, inert};

const VERSION: u32 = 1;

/// The accepted findings. One that is raised twice is listed twice.
#[derive(Default)]
pub struct Baseline(Vec<Identity>);

#[derive(Deserialize, Serialize)]
struct Stored<T> {
    version: u32,
    findings: T,
}

impl Baseline {
    pub fn of<'a>(findings: impl Iterator<Item = &'a Finding>) -> Self {
        let mut identities: Vec<_> = findings.map(Identity::of).collect();
        identities.sort();
        Self(identities)
    }

    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            let source = input::read_source(path)?;
            let header: Stored<Option<serde::de::IgnoredAny>> =
                serde_json::from_str(source.text())?;
            ensure!(
                header.version == VERSION,
                "it has version {}, and this Portwarden reads version {VERSION}",
                header.version
            );
            let stored: Stored<Vec<Identity>> = serde_json::from_str(source.text())?;

            Ok(Self(stored.findings))
        };
        read().with_context(|| format!("cannot use the baseline {}", display(path)))
    }

    /// Replaces an earlier baseline, but no other file.
    pub fn write(&self, path: &Path) -> anyhow::Result<()> {
        if path.metadata().is_ok_and(|metadata| metadata.len() > 0) {
            Self::read(path).context("refusing to overwrite the file")?;
        }
        let json = inert::json(&Stored { version: VERSION, findings: &self.0 })?;
        portwarden_atomic::stage_edit(path, json.as_bytes())
            .and_then(portwarden_atomic::Staged::commit)
            .with_context(|| format!("cannot write {}", input::display(path)))
    }

    /// Removes the accepted findings. Says how many those were, and how many entries were left over.
    pub fn subtract(&self, raised: &mut Vec<Raised>) -> (usize, usize) {
        let mut left = BTreeMap::<&Identity, usize>::new();
        self.0.iter().for_each(|identity| *left.entry(identity).or_default() += 1);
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

/// What stays the same about a finding when lines move, files are renamed or messages are reworded.
#[derive(Clone, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
struct Identity {
    rule: String,
    severity: String,
    objects: Vec<String>,
    ports: Vec<i64>,
}

impl Identity {
    fn of(finding: &Finding) -> Self {
        let mut objects: Vec<_> =
            finding.locations.iter().map(|location| location.object.to_string()).collect();
        objects.sort();
        objects.dedup();
        let mut ports = finding.ports.clone();
        ports.sort_unstable();
        Self {
            rule: finding.rule.to_string(),
            severity: finding.severity.to_string(),
            objects,
            ports,
        }
    }

    fn into_error(self) -> Self {
        Self { severity: Severity::Error.to_string(), ..self }
    }
}
