//! The files in a program's config directory, and the Secrets that carry them there.

use std::{collections::BTreeMap, io::Read};

use flate2::{Compression, bufread::GzEncoder};

/// A Secret holds 1 MiB, keys included.
const SECRET_BUDGET: usize = 900 * 1024;

type Data = BTreeMap<String, Vec<u8>>;

/// It has no `Debug`, as it holds credentials.
pub struct Files {
    pub secret: String,
    pub directory: &'static str,
    /// Whether the program's reload metric speaks of these files.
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
        let (content, mut packed) = (content.as_ref(), Vec::new());
        let wants_packing = name.strip_suffix(".yaml").is_some() || content.len() > SECRET_BUDGET;
        let entry = if wants_packing
            && GzEncoder::new(content, Compression::default()).read_to_end(&mut packed).is_ok()
        {
            (format!("{name}.gz"), packed)
        } else {
            (name.to_owned(), content.to_vec())
        };
        self.data.extend([entry]);
        format!("{}/{name}", self.directory)
    }

    pub fn is_empty(&self) -> bool {
        self.data.is_empty()
    }

    /// The data of each Secret to write.
    pub(super) fn secrets(&self) -> Vec<Data> {
        split(&self.data)
    }
}

/// The name of a config's Secret number `index`, where `first` is that of number 0.
pub fn config_secret_name(first: &str, index: usize) -> String {
    if index == 0 { first.to_owned() } else { format!("{first}-part-{index}") }
}

/// The data of as many Secrets as `data` needs. A large archive is cut into parts, which the reloader joins.
fn split(data: &Data) -> Vec<Data> {
    let pieces = data.iter().flat_map(|(key, value)| -> Vec<(String, &[u8])> {
        if value.len() <= SECRET_BUDGET {
            return vec![(key.clone(), value)];
        }
        let parts = value.chunks(SECRET_BUDGET).enumerate();
        parts.map(|(number, part)| (format!("{key}.part-{number:03}"), part)).collect()
    });
    let (mut full, mut current, mut size) = (Vec::new(), Data::new(), 0);
    for (key, value) in pieces {
        if size + value.len() > SECRET_BUDGET {
            full.push(std::mem::take(&mut current));
            size = 0;
        }
        size += key.len() + value.len();
        current.insert(key, value.to_vec());
    }
    full.push(current);
    full
}
