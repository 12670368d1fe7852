//! Inputs from the repository's files.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// The YAML files below these paths of the repository, in the order of their names.
pub fn files(paths: &[&str]) -> Vec<Vec<u8>> {
    let is_yaml = |path: &Path| path.extension().is_some_and(|extension| extension == "yaml");
    let below = |path: &&str| {
        let files = read(&Path::new(ROOT).join(path), is_yaml);
        assert!(!files.is_empty(), "{path} holds no YAML");
        files
    };
    paths.iter().flat_map(below).collect()
}

/// The inputs on which libFuzzer saw this target fail.
pub(crate) fn regressions(target: &str) -> Vec<Vec<u8>> {
    read(&Path::new(ROOT).join("fuzz/regressions").join(target), Path::is_file)
}

fn read(path: &Path, is_wanted: fn(&Path) -> bool) -> Vec<Vec<u8>> {
    let found = if path.is_dir() {
        children(path).map(|paths| paths.iter().flat_map(|child| read(child, is_wanted)).collect())
    } else if is_wanted(path) {
        fs::read(path).map(|bytes| vec![bytes])
    } else {
        Ok(Vec::new())
    };
    found.unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
}

fn children(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(directory)?.map(|entry| Ok(entry?.path()));
    let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
