//! What the engine makes of one cluster's objects.

use portwarden_check::Facts;
use portwarden_engine::{Expansion, expand};
use portwarden_manifest::Object;
use portwarden_model::Finding;

use super::Project;
use crate::live::{self, Overlay};

pub struct Outcome {
    pub expansion: Expansion,
    pub facts: Facts,
    /// Before any ignore.
    pub findings: Vec<Finding>,
    /// The same, but for a live cluster only those that were asked about.
    pub reported: Vec<Finding>,
    /// With `--cluster`.
    pub overlay: Option<Overlay>,
}

impl Outcome {
    pub fn of(objects: &[&Object], project: &Project) -> Self {
        let Project { config, assumptions, .. } = project;
        let Some(live) = &project.live else {
            let expansion = expand(objects.iter().copied(), assumptions);
            let facts = Facts::gather(&expansion.objects, &config.settings);
            let findings = expansion.attribute(facts.findings(&config.settings));
            return Self { expansion, facts, reported: findings.clone(), findings, overlay: None };
        };
        let (expansion, mut overlay) = Overlay::of(objects, live, assumptions);
        live::repair(&mut overlay.before, config);
        live::repair(&mut overlay.after, config);
        let facts = Facts::gather(&overlay.after, &config.settings);
        let findings = facts.findings(&config.settings);
        let mut reported;
        if live.is_under_files {
            reported = expansion.attribute(live::of_change(&overlay, &findings, &config.settings));
        } else {
            reported = expansion.attribute(findings.clone());
            reported.retain(|it| it.locations.iter().any(|place| live.is_in_focus(&place.object)));
        }
        // The edits were worked out on copies of the files' objects.
        for finding in &mut reported {
            finding.fix = None;
        }
        let findings = expansion.attribute(findings);
        Self { expansion, facts, findings, reported, overlay: Some(overlay) }
    }
}
