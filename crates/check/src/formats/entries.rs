//! The settings that were found in a config file.

use std::ops::Range;

use portwarden_model::Protocol;

use crate::text::range_in;

/// How many settings of one file are read.
pub(super) const MOST_ENTRIES: usize = 2_000;

#[derive(Debug, Default)]
pub(crate) struct ConfigEntry {
    pub key: String,
    /// Where the value stands in the file.
    pub value: Range<usize>,
    /// The value, where the syntax leaves it out.
    pub implied: Option<&'static str>,
    /// Tells the mapping or section apart from others in the file.
    pub block: usize,
    pub protocol: Option<Protocol>,
    pub single_family: bool,
    /// The key is the file's name.
    pub is_whole_file: bool,
}

pub(super) struct Entries<'a> {
    pub text: &'a str,
    pub found: Vec<ConfigEntry>,
}

impl Entries<'_> {
    pub fn add(
        &mut self,
        key: String,
        value: Range<usize>,
        block: usize,
    ) -> Option<&mut ConfigEntry> {
        if self.found.len() == MOST_ENTRIES || value.len() > 256 {
            return None;
        }
        self.found.push(ConfigEntry { key, value, block, ..ConfigEntry::default() });
        self.found.last_mut()
    }

    /// `value` is a slice of the file.
    pub fn add_slice(
        &mut self,
        key: String,
        value: &str,
        block: usize,
    ) -> Option<&mut ConfigEntry> {
        self.add(key, range_in(self.text, value), block)
    }
}

pub(super) fn join(path: &str, key: &str) -> String {
    if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") }
}
