//! The hooks of Helm and Argo CD: objects that run at a moment of a release, and are no lasting part of it.

use std::collections::HashSet;

use portwarden_manifest::Object;
use portwarden_model::{Finding, Rule, Severity};

const HOOK_ANNOTATIONS: [&str; 2] = ["helm.sh/hook", "argocd.argoproj.io/hook"];
/// The release has no other object at these moments.
const ALONE: [&str; 3] = ["pre-install", "post-delete", "PostDelete"];

/// Helm and Argo CD delete a hook's live version, and make it anew.
pub fn is_hook(object: &Object) -> bool {
    let annotations = object.root().get("metadata").get("annotations");
    HOOK_ANNOTATIONS.iter().any(|name| annotations.get(name).exists())
}

/// Lowers to a warning a clash between a hook that runs alone and the rest of its `release`.
pub fn excuse(findings: &mut [Finding], release: &[Object]) {
    let (alone, rest): (Vec<_>, Vec<_>) = release.iter().partition(|it| runs_alone(it));
    let [alone, rest] =
        [alone, rest].map(|all| all.into_iter().map(Object::reference).collect::<HashSet<_>>());
    for finding in findings.iter_mut().filter(|it| it.rule == Rule::HostPortConflict) {
        let objects: HashSet<_> = finding.locations.iter().map(|it| &it.object).collect();
        let others: Vec<_> = objects.iter().filter(|it| !alone.contains(**it)).collect();
        if objects.len() == 2 && matches!(others[..], [only] if rest.contains(*only)) {
            finding.severity = Severity::Warning;
            finding.notes.push("the hook runs while the release has no other object".to_owned());
        }
    }
}

fn runs_alone(object: &Object) -> bool {
    let annotations = object.root().get("metadata").get("annotations");
    let lists = HOOK_ANNOTATIONS.iter().filter_map(|name| annotations.get(name).as_str());
    is_hook(object) && lists.flat_map(|it| it.split(',')).all(|it| ALONE.contains(&it.trim()))
}
