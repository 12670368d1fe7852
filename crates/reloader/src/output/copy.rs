//! A volume that the program reads through a copy, so that a change to it can be rolled back.

use std::{
    collections::BTreeSet,
    fs::{self, Permissions},
    io,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Component, Path, PathBuf},
    str::FromStr,
};

use crate::config::Config;

const DATA_LINK: &str = "..data";
const NEXT_LINK: &str = "..data_tmp";

#[derive(Clone)]
pub struct CopyDir {
    /// What reports call it.
    pub name: String,
    pub from: PathBuf,
    pub to: PathBuf,
}

impl FromStr for CopyDir {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (from, to) = text.split_once('=').ok_or("it must be FROM=TO")?;
        let name = Path::new(from).file_name().ok_or("FROM must end in a name")?;
        Ok(Self { name: name.to_string_lossy().into_owned(), from: from.into(), to: to.into() })
    }
}

impl CopyDir {
    /// Replaces all files at once, in the kubelet's layout: a certificate never meets the wrong key, and a program
    /// that watches `..data` still sees the change.
    pub fn write(&self, files: &Config) -> io::Result<()> {
        let version = format!("..{}", jiff::Timestamp::now().as_nanosecond());
        let mut links = BTreeSet::new();
        fs::create_dir_all(self.to.join(&version))?;
        for (path, content) in files.entries() {
            links.insert(first_name(path).ok_or(io::ErrorKind::InvalidFilename)?);
            let file = self.to.join(&version).join(path);
            file.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(&file, content)?;
            let original = fs::metadata(self.from.join(path)).map(|file| file.permissions());
            fs::set_permissions(&file, original.unwrap_or_else(|_| Permissions::from_mode(0o644)))?;
        }
        // A crash may have left one.
        fs::remove_file(self.to.join(NEXT_LINK)).ok();
        symlink(&version, self.to.join(NEXT_LINK))?;
        fs::rename(self.to.join(NEXT_LINK), self.to.join(DATA_LINK))?;
        for name in &links {
            match symlink(Path::new(DATA_LINK).join(name), self.to.join(name)) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
        }
        links.extend([DATA_LINK, &version]);
        self.remove_all_but(&links)
    }

    /// Any other directory stays, as another volume may be mounted there.
    fn remove_all_but(&self, kept: &BTreeSet<&str>) -> io::Result<()> {
        for entry in fs::read_dir(&self.to)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_ours = name.starts_with("..") || entry.file_type()?.is_symlink();
            if is_ours && !kept.contains(name.as_str()) {
                fs::remove_dir_all(entry.path())?;
            }
        }
        Ok(())
    }
}

/// `None` for a path that would leave the directory, or meet the names of the layout.
fn first_name(path: &str) -> Option<&str> {
    let stays = Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
    path.split('/').next().filter(|name| stays && !name.is_empty() && !name.starts_with(".."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_has_the_files_and_their_modes_and_nothing_of_the_last() {
        let root = tempfile::tempdir().unwrap();
        let copy: CopyDir = format!("{0}/from={0}/to", root.path().display()).parse().unwrap();
        let write = |files: &[(&str, &str)]| copy.write(&files.iter().copied().collect());
        fs::create_dir(&copy.from).unwrap();
        fs::write(copy.from.join("run"), "").unwrap();
        fs::set_permissions(copy.from.join("run"), Permissions::from_mode(0o755)).unwrap();

        write(&[("gone", "1"), ("deep/file", "1")]).unwrap();
        write(&[("run", "2"), ("deep/file", "2")]).unwrap();
        assert_eq!(fs::read(copy.to.join("deep/file")).unwrap(), b"2");
        assert_eq!(fs::metadata(copy.to.join("run")).unwrap().permissions().mode() & 0o777, 0o755);
        assert_eq!(fs::read_dir(&copy.to).unwrap().count(), 4, "two links, ..data and its target");

        for path in ["../out", "a/../../../out", "/out", "..data"] {
            assert_eq!(first_name(path), None, "{path}");
        }
    }
}
