//! What outlives the process, in `--state-dir`.

use std::{
    fs::{self, File},
    io::{self, BufReader},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde::{Serialize, de::DeserializeOwned};

/// One stored value. Its file's name holds the version of its format.
#[derive(Clone, Copy)]
pub struct Slot(&'static str);

impl Slot {
    pub const WANTED: Self = Self("wanted.v1.json");
    pub const HISTORY: Self = Self("trail.v1.json");
    pub const LAST_GOOD: Self = Self("last-good.v2.json");
    pub const PROGRESS: Self = Self("progress.v2.json");
    pub const FILE_NAMES: Self = Self("file-names.v1.json");
    pub const REPORT: Self = Self("report.v1.json");
}

/// Losing a value costs at most a reload, while exiting would make the pod unready, so faults here only warn.
#[derive(Clone)]
pub struct StateDir(PathBuf);

impl StateDir {
    pub fn open(dir: &Path) -> Result<Self> {
        create_writable(dir)?;
        Ok(Self(dir.to_owned()))
    }

    pub fn load<T: DeserializeOwned>(&self, Slot(name): Slot) -> Option<T> {
        let path = self.0.join(name);
        let value = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return None,
            Err(_) => None,
            // The parser's error may quote a Secret.
            Ok(file) => serde_json::from_reader(BufReader::new(file)).ok(),
        };
        if value.is_none() {
            tracing::warn!(path = %path.display(), "ignoring unreadable state");
        }
        value
    }

    pub fn save(&self, Slot(name): Slot, value: &impl Serialize) {
        let saved = portwarden_atomic::replace(&self.0, name, 0o600, |file| {
            Ok(serde_json::to_writer(file, value)?)
        });
        if let Err(error) = saved {
            tracing::warn!(path = %self.0.join(name).display(), %error, "cannot save state");
        }
    }
}

/// Makes a wrong or read-only directory an error at start.
pub fn create_writable(dir: &Path) -> Result<()> {
    fs::create_dir_all(dir)
        .and_then(|()| Ok(rustix::fs::access(dir, rustix::fs::Access::WRITE_OK)?))
        .with_context(|| cannot_write(dir))
}

pub fn cannot_write(dir: &Path) -> String {
    format!("cannot write to {}", dir.display())
}
