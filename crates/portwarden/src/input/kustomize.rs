//! Kustomizations: which files each is made of, and what it builds to.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use portwarden_manifest::{Document, Node};

use super::path::{directory_of, normalize};
use super::{file, tool};

pub const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The fields that change nothing in the resources.
const PLAIN_FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "resources", "bases"];

/// A kustomization with all its bases.
#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts")]
pub struct Recipe {
    /// Manifests, from the deepest base up.
    pub resources: Vec<PathBuf>,
    /// Patch files, in the order applied.
    pub patches: Vec<PathBuf>,
    /// Every file that it uses, however, apart from itself; canonical.
    pub used: HashSet<PathBuf>,
    /// A component cannot be built alone.
    pub is_component: bool,
    /// It does more than list resources.
    pub transforms: bool,
    /// Some resource is not on this disk.
    pub has_absent: bool,
    has_remote: bool,
}

impl Recipe {
    pub fn read(path: &Path) -> Self {
        let mut recipe = Self::default();
        let own = path.canonicalize().unwrap_or_default();
        recipe.used.insert(own.clone());
        recipe.is_component = recipe.include(path);
        recipe.used.remove(&own);
        recipe
    }

    /// Adds one kustomization file, and says whether it is a component.
    fn include(&mut self, path: &Path) -> bool {
        let Ok(document) =
            file::read_source(path).and_then(|source| Ok(Document::parse(source.text())?))
        else {
            self.transforms = true;
            return false;
        };
        let (root, directory) = (document.root(), directory_of(path));
        for field in ["resources", "bases", "components"] {
            for name in root.get(field).items().filter_map(Node::as_str) {
                self.include_resource(directory, name);
            }
        }
        for (field, value) in root.entries().filter(|(field, _)| !PLAIN_FIELDS.contains(field)) {
            self.transforms = true;
            for item in value.items().chain(value.is_mapping().then_some(value)) {
                let lists = item.get("files").items().chain(item.get("envs").items());
                for name in lists
                    .chain([item, item.get("path"), item.get("valuesFile")])
                    .filter_map(Node::as_str)
                {
                    self.include_other(directory, name, field.starts_with("patches"));
                }
            }
        }
        root.get("kind").as_str() == Some("Component")
    }

    fn include_resource(&mut self, directory: &Path, name: &str) {
        let path = normalize(&directory.join(name));
        self.has_remote |= is_remote(&path, name);
        let nested = in_directory(&path);
        self.has_absent |= nested.is_none() && !path.is_file();
        match nested {
            Some(nested) if self.mark_used(&nested) => drop(self.include(&nested)),
            None if self.mark_used(&path) => self.resources.push(path),
            _ => {}
        }
    }

    fn include_other(&mut self, directory: &Path, name: &str, is_patch: bool) {
        if name.contains('\n') {
            return;
        }
        // Generators take `key=path`.
        let path = normalize(&directory.join(name.split_once('=').map_or(name, |(_, path)| path)));
        if path.is_dir() {
            return self.include_resource(directory, name);
        }
        self.has_remote |= is_remote(&path, name);
        if self.mark_used(&path) && is_patch {
            self.patches.push(path);
        }
    }

    fn mark_used(&mut self, path: &Path) -> bool {
        path.is_file() && path.canonicalize().is_ok_and(|real| self.used.insert(real))
    }

    pub fn build(&self, path: &Path, remote_bases: bool) -> Result<Vec<u8>, tool::Failure> {
        if self.has_remote && !remote_bases {
            let reason = "has a remote base, which only --remote-bases downloads";
            return Err(tool::Failure::Other(reason.to_owned()));
        }
        let directory = Path::new(".").join(directory_of(path));
        tool::output(Command::new("kubectl").arg("kustomize").arg(directory), "kubectl kustomize")
    }
}

/// The directory's kustomization file, if it has one.
pub fn in_directory(directory: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|file| directory.join(file)).find(|file| file.is_file())
}

fn is_remote(path: &Path, name: &str) -> bool {
    let host = name.split(['/', ':']).next().unwrap_or_default();
    (name.contains("://") || host.contains('@') || host.eq_ignore_ascii_case("github.com"))
        && !path.exists()
}
