//! Judges a cluster, or a change to it as the webhook would.

use std::collections::HashSet;

use portwarden_check::{Facts, Index, Settings};
use portwarden_engine::{Assumptions, Config, Expansion};
use portwarden_manifest::Object;
use portwarden_model::{Finding, Severity};

use super::remnants::Remnants;
use super::repair::repair;
use super::{Live, Overlay, hooks};

pub struct Judgement {
    pub expansion: Expansion,
    pub overlay: Overlay,
    /// Of the cluster with the files applied, as are the findings.
    pub facts: Facts,
    pub findings: Vec<Finding>,
    /// Those that were asked about.
    pub reported: Vec<Finding>,
}

impl Judgement {
    pub fn of(files: &[&Object], live: &Live, config: &Config, assumptions: &Assumptions) -> Self {
        let settings = &config.settings;
        let (expansion, mut overlay) = Overlay::of(files, live, assumptions);
        repair(&mut overlay.before, config);
        repair(&mut overlay.after, config);
        let remnants = Remnants::add_to(&mut overlay, &live.pods, settings);
        let facts = Facts::gather(&overlay.after, settings);
        let findings = facts.findings(settings);
        let restate = |findings| expansion.attribute(remnants.explain(findings));
        let mut reported;
        if live.is_under_files {
            reported = restate(of_change(&overlay, &findings, settings));
            hooks::excuse(&mut reported, &overlay.changed);
        } else {
            reported = restate(findings.clone());
            reported.retain(|it| it.locations.iter().any(|place| live.is_in_focus(&place.object)));
        }
        // The edits were worked out on copies of the files' objects.
        for finding in &mut reported {
            finding.set_fix(None);
        }
        let findings = restate(findings);
        Self { expansion, overlay, facts, findings, reported }
    }
}

/// The findings that a change brings and, of all the `findings` after it, those that it leaves on its own objects.
/// The latter are warnings, so that a fault that is there already never blocks an image bump.
fn of_change(overlay: &Overlay, findings: &[Finding], settings: &Settings) -> Vec<Finding> {
    let mut index = Index::default();
    index.insert(&Facts::gather(&overlay.before, settings));
    let change = index.changes_in(Facts::gather(&overlay.after, settings));
    let mut brought = index.brought_by(&change, &overlay.removed, settings);

    let changed: HashSet<_> = overlay.changed.iter().map(Object::reference).collect();
    let is_own = |it: &&Finding| it.locations.iter().any(|place| changed.contains(&place.object));
    let is_told = |finding: &Finding| brought.iter().any(|new| overlap(new, finding));
    let left = findings.iter().filter(is_own).filter(|finding| !is_told(finding)).map(|finding| {
        let mut earlier = finding
            .locations
            .iter()
            .flat_map(|place| index.findings_about(&place.object, settings));
        if earlier.any(|old| overlap(&old, finding)) {
            let mut known = finding.clone().note("the cluster has this fault already");
            known.severity = Severity::Warning;
            known
        } else {
            finding.clone()
        }
    });
    let left: Vec<_> = left.collect();
    brought.extend(left);
    brought
}

fn overlap(a: &Finding, b: &Finding) -> bool {
    let shares_a_port = a.ports == b.ports || a.ports.iter().any(|port| b.ports.contains(port));
    a.rule == b.rule
        && shares_a_port
        && a.locations.iter().any(|x| b.locations.iter().any(|y| x.object == y.object))
}
