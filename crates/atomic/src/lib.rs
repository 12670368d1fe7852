//! Replaces a file so that a reader sees all of the old content or all of the new.

use std::{
    fs::{self, File, Permissions},
    io::{self, BufWriter, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown},
    path::{Path, PathBuf},
};

use tempfile::{Builder, TempPath};

/// No key of a Secret or ConfigMap may start with two dots.
const STAGED: &str = "..staged";

type Writer<'a> = &'a dyn Fn(&File) -> io::Result<()>;

/// New content, on disk beside the file that it will replace. It is removed unless committed.
#[derive(Debug)]
pub struct Staged {
    temporary: TempPath,
    target: PathBuf,
}

impl Staged {
    /// Replaces the file.
    pub fn commit(self) -> io::Result<()> {
        Ok(self.temporary.persist(self.target)?)
    }
}

/// Replaces `dir/name` with what `content` writes. Nothing else may write to `dir` meanwhile.
pub fn replace(
    dir: &Path,
    name: &str,
    mode: u32,
    content: impl Fn(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    // A crash may have left one.
    fs::remove_file(dir.join(STAGED)).ok();
    let fill = |file: &File| {
        file.set_permissions(Permissions::from_mode(mode))?;
        let mut writer = BufWriter::new(file);
        content(&mut writer)?;
        writer.flush()
    };
    stage(dir.join(name), Builder::new().prefix(STAGED).rand_bytes(0), mode, &fill)?.commit()
}

/// Stages an edit of a user's file. Keeps its permissions and, where allowed, its owner. A link is followed.
pub fn stage_edit(path: &Path, bytes: &[u8]) -> io::Result<Staged> {
    let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let existing = target.metadata().ok();
    let mode = match &existing {
        Some(old) if !old.is_file() => return Err(io::Error::other("it is not a regular file")),
        Some(old) if old.permissions().readonly() => {
            return Err(io::Error::other("it is read-only"));
        }
        Some(_) => 0o600,
        None => 0o666,
    };
    stage(target, Builder::new().prefix(".portwarden-"), mode, &|mut file| {
        if let Some(old) = &existing {
            // Only root may change a file's owner.
            fchown(file, Some(old.uid()), Some(old.gid())).ok();
            file.set_permissions(old.permissions())?;
        }
        file.write_all(bytes)?;
        file.sync_all()
    })
}

/// Go's `*` matches hidden files too, so where the file system allows it, the file gets its temporary name only once
/// it is complete.
fn stage(target: PathBuf, names: &Builder, mode: u32, write: Writer) -> io::Result<Staged> {
    let dir = target.parent().ok_or(io::ErrorKind::InvalidFilename)?;
    let temporary = stage_unnamed(dir, names, mode, write).or_else(|_| {
        let create =
            |path: &Path| File::options().write(true).create_new(true).mode(mode).open(path);
        let file = names.make_in(dir, create)?;
        write(file.as_file()).map(|()| file.into_temp_path())
    })?;
    Ok(Staged { temporary, target })
}

#[cfg(target_os = "linux")]
fn stage_unnamed(dir: &Path, names: &Builder, mode: u32, write: Writer) -> io::Result<TempPath> {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, OFlags, linkat, open};

    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    let file = File::from(open(dir, flags, mode.into())?);
    write(&file)?;
    let descriptor = format!("/proc/self/fd/{}", file.as_raw_fd());
    let link = |path: &Path| Ok(linkat(CWD, &descriptor, CWD, path, AtFlags::SYMLINK_FOLLOW)?);
    Ok(names.make_in(dir, link)?.into_temp_path())
}

#[cfg(not(target_os = "linux"))]
fn stage_unnamed(_: &Path, _: &Builder, _: u32, _: Writer) -> io::Result<TempPath> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_os = "linux")]
    fn nothing_shows_while_the_file_is_filled() {
        let dir = tempfile::tempdir().unwrap();
        replace(dir.path(), "a", 0o644, |writer| {
            assert_eq!(fs::read_dir(&dir)?.count(), 0);
            writer.write_all(b"new")
        })
        .unwrap();
        assert_eq!(fs::read(dir.path().join("a")).unwrap(), b"new");
        assert_eq!(fs::metadata(dir.path().join("a")).unwrap().permissions().mode() & 0o777, 0o644);
    }

    #[test]
    fn a_failed_write_leaves_the_old_file_and_no_other() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("a"), "old").unwrap();
        fs::write(dir.path().join(STAGED), "left by a crash").unwrap();
        replace(dir.path(), "a", 0o644, |_| Err(io::ErrorKind::StorageFull.into())).unwrap_err();
        assert_eq!(fs::read(dir.path().join("a")).unwrap(), b"old");
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 1);
    }
}
