//! What the agent must remember through a crash, in two files on the node.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    net::SocketAddr,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use portwarden_network::{Outcome, Revision, Step};
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;
const RECORD: &str = "journal.json";
/// How many steps of the trial may have been taken.
const BEGUN: &str = "begun";

/// The content of `journal.json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Record {
    /// The kernel's id for the boot in which it was written.
    pub boot: String,
    pub templates: Vec<Revision>,
    pub done: Vec<Step>,
    /// Those of the last assignment that was kept, for repairs.
    pub neighbours: Vec<SocketAddr>,
    pub outcome: Option<Outcome>,
    pub trial: Option<Trial>,
    /// The assignment during which the agent has died once.
    pub interrupted: Option<String>,
}

/// A change that has been begun, and not yet kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trial {
    /// A repair has none.
    pub assignment: Option<String>,
    pub steps: Vec<Step>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    record: T,
}

/// The journal's directory, locked against a second agent.
pub struct Journal {
    directory: PathBuf,
    lock: File,
}

impl Journal {
    /// Makes the directory if there is none.
    pub fn open(directory: &Path) -> Result<Self> {
        let lock = fs::create_dir_all(directory).and_then(|()| File::open(directory));
        let lock = lock.with_context(|| format!("cannot open {}", directory.display()))?;
        lock.try_lock().with_context(|| format!("another agent uses {}", directory.display()))?;
        Ok(Self { directory: directory.to_owned(), lock })
    }

    /// Never guesses: without its record the agent would take its own work for the node's.
    pub(crate) fn read(&self) -> Result<Record> {
        let path = self.directory.join(RECORD);
        let parse = |bytes: io::Result<Vec<u8>>| {
            let bytes = bytes?;
            let Versioned { version, record: serde::de::IgnoredAny } =
                serde_json::from_slice(&bytes)?;
            ensure!(version == VERSION, "it has version {version}, and this agent reads {VERSION}");
            Ok(serde_json::from_slice::<Versioned<_>>(&bytes)?.record)
        };
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Record::default()),
            bytes => parse(bytes).with_context(|| {
                format!(
                    "cannot read {}; if you delete it, what the agent has done stays for good",
                    path.display()
                )
            }),
        }
    }

    /// Returns once it is on the disk.
    pub(crate) fn write(&self, record: &Record) -> Result<()> {
        let (path, bytes) = (
            self.directory.join(RECORD),
            serde_json::to_vec(&Versioned { version: VERSION, record })?,
        );
        let written = portwarden_atomic::stage_edit(&path, &bytes)
            .and_then(portwarden_atomic::Staged::commit);
        written
            .and_then(|()| self.lock.sync_all())
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub(crate) fn begun(&self) -> Option<usize> {
        fs::read_to_string(self.directory.join(BEGUN)).ok()?.parse().ok()
    }

    /// It need not reach the disk: it counts only until the next reboot.
    pub(crate) fn set_begun(&self, count: usize) -> Result<()> {
        let written = portwarden_atomic::replace(&self.directory, BEGUN, 0o600, |file| {
            write!(file, "{count}")
        });
        written.with_context(|| format!("cannot write to {}", self.directory.display()))
    }
}
