//! Which files `--fix` may edit: those that it was given, and that nothing else needs as they are.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use ignore::WalkBuilder;
use portwarden_model::{Finding, SourceId, Span};

use super::splice::target;
use crate::input::kustomize::{self, Recipe};
use crate::input::{Input, Origin, UnitKind, directory_of, display, relative_to};
use crate::project::Cluster;

/// Overlays usually lie beside a directory of one of these names, however deep the base is in it.
const BASE_HOLDERS: [&str; 3] = ["base", "bases", "components"];

/// Outside a repository nothing says where a project ends, so the search for overlays goes only this deep.
const DEPTH_WITHOUT_GIT: usize = 6;

/// All paths in it are canonical.
pub struct Reach<'a> {
    input: &'a Input,
    clusters: &'a [Cluster<'a>],
    given: Vec<PathBuf>,
    /// The kustomizations that were built and checked.
    built: Vec<PathBuf>,
    /// The kustomizations below each directory that has been searched.
    searched: RefCell<HashMap<PathBuf, Rc<[PathBuf]>>>,
    recipes: RefCell<HashMap<PathBuf, Rc<Recipe>>>,
}

impl<'a> Reach<'a> {
    pub fn new(input: &'a Input, clusters: &'a [Cluster<'a>]) -> Self {
        let built = input.units.iter().filter(|unit| unit.kind == UnitKind::Kustomization);
        Self {
            input,
            clusters,
            given: input.paths.iter().filter_map(|path| path.canonicalize().ok()).collect(),
            built: built.filter_map(|unit| unit.path.canonicalize().ok()).collect(),
            searched: RefCell::default(),
            recipes: RefCell::default(),
        }
    }

    /// Why the finding's fix must not be made, if so. `raised_in` are the positions of the clusters that have it.
    pub fn objection(&self, finding: &Finding, raised_in: &[usize]) -> Option<String> {
        finding.fix()?.edits.iter().find_map(|edit| {
            let span = target(edit);
            let source = span.source;
            let file = self.on_disk(source)?;
            let reason = self
                .outside_the_paths(&file)
                .or_else(|| self.merge_key(&file, span))
                .or_else(|| self.right_for_another(source, raised_in))
                .or_else(|| self.right_without_the_overlay(&file, finding))
                .or_else(|| self.used_by_unchecked(&file))?;
            Some(format!("{} {reason}", self.input.file(source)?.source.name()))
        })
    }

    fn outside_the_paths(&self, file: &Path) -> Option<String> {
        let is_given = self.given.iter().any(|path| file.starts_with(path));
        (!is_given).then(|| "is outside the paths that were given".to_owned())
    }

    /// Kustomize merges ports by their number, so another number in a patch adds a port beside the base's.
    fn merge_key(&self, file: &Path, span: Span) -> Option<String> {
        let before = self.input.file(span.source)?.source.text().get(..span.range().start)?;
        let key = before.trim_end_matches(|c: char| c.is_whitespace() || "\"':".contains(c));
        let is_file = |patch: &PathBuf| patch.canonicalize().is_ok_and(|patch| patch == file);
        let is_patch =
            || self.built.iter().any(|built| self.recipe(built).patches.iter().any(is_file));
        (key.ends_with("containerPort") && is_patch()).then(|| {
            "is a patch, where a new containerPort would be added beside the old one".to_owned()
        })
    }

    fn right_for_another(&self, source: SourceId, raised_in: &[usize]) -> Option<String> {
        self.clusters.iter().enumerate().find_map(|(position, cluster)| {
            let mut readers = cluster.readers(source);
            let first = readers.next()?;
            if !raised_in.contains(&position) {
                let user = if cluster.name.is_empty() {
                    display(&first.path)
                } else {
                    cluster.name.clone()
                };
                return Some(format!("is also used by {user}, which does not have this finding"));
            }
            // A finding is known by its cluster, which does not tell two overlays in it apart.
            let second = readers.next()?;
            Some(format!("is shared by {} and {}", display(&first.path), display(&second.path)))
        })
    }

    /// A base may be applied by itself too, so it does not follow a change that an overlay makes.
    fn right_without_the_overlay(&self, file: &Path, finding: &Finding) -> Option<String> {
        let base = self.base_of(file).filter(|base| !self.built.contains(base))?;
        let recipe = self.recipe(&base);
        let mut spans = finding.locations.iter().filter_map(|location| location.span);
        let is_in_base =
            |source| self.on_disk(source).is_some_and(|cause| recipe.used.contains(&cause));
        (!spans.all(|span| is_in_base(span.source))).then(|| {
            "is a base, and the fault comes from outside it; patch it in the overlay".to_owned()
        })
    }

    fn used_by_unchecked(&self, file: &Path) -> Option<String> {
        // A base that merely lists the file adds nothing to it.
        let list = self.base_of(file).filter(|base| !self.recipe(base).transforms);
        let is_checked = |user: &PathBuf| {
            list.as_ref() == Some(user)
                || self
                    .built
                    .iter()
                    .any(|built| built == user || self.recipe(built).used.contains(user))
        };
        let nearby = self.kustomizations_near(file)?;
        let user = nearby
            .iter()
            .find(|user| self.recipe(user).used.contains(file) && !is_checked(user))?;
        let here = Path::new(".").canonicalize().unwrap_or_default();
        Some(format!(
            "is also used by {}, which was not checked",
            display(&relative_to(&here, user))
        ))
    }

    /// The nearest kustomization above the file that uses it.
    fn base_of(&self, file: &Path) -> Option<PathBuf> {
        let mut above = file.ancestors().skip(1).filter_map(kustomize::in_directory);
        above.find(|kustomization| self.recipe(kustomization).used.contains(file))
    }

    /// Those of the file's Git repository. Without one, those around its base.
    fn kustomizations_near(&self, file: &Path) -> Option<Rc<[PathBuf]>> {
        let repository = file.ancestors().find(|directory| directory.join(".git").exists());
        let root = repository.map(Path::to_owned).or_else(|| self.around_base(file))?;
        let depth = repository.is_none().then_some(DEPTH_WITHOUT_GIT);
        let mut searched = self.searched.borrow_mut();
        Some(Rc::clone(searched.entry(root).or_insert_with_key(|root| kustomizations(root, depth))))
    }

    fn around_base(&self, file: &Path) -> Option<PathBuf> {
        let base = self.base_of(file)?;
        let holds_bases =
            |directory: &&Path| BASE_HOLDERS.iter().any(|name| directory.ends_with(name));
        let holder = base.ancestors().find(holds_bases).unwrap_or(directory_of(&base));
        let holds_input =
            |directory: &&Path| self.given.iter().all(|path| path.starts_with(directory));
        holder.ancestors().skip(1).find(holds_input).map(Path::to_owned)
    }

    fn recipe(&self, kustomization: &Path) -> Rc<Recipe> {
        let mut recipes = self.recipes.borrow_mut();
        let entry = recipes.entry(kustomization.to_owned());
        Rc::clone(entry.or_insert_with(|| Rc::new(Recipe::read(kustomization))))
    }

    fn on_disk(&self, source: SourceId) -> Option<PathBuf> {
        let Origin::Disk(path) = &self.input.file(source)?.origin else { return None };
        path.canonicalize().ok()
    }
}

fn kustomizations(root: &Path, depth: Option<usize>) -> Rc<[PathBuf]> {
    let walk = WalkBuilder::new(root)
        .hidden(false)
        .git_global(false)
        .max_depth(depth)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| !matches!(entry.file_name().to_str(), Some(".git" | "node_modules")))
        .build();
    walk.flatten()
        .filter(|entry| kustomize::FILE_NAMES.iter().any(|name| entry.file_name() == *name))
        .filter_map(|entry| entry.path().canonicalize().ok())
        .collect()
}
