//! What the engine makes of one cluster's objects.

use portwarden_check::{Facts, Settings};
use portwarden_engine::{Assumptions, Expansion, expand};
use portwarden_manifest::Object;
use portwarden_model::Finding;

pub struct Outcome {
    pub expansion: Expansion,
    pub facts: Facts,
    /// Before any ignore.
    pub findings: Vec<Finding>,
}

impl Outcome {
    pub fn of(objects: &[&Object], settings: &Settings, assumptions: &Assumptions) -> Self {
        let expansion = expand(objects.iter().copied(), assumptions);
        let facts = Facts::gather(&expansion.objects, settings);
        let findings = expansion.attribute(facts.findings(settings));
        Self { expansion, facts, findings }
    }
}
