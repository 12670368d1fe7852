//! The files that the program reads.

mod copy;
mod expand;
mod unpack;

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

pub use self::{copy::CopyDir, expand::Variables, unpack::Files};
use crate::{
    config::Parts,
    state::{Slot, StateDir, cannot_write, create_writable},
};

pub struct Output {
    dir: PathBuf,
    copies: Vec<CopyDir>,
    variables: Variables,
    state: StateDir,
}

impl Output {
    pub fn open(
        dir: &Path,
        copies: &[CopyDir],
        variables: Variables,
        state: &StateDir,
    ) -> Result<Self> {
        create_writable(dir)?;
        copies.iter().try_for_each(|copy| create_writable(&copy.to))?;
        Ok(Self { dir: dir.to_owned(), copies: copies.to_vec(), variables, state: state.clone() })
    }

    pub fn volume_names(&self) -> Vec<String> {
        self.copies.iter().map(|copy| copy.name.clone()).collect()
    }

    pub fn ports(&self) -> Vec<u16> {
        self.variables.ports()
    }

    /// Writes those of `parts` that differ from `before`. `files` are those of its config.
    pub fn write_changed(
        &self,
        files: &Files,
        parts: &Parts,
        before: Option<&Parts>,
    ) -> Result<()> {
        for (index, (copy, volume)) in self.copies.iter().zip(&parts.volumes).enumerate() {
            if before.and_then(|before| before.volumes.get(index)) != Some(volume) {
                copy.write(volume).with_context(|| cannot_write(&copy.to))?;
            }
        }
        if before.is_none_or(|before| before.config != parts.config) {
            self.write(files).with_context(|| cannot_write(&self.dir))?;
        }
        Ok(())
    }

    /// Writes `files`, and removes those of earlier configs. Files that somebody else put there stay.
    fn write(&self, files: &Files) -> io::Result<()> {
        let names: BTreeSet<String> = files.iter().map(|file| file.name.to_owned()).collect();
        let earlier: BTreeSet<String> = self.state.load(Slot::FILE_NAMES).unwrap_or_default();
        self.state.save(Slot::FILE_NAMES, &(&earlier | &names));
        for file in files.iter() {
            portwarden_atomic::replace(&self.dir, file.name, 0o644, |writer| {
                if file.is_text {
                    self.variables.expand(file.content(), writer)
                } else {
                    io::copy(&mut file.content(), writer).map(drop)
                }
            })?;
        }
        for name in earlier.difference(&names) {
            match fs::remove_file(self.dir.join(name)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        self.state.save(Slot::FILE_NAMES, &names);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    #[test]
    fn text_is_expanded_and_only_removed_keys_are_removed() {
        let root = tempfile::tempdir().unwrap();
        let state = StateDir::open(&root.path().join("state")).unwrap();
        let variables = Variables::new([("LISTENER_A_PORT".to_owned(), "80".to_owned())]);
        let output = Output::open(&root.path().join("out"), &[], variables, &state).unwrap();
        let write = |entries: &[(&str, &[u8])]| {
            let config: Config = entries.iter().copied().collect();
            output.write(&Files::of(config.into()).unwrap()).unwrap();
        };
        let read = |name| fs::read(output.dir.join(name)).ok();
        fs::write(output.dir.join("foreign"), "kept").unwrap();

        write(&[
            ("latin1", b"caf\xe9 $(LISTENER_A_PORT)\r\n"),
            ("binary", b"$(LISTENER_A_PORT)\0"),
        ]);
        assert_eq!(read("latin1").unwrap(), b"caf\xe9 80\r\n");
        assert_eq!(read("binary").unwrap(), b"$(LISTENER_A_PORT)\0");

        write(&[("latin1", b"")]);
        assert_eq!((read("latin1"), read("binary")), (Some(Vec::new()), None));
        assert_eq!(read("foreign").unwrap(), b"kept");
    }
}
