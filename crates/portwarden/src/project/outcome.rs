//! What the engine makes of one cluster's objects.

use portwarden_check::Facts;
use portwarden_engine::{Change, Cluster, Expansion, expand};
use portwarden_manifest::Object;
use portwarden_model::Finding;

use super::Project;
use crate::live::{Judgement, Overlay};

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
            let change = Change::of_files(expansion, config);
            let findings =
                Cluster::of(Facts::default(), config.clone().into()).judge(&change).findings;
            let (expansion, facts) = change.into_parts();
            return Self { expansion, facts, reported: findings.clone(), findings, overlay: None };
        };
        let Judgement { expansion, overlay, facts, findings, reported } =
            Judgement::of(objects, live, config, assumptions);
        Self { expansion, facts, findings, reported, overlay: Some(overlay) }
    }
}
