//! Searches a directory for whatever may build on a file, in the input or not.

use std::path::{Path, PathBuf};

use ignore::{DirEntry, WalkBuilder};
use portwarden_manifest::Source;
use portwarden_model::SourceId;

use super::gitops::ClusterOverlay;
use crate::input::{self, kustomize};

/// Outside a repository nothing says where a project ends, so the search has bounds.
const DEPTH_WITHOUT_GIT: usize = 8;
const ENTRIES_WITHOUT_GIT: usize = 100_000;

/// All paths in it are canonical.
#[derive(Default)]
pub struct Overlays {
    pub root: PathBuf,
    pub kustomizations: Vec<PathBuf>,
    /// Each with the file that defines it.
    pub in_cluster: Vec<(PathBuf, ClusterOverlay)>,
    /// There were too many files to look at all.
    pub is_truncated: bool,
}

impl Overlays {
    pub fn of(root: &Path, is_repository: bool) -> Self {
        // An overlay that Git ignores is applied all the same.
        let mut walk = WalkBuilder::new(root)
            .standard_filters(false)
            .max_depth((!is_repository).then_some(DEPTH_WITHOUT_GIT))
            .sort_by_file_name(Ord::cmp)
            .filter_entry(|entry| !belongs_to_a_tool(entry))
            .build()
            .flatten();
        let mut overlays = Self { root: root.to_owned(), ..Self::default() };
        let most = if is_repository { usize::MAX } else { ENTRIES_WITHOUT_GIT };
        for entry in walk.by_ref().take(most) {
            let path = entry.path();
            if kustomize::FILE_NAMES.iter().any(|name| entry.file_name() == *name) {
                overlays.kustomizations.extend(path.canonicalize());
            }
            if input::has_manifest_extension(path) && path.is_file() {
                let found = cluster_overlays(path).into_iter().flatten();
                overlays.in_cluster.extend(found.map(|overlay| (path.to_owned(), overlay)));
            }
        }
        overlays.is_truncated = walk.next().is_some();
        overlays
    }
}

fn belongs_to_a_tool(entry: &DirEntry) -> bool {
    let is_cache = || {
        entry.file_type().is_some_and(|file_type| file_type.is_dir())
            && entry.path().join("CACHEDIR.TAG").exists()
    };
    matches!(entry.file_name().to_str(), Some(".git" | "node_modules")) || is_cache()
}

fn cluster_overlays(path: &Path) -> Option<Vec<ClusterOverlay>> {
    let source = Source::decode(SourceId(0), "", &input::read(path).ok()?).ok()?;
    ClusterOverlay::may_be_in(source.text())
        .then(|| source.read().objects.iter().flat_map(ClusterOverlay::all_of).collect())
}
