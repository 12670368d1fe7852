//! Tells from their paths which parts of a repository are alternatives to each other.
//!
//! Where the paths of two duplicates diverge, as `apps/prod` and `apps/staging` do, each branch names a *variant*. A
//! path's variants are the names of that sort in it, so `infra/prod` goes with `apps/prod`. Each set of variants is
//! one cluster, which also takes the paths that have only some of them, or none.

use std::collections::{BTreeMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::Path;

/// The directories below these are alternatives by convention.
const VARIANT_PARENTS: [&str; 4] = ["clusters", "environments", "envs", "overlays"];

/// Except for these.
const SHARED_NAMES: [&str; 3] = ["base", "common", "shared"];

/// The named clusters, as indices into `paths`.
///
/// Each of `duplicates` lists paths that define the same thing. No two of `standalone` are put together.
pub fn group(
    paths: &[&Path],
    duplicates: &[Vec<usize>],
    standalone: &[usize],
) -> Vec<(String, Vec<usize>)> {
    let mut variants = Variants::default();
    variants.files.extend(standalone.iter().filter_map(|&index| paths.get(index)));
    for directories in paths.iter().filter_map(|path| path.parent()) {
        for (parent, name) in directories.iter().zip(directories.iter().skip(1)) {
            if VARIANT_PARENTS.iter().any(|holder| parent == *holder)
                && !SHARED_NAMES.iter().any(|shared| name == *shared)
            {
                variants.directories.insert(name);
            }
        }
    }
    for group in duplicates {
        let mut sorted: Vec<&Path> =
            group.iter().filter_map(|&index| paths.get(index).copied()).collect();
        sorted.sort();
        for [a, b] in sorted.array_windows() {
            variants.diverge(a, b);
        }
    }

    let mut by_label = BTreeMap::<Vec<&OsStr>, Vec<usize>>::new();
    for (index, path) in paths.iter().enumerate() {
        by_label.entry(variants.of(path)).or_default().push(index);
    }
    let within = |part: &[&OsStr], whole: &[&OsStr]| part.iter().all(|name| whole.contains(name));
    let fullest = by_label.keys().filter(|label| {
        !by_label.keys().any(|other| other.len() > label.len() && within(label, other))
    });
    let cluster = |label: &Vec<&OsStr>| {
        let mut members: Vec<usize> = by_label
            .iter()
            .filter(|(part, _)| within(part, label))
            .flat_map(|(_, members)| members)
            .copied()
            .collect();
        members.sort_unstable();
        // A file's path already holds the label's directories.
        let file = label.iter().find(|name| variants.files.contains(Path::new(name)));
        let name = file.map_or_else(|| label.join(OsStr::new("+")), OsString::from);
        (name.to_string_lossy().into_owned(), members)
    };
    fullest.map(cluster).collect()
}

#[derive(Default)]
struct Variants<'a> {
    directories: HashSet<&'a OsStr>,
    /// File names such as `service.yaml` recur everywhere, so a file is a variant by its whole path.
    files: HashSet<&'a Path>,
}

impl<'a> Variants<'a> {
    fn diverge(&mut self, a: &'a Path, b: &'a Path) {
        let shared = a.iter().zip(b).take_while(|(a, b)| a == b).count();
        for path in [a, b] {
            match path.parent().and_then(|directory| directory.iter().nth(shared)) {
                Some(name) => self.directories.insert(name),
                None => self.files.insert(path),
            };
        }
    }

    fn of(&self, path: &'a Path) -> Vec<&'a OsStr> {
        let directories =
            path.parent().into_iter().flatten().filter(|name| self.directories.contains(name));
        let mut label: Vec<_> =
            directories.chain(self.files.contains(path).then_some(path.as_os_str())).collect();
        label.sort_unstable();
        label.dedup();
        label
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grouped(paths: &[&str], duplicates: &[Vec<usize>], standalone: &[usize]) -> Vec<String> {
        let paths: Vec<_> = paths.iter().map(Path::new).collect();
        group(&paths, duplicates, standalone)
            .iter()
            .map(|(name, members)| format!("{name}: {members:?}"))
            .collect()
    }

    #[test]
    fn without_duplicates_all_is_one_cluster() {
        assert_eq!(grouped(&["a/x.yaml", "b/x.yaml"], &[], &[]), [": [0, 1]"]);
    }

    #[test]
    fn variants_of_one_name_go_together_and_share_the_rest() {
        let paths = ["apps/prod/x.yaml", "apps/test/x.yaml", "infra/prod/y.yaml", "infra/z.yaml"];
        assert_eq!(grouped(&paths, &[vec![0, 1]], &[]), ["prod: [0, 2, 3]", "test: [1, 3]"]);
    }

    #[test]
    fn conventional_directories_need_no_duplicates() {
        let paths = ["clusters/a/x.yaml", "clusters/b/y.yaml", "clusters/base/z.yaml"];
        assert_eq!(grouped(&paths, &[], &[]), ["a: [0, 2]", "b: [1, 2]"]);
    }

    #[test]
    fn variants_nest() {
        let paths = ["prod/eu/x.yaml", "prod/us/x.yaml", "prod/y.yaml", "test/x.yaml"];
        assert_eq!(
            grouped(&paths, &[vec![0, 1, 3]], &[]),
            ["eu+prod: [0, 2]", "prod+us: [1, 2]", "test: [3]"]
        );
    }

    #[test]
    fn duplicate_files_and_standalone_are_variants_of_their_own() {
        let paths = ["x.yaml", "x-old.yaml", "y.yaml", "a/Chart.yaml"];
        assert_eq!(
            grouped(&paths, &[vec![0, 1]], &[3]),
            ["a/Chart.yaml: [2, 3]", "x-old.yaml: [1, 2]", "x.yaml: [0, 2]"]
        );
    }
}
