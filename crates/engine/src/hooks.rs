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

/// The objects of a release, by whether each is a hook that runs alone.
pub(crate) struct Hooks {
    alone: HashSet<ObjectRef>,
    rest: HashSet<ObjectRef>,
}

impl Hooks {
    pub fn among(release: &[Object]) -> Self {
        let (alone, rest): (Vec<_>, Vec<_>) = release.iter().partition(|object| runs_alone(object));
        let [alone, rest] = [alone, rest]
            .map(|objects| objects.into_iter().map(Object::reference).cloned().collect());
        Self { alone, rest }
    }

    /// Lowers to a warning a conflict between a hook that runs alone and the rest of its release.
    pub fn excuse(&self, finding: &mut Finding) {
        if finding.rule != Rule::HostPortConflict || self.alone.is_empty() {
            return;
        }
        let objects: HashSet<_> = finding.locations.iter().map(|place| &place.object).collect();
        let others: Vec<_> = objects.iter().filter(|object| !self.alone.contains(object)).collect();
        if objects.len() == 2 && matches!(others[..], [only] if self.rest.contains(only)) {
            finding.severity = Severity::Warning;
            finding.notes.push("the hook runs while the release has no other object".to_owned());
        }
    }
}

fn runs_alone(object: &Object) -> bool {
    let annotations = object.root().get("metadata").get("annotations");
    let lists = HOOK_ANNOTATIONS.iter().filter_map(|name| annotations.get(name).as_str());
    is_hook(object)
        && lists.flat_map(|list| list.split(',')).all(|phase| ALONE.contains(&phase.trim()))
}
