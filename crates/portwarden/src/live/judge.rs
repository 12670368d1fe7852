//! Judges a change as the webhook would.

use std::collections::HashSet;

use portwarden_check::{Facts, Index, Settings};
use portwarden_engine::Config;
use portwarden_manifest::Object;
use portwarden_model::{Finding, Severity, names::REPAIR_LABEL};

use super::Overlay;
use super::adopt::amended;

/// The findings that a change brings and, of all the `findings` after it, those that it leaves on its own objects.
/// The latter are warnings, so that a fault that is there already never blocks an image bump.
pub fn of_change(overlay: &Overlay, findings: &[Finding], settings: &Settings) -> Vec<Finding> {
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
            Finding { severity: Severity::Warning, ..finding.clone() }
                .note("the cluster has this fault already")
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

/// Where a namespace has its pods repaired, makes its templates what their pods will be.
pub fn repair(objects: &mut [Object], config: &Config) {
    let asks = |object: &&Object| {
        let label = object.root().get("metadata").get("labels").get(REPAIR_LABEL);
        object.kind() == "Namespace" && label.as_str() == Some("true")
    };
    let namespaces: Vec<_> =
        objects.iter().filter(asks).map(|it| it.reference().name.clone()).collect();
    for namespace in namespaces {
        let is_here = |object: &Object| object.reference().namespace.as_ref() == Some(&namespace);
        let all = |kind| objects.iter().filter(move |it| is_here(it) && it.kind() == kind);
        let config_maps: Vec<_> = all("ConfigMap").cloned().collect();
        let mut services = Index::default();
        services.insert(&Facts::gather(all("Service"), &config.settings));
        let has_template = |object: &Object| {
            ["template", "jobTemplate"]
                .iter()
                .any(|field| object.root().get("spec").get(field).exists())
        };
        for object in objects.iter_mut().filter(|object| is_here(object) && has_template(object)) {
            let pinned = |facts: &Facts| services.targeted_by_number(facts);
            let repair =
                portwarden_engine::repair(&object.root().to_json(), &config_maps, config, pinned);
            if let Some(repair) = repair {
                *object = amended(object, &repair.json);
            }
        }
    }
}
