//! Seeds from the repository's files.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

/// The YAML files below a directory of the repository, by path.
pub fn files(directory: &str) -> Vec<Vec<u8>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(directory);
    let files = read(&root).unwrap_or_else(|error| panic!("cannot read {directory}: {error}"));
    assert!(!files.is_empty(), "{directory} holds no YAML");
    files
}

fn read(directory: &Path) -> io::Result<Vec<Vec<u8>>> {
    let mut paths: Vec<PathBuf> =
        fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    paths.sort();
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            files.extend(read(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "yaml") {
            files.push(fs::read(path)?);
        }
    }
    Ok(files)
}
