//! Replaces a file in one step.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use tempfile::NamedTempFile;

use crate::input::{directory_of, display};

/// New contents, on disk beside the file that they will replace.
pub struct Staged {
    temporary: NamedTempFile,
    target: PathBuf,
}

/// Keeps the permissions and, where allowed, the owner. A link is followed, not replaced.
pub fn stage(path: &Path, bytes: &[u8]) -> anyhow::Result<Staged> {
    let stage = || {
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let existing = target.metadata().ok();
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        if existing.is_none() {
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        }
        let mut temporary = builder.prefix(".portwarden-").tempfile_in(directory_of(&target))?;
        if let Some(existing) = existing {
            ensure!(existing.is_file(), "it is not a regular file");
            ensure!(!existing.permissions().readonly(), "it is read-only");
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                // Only root may give a file away.
                let _ = fchown(&temporary, Some(existing.uid()), Some(existing.gid()));
            }
            temporary.as_file().set_permissions(existing.permissions())?;
        }
        temporary.write_all(bytes)?;
        temporary.as_file().sync_all()?;
        Ok(Staged { temporary, target })
    };
    stage().with_context(|| format!("cannot write {}", display(path)))
}

impl Staged {
    pub fn commit(self) -> anyhow::Result<()> {
        self.temporary
            .persist(&self.target)
            .map(drop)
            .with_context(|| format!("cannot write {}", display(&self.target)))
    }
}
