//! Replacing a file so that a reader sees all of the old content or all of the new.

use std::{
    fs::{self, File, Permissions},
    io::{self, BufWriter, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::Path,
};

/// No key of a Secret or ConfigMap may start with two dots.
const STAGED: &str = "..staged";

/// Replaces `dir/name` with what `content` writes.
///
/// Go's `*` matches hidden files too, so the file is filled while it has no name, and is in the directory under a
/// temporary one only between two system calls. Where the file system cannot do that, it has that name throughout.
pub fn replace(
    dir: &Path,
    name: &str,
    mode: u32,
    content: impl Fn(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let populate = |file: &File| {
        file.set_permissions(Permissions::from_mode(mode))?;
        let mut writer = BufWriter::new(file);
        content(&mut writer)?;
        writer.flush()
    };
    let staged = dir.join(STAGED);
    // A crash may have left one.
    fs::remove_file(&staged).ok();
    stage_unnamed(dir, &staged, populate)
        .or_else(|_| {
            populate(&File::options().write(true).create_new(true).mode(mode).open(&staged)?)
        })
        .and_then(|()| fs::rename(&staged, dir.join(name)))
        .inspect_err(|_| drop(fs::remove_file(&staged)))
}

#[cfg(target_os = "linux")]
fn stage_unnamed(
    dir: &Path,
    staged: &Path,
    populate: impl Fn(&File) -> io::Result<()>,
) -> io::Result<()> {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};

    let file = File::from(open(
        dir,
        OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC,
        Mode::RUSR | Mode::WUSR,
    )?);
    populate(&file)?;
    Ok(linkat(
        CWD,
        format!("/proc/self/fd/{}", file.as_raw_fd()),
        CWD,
        staged,
        AtFlags::SYMLINK_FOLLOW,
    )?)
}

#[cfg(not(target_os = "linux"))]
fn stage_unnamed(_: &Path, _: &Path, _: impl Fn(&File) -> io::Result<()>) -> io::Result<()> {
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
