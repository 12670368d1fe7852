//! Tells whether two findings of different runs are the same.

use portwarden_model::{Finding, Severity};
use serde::{Deserialize, Serialize};

/// What stays the same about a finding when lines move, files are renamed or messages are reworded.
#[derive(Clone, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub struct Identity {
    rule: String,
    severity: String,
    objects: Vec<String>,
    ports: Vec<i64>,
}

impl Identity {
    pub fn of(finding: &Finding) -> Self {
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

    pub fn into_error(self) -> Self {
        Self { severity: Severity::Error.to_string(), ..self }
    }
}
