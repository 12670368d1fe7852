//! The files in a program's config directory, and the Secrets that carry them there.

use std::collections::BTreeMap;

use flate2::Compression;

use crate::gzip::{self, CHUNK_BYTES};

type Data = BTreeMap<String, Vec<u8>>;

/// It has no `Debug`, as it holds credentials.
pub struct Files {
    pub secret: String,
    pub directory: &'static str,
    /// Whether the program's reload metric covers these files.
    pub is_confirmed: bool,
    pub holds_credentials: bool,
    data: Data,
}

impl Files {
    /// Files that we generate, in a Secret of this name.
    pub fn new(secret: String, directory: &'static str) -> Self {
        Self { secret, directory, is_confirmed: true, holds_credentials: false, data: Data::new() }
    }

    /// Adds a file, and returns its path. YAML travels compressed, under the key that upstream gives it.
    pub fn add(&mut self, name: &str, content: impl AsRef<[u8]>) -> String {
        let content = content.as_ref();
        if name.strip_suffix(".yaml").is_some() || content.len() > CHUNK_BYTES {
            self.data.insert(format!("{name}.gz"), gzip::pack(content, Compression::default()));
        } else {
            self.data.insert(name.to_owned(), content.to_vec());
        }
        format!("{}/{name}", self.directory)
    }

    pub fn is_empty(&self) -> bool {
        self.data.is_empty()
    }

    /// The data of as many Secrets as the files need. A large archive is cut into parts, which the reloader joins.
    pub(super) fn secrets(&self) -> Vec<Data> {
        let pieces = self.data.iter().flat_map(|(key, value)| -> Vec<(String, &[u8])> {
            if value.len() <= CHUNK_BYTES {
                return vec![(key.clone(), value)];
            }
            let parts = value.chunks(CHUNK_BYTES).enumerate();
            parts.map(|(number, part)| (format!("{key}.part-{number:03}"), part)).collect()
        });
        let (mut full, mut current, mut size) = (Vec::new(), Data::new(), 0);
        for (key, value) in pieces {
            if size + value.len() > CHUNK_BYTES {
                full.push(std::mem::take(&mut current));
                size = 0;
            }
            size += key.len() + value.len();
            current.insert(key, value.to_vec());
        }
        full.push(current);
        full
    }
}

/// The name of a config's Secret number `index`, where `first` is that of number 0.
pub fn config_secret_name(first: &str, index: usize) -> String {
    if index == 0 { first.to_owned() } else { format!("{first}-part-{index}") }
}
