//! Builds the `Cluster` and the `Change` for files, by themselves or laid over a live cluster.

use std::sync::Arc;

use portwarden_check::Facts;
use portwarden_engine::{Assumptions, Change, Cluster, Config, Expansion, expand};
use portwarden_manifest::Object;
use portwarden_model::Finding;

use super::inputs::is_input;
use super::repair::repair;
use super::{overlay::Overlay, running_pods, snapshot::Live};

pub struct Judgement {
    pub expansion: Expansion,
    /// Absent for files that are checked by themselves.
    pub overlay: Option<Overlay>,
    /// Of the cluster with the files applied, as are the findings.
    pub facts: Facts,
    /// Before any ignore.
    pub findings: Vec<Finding>,
    /// Those that were asked about.
    pub reported: Vec<Finding>,
}

impl Judgement {
    pub fn offline(files: &[&Object], config: &Config, assumptions: &Assumptions) -> Self {
        let change = Change::of_files(expand(files.iter().copied(), assumptions), config);
        let findings = Cluster::of(Facts::default(), config.clone().into()).judge(&change).findings;
        let (expansion, facts) = change.into_parts();
        Self { expansion, overlay: None, facts, reported: findings.clone(), findings }
    }

    pub fn of(files: &[&Object], live: &Live, config: &Config, assumptions: &Assumptions) -> Self {
        let (expansion, mut overlay) = Overlay::of(files, live, assumptions);
        repair(&mut overlay.before, config);
        repair(&mut overlay.after, config);
        let settings = &config.settings;
        let gather = |objects: &[Object], pods: Vec<&Object>| {
            // Running pods have read the inputs that are in the cluster now.
            let inputs = overlay.before.iter().filter(|object| is_input(object));
            Facts::gather(objects, settings).with_running_pods(pods, inputs, settings)
        };
        let before = gather(&overlay.before, live.pods.iter().collect());
        let staying =
            running_pods::staying(&live.pods, &before, &overlay.changed, &overlay.removed);
        let after = gather(&overlay.after, staying);
        let change =
            Change::of_overlay(expansion, after, &overlay.changed, overlay.removed.clone());

        let config = Arc::new(config.clone());
        let findings = Cluster::of(Facts::default(), Arc::clone(&config)).judge(&change).findings;
        let mut reported = if live.is_under_files {
            Cluster::of(before, config).judge(&change).findings
        } else {
            let is_in_focus = |finding: &&Finding| {
                finding.locations.iter().any(|place| live.is_in_focus(&place.object))
            };
            findings.iter().filter(is_in_focus).cloned().collect()
        };
        // The edits were worked out on copies of the files' objects.
        for finding in &mut reported {
            finding.set_fix(None);
        }
        let (expansion, facts) = change.into_parts();
        Self { expansion, overlay: Some(overlay), facts, findings, reported }
    }
}
