//! The hooks of Helm and Argo CD: objects that run at a moment of a release, and are no lasting part of it.

use std::collections::HashSet;

use portwarden_manifest::Object;
use portwarden_model::{Finding, ObjectRef, Rule, Severity};

const HOOK_ANNOTATIONS: [&str; 2] = ["helm.sh/hook", "argocd.argoproj.io/hook"];
/// The release has no other object at these moments.
const ALONE: [&str; 3] = ["pre-install", "post-delete", "PostDelete"];

/// Helm and Argo CD delete a hook's live version, and create it again.
pub fn is_hook(object: &Object) -> bool {
    let annotations = object.root().get("metadata").get("annotations");
    HOOK_ANNOTATIONS.iter().any(|name| annotations.get(name).exists())
}

/// Lowers to a warning a conflict between a hook that runs `alone` and the rest of its `release`.
pub(crate) fn excuse(
    finding: &mut Finding,
    alone: &HashSet<ObjectRef>,
    release: &HashSet<ObjectRef>,
) {
    if finding.rule != Rule::HostPortConflict || alone.is_empty() {
        return;
    }
    let objects: HashSet<_> = finding.locations.iter().map(|place| &place.object).collect();
    let others: Vec<_> = objects.iter().filter(|object| !alone.contains(object)).collect();
    if objects.len() == 2 && matches!(others[..], [only] if release.contains(only)) {
        finding.severity = Severity::Warning;
        finding.notes.push("the hook runs while the release has no other object".to_owned());
    }
}

pub(crate) fn runs_alone(object: &Object) -> bool {
    let annotations = object.root().get("metadata").get("annotations");
    let lists = HOOK_ANNOTATIONS.iter().filter_map(|name| annotations.get(name).as_str());
    is_hook(object)
        && lists.flat_map(|list| list.split(',')).all(|phase| ALONE.contains(&phase.trim()))
}
