//! What outlives the process, in `--state-dir`.

use std::{
    fs::{self, File},
    io::{self, BufReader},
    path::{Path, PathBuf},
};

use serde::{Serialize, de::DeserializeOwned};

use crate::Error;

/// One stored value. Its file's name holds the version of its format.
#[derive(Clone, Copy)]
pub enum Slot {
    Wanted,
    History,
    LastGood,
    Progress,
    FileNames,
    Report,
}

impl Slot {
    fn file_name(self) -> &'static str {
        match self {
            Self::Wanted => "wanted.v1.json",
            Self::History => "trail.v1.json",
            Self::LastGood => "last-good.v2.json",
            Self::Progress => "progress.v2.json",
            Self::FileNames => "file-names.v1.json",
            Self::Report => "report.v1.json",
        }
    }
}

/// Losing a value costs at most a reload, while exiting would make the pod unready, so faults here only warn.
#[derive(Clone)]
pub struct StateDir(PathBuf);

impl StateDir {
    pub fn open(dir: &Path) -> Result<Self, Error> {
        create_writable(dir)?;
        Ok(Self(dir.to_owned()))
    }

    pub fn load<T: DeserializeOwned>(&self, slot: Slot) -> Option<T> {
        let path = self.0.join(slot.file_name());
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

    pub fn save(&self, slot: Slot, value: &impl Serialize) {
        let saved = portwarden_atomic::replace(&self.0, slot.file_name(), 0o600, |file| {
            Ok(serde_json::to_writer(file, value)?)
        });
        if let Err(error) = saved {
            tracing::warn!(path = %self.0.join(slot.file_name()).display(), %error, "cannot save state");
        }
    }
}

/// Makes a wrong or read-only directory an error at start.
pub fn create_writable(dir: &Path) -> Result<(), Error> {
    fs::create_dir_all(dir)
        .and_then(|()| Ok(rustix::fs::access(dir, rustix::fs::Access::WRITE_OK)?))
        .map_err(|error| Error::Write(dir.to_owned(), error))
}
