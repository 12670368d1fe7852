//! Flux and Argo CD objects that change a directory's manifests on their way to the cluster.

use std::path::{Path, PathBuf};

use portwarden_manifest::{Node, Object};

use crate::input::normalize;

/// The fields of a Flux Kustomization, or of an Argo CD source's `kustomize`, that can move a listener.
const CHANGING_FIELDS: [&str; 6] =
    ["components", "images", "patches", "patchesJson6902", "patchesStrategicMerge", "postBuild"];

/// An overlay that only the cluster builds.
pub struct ClusterOverlay {
    /// Such as `Flux Kustomization prod`.
    pub name: String,
    /// From the top of its repository, and only as far as it is no placeholder.
    pub path: PathBuf,
    /// A placeholder follows, so it may be any directory below `path`.
    pub is_templated: bool,
}

impl ClusterOverlay {
    /// A test that is cheaper than parsing.
    pub fn may_be_in(text: &str) -> bool {
        text.contains("kustomize.toolkit.fluxcd.io") || text.contains("argoproj.io")
    }

    pub fn all_of(object: &Object) -> Vec<Self> {
        let spec = object.root().get("spec");
        let (tool, paths) = match (object.group(), object.kind()) {
            ("kustomize.toolkit.fluxcd.io", "Kustomization") if changes_manifests(spec) => {
                ("Flux", vec![spec.get("path").as_str().unwrap_or_default()])
            }
            ("argoproj.io", "Application") => ("Argo CD", changed_sources(spec, false)),
            ("argoproj.io", "ApplicationSet") => {
                let is_patched = spec.get("templatePatch").exists();
                ("Argo CD", changed_sources(spec.get("template").get("spec"), is_patched))
            }
            _ => return Vec::new(),
        };
        let overlay = |path: &str| {
            let whole = normalize(Path::new(path.trim_start_matches('/')));
            let path: PathBuf =
                whole.iter().take_while(|part| !part.to_string_lossy().contains('{')).collect();
            let name = format!("{tool} {} {}", object.kind(), object.reference().name);
            Self { name, is_templated: path != whole, path }
        };
        paths.into_iter().map(overlay).collect()
    }
}

fn changes_manifests(options: Node<'_>) -> bool {
    CHANGING_FIELDS.iter().any(|field| options.get(field).exists())
}

/// The paths of an Application's sources that are not applied as they are.
fn changed_sources(spec: Node<'_>, is_patched: bool) -> Vec<&str> {
    let sources = spec.get("sources").items().chain([spec.get("source")]);
    sources
        .filter(|source| {
            is_patched
                || changes_manifests(source.get("kustomize"))
                || source.get("plugin").exists()
        })
        .filter_map(|source| source.get("path").as_str())
        .collect()
}
