//! From keys to files. Everything is checked before the first write, and nothing unpacked is held in memory.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Read, Write},
    sync::Arc,
};

use flate2::bufread::MultiGzDecoder;

use crate::config::Config;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const MAX_UNPACKED_MIB: u64 = 128;

/// Why a config cannot become files. It names keys and never quotes values.
#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error("key {0} is not valid gzip: {1}")]
    Archive(String, io::Error),
    #[error("with key {0}, the config unpacks to more than {MAX_UNPACKED_MIB} MiB")]
    TooLarge(String),
    #[error("keys {0} and {0}.gz would both be written to {0}")]
    SameName(String),
    #[error("key {0} gives no valid file name")]
    BadName(String),
}

/// A config that is known to unpack.
pub struct Files {
    config: Arc<Config>,
    /// For each of its entries.
    is_text: Vec<bool>,
}

pub struct File<'a> {
    pub name: &'a str,
    raw: &'a [u8],
    pub is_text: bool,
}

impl Files {
    pub fn of(config: Arc<Config>) -> Result<Self, Unusable> {
        Self::within(config, MAX_UNPACKED_MIB << 20)
    }

    fn within(config: Arc<Config>, mut bytes_left: u64) -> Result<Self, Unusable> {
        let config = join_parts(config);
        let (mut names, mut is_text) = (BTreeSet::new(), Vec::new());
        for (key, raw) in config.entries() {
            let name = file_name(key, raw);
            if matches!(name, "" | ".") || name.starts_with("..") || name.contains('/') {
                return Err(Unusable::BadName(key.to_owned()));
            }
            let mut sniffer = Sniffer { is_text: true };
            let size = io::copy(&mut unpacked(raw).take(bytes_left + 1), &mut sniffer)
                .map_err(|error| Unusable::Archive(key.to_owned(), error))?;
            bytes_left =
                bytes_left.checked_sub(size).ok_or_else(|| Unusable::TooLarge(key.to_owned()))?;
            is_text.push(sniffer.is_text);
            if !names.insert(name) {
                return Err(Unusable::SameName(name.to_owned()));
            }
        }
        Ok(Self { config, is_text })
    }

    pub fn iter(&self) -> impl Iterator<Item = File<'_>> {
        let entries = self.config.entries().zip(&self.is_text);
        entries.map(|((key, raw), &is_text)| File { name: file_name(key, raw), raw, is_text })
    }
}

impl File<'_> {
    pub fn content(&self) -> impl Read {
        unpacked(self.raw)
    }
}

/// Joins `NAME.gz.part-000`, `NAME.gz.part-001` and so on. The archive's checksum shows parts that do not belong together.
fn join_parts(config: Arc<Config>) -> Arc<Config> {
    fn whole(key: &str) -> Option<&str> {
        let (whole, number) = key.rsplit_once(".part-")?;
        let is_number = number.len() == 3 && number.bytes().all(|byte| byte.is_ascii_digit());
        (is_number && whole.strip_suffix(".gz").is_some()).then_some(whole)
    }
    if config.entries().all(|(key, _)| whole(key).is_none()) {
        return config;
    }
    let mut joined = BTreeMap::<_, Vec<u8>>::new();
    for (key, raw) in config.entries() {
        joined.entry(whole(key).unwrap_or(key)).or_default().extend(raw);
    }
    Arc::new(joined.into_iter().collect())
}

fn file_name<'a>(key: &'a str, raw: &[u8]) -> &'a str {
    key.strip_suffix(".gz").filter(|_| raw.starts_with(&GZIP_MAGIC)).unwrap_or(key)
}

fn unpacked(raw: &[u8]) -> Box<dyn Read + '_> {
    if raw.starts_with(&GZIP_MAGIC) { Box::new(MultiGzDecoder::new(raw)) } else { Box::new(raw) }
}

/// Tells text from binary by control characters, so that text need not be UTF-8.
struct Sniffer {
    is_text: bool,
}

impl Write for Sniffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const ESCAPE: u8 = 0x1b;
        self.is_text = self.is_text
            && bytes.iter().all(|&byte| matches!(byte, b'\t'..=b'\r' | ESCAPE | b' '..));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use flate2::{Compression, write::GzEncoder};

    use super::*;

    fn gzip(content: &str) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(content.as_bytes()).unwrap();
        encoder.finish().unwrap()
    }

    /// The files as `name=content`, under a limit of ten bytes.
    fn unpack<const N: usize>(entries: [(&str, Vec<u8>); N]) -> Result<Vec<String>, String> {
        let config = Config::from_iter(entries);
        let files = Files::within(Arc::new(config), 10).map_err(|error| error.to_string())?;
        Ok(files
            .iter()
            .map(|file| format!("{}={}", file.name, io::read_to_string(file.content()).unwrap()))
            .collect())
    }

    #[test]
    fn gzip_is_known_by_its_content() {
        let files = unpack([
            ("a.gz", gzip("1")),
            ("b", [gzip("2"), gzip("3")].concat()),
            ("c.gz", "4".into()),
        ]);
        assert_eq!(files.unwrap(), ["a=1", "b=23", "c.gz=4"]);
    }

    #[test]
    fn parts_of_one_archive_are_joined_and_those_of_two_are_refused() {
        let (one, other) = (gzip("content"), gzip("another"));
        let parts = |first: &[u8], second: &[u8]| {
            unpack([("a.gz.part-000", first[..12].into()), ("a.gz.part-001", second[12..].into())])
        };
        assert_eq!(parts(&one, &one).unwrap(), ["a=content"]);
        assert!(parts(&one, &other).unwrap_err().starts_with("key a.gz is not valid gzip"));
    }

    #[test]
    fn the_limit_is_for_all_files_together() {
        assert!(unpack([("a", gzip("12345")), ("b", gzip("67890"))]).is_ok());
        let error = unpack([("a", gzip("12345")), ("b", gzip("678901"))]).unwrap_err();
        assert!(error.starts_with("with key b, the config unpacks to more than"), "{error}");
    }

    #[test]
    fn an_archive_cut_anywhere_is_refused() {
        let whole = gzip("content");
        for length in GZIP_MAGIC.len()..whole.len() {
            let error = unpack([("a.gz", whole[..length].to_vec())]).unwrap_err();
            assert!(error.starts_with("key a.gz is not valid gzip"), "{error}");
        }
    }

    #[test]
    fn names_are_checked_after_the_suffix_is_dropped() {
        let error = unpack([("a", "1".into()), ("a.gz", gzip("2"))]).unwrap_err();
        assert_eq!(error, "keys a and a.gz would both be written to a");
        assert_eq!(unpack([(".gz", gzip("1"))]).unwrap_err(), "key .gz gives no valid file name");
    }

    portwarden_fuzz::targets!(packed_keys);

    fn packed_keys() -> portwarden_fuzz::Target {
        let seeds = ["a.gz\n", "b.gz.part-000\n"].map(|key| [key.into(), gzip("content")].concat());
        portwarden_fuzz::Target::bytes(seeds, |bytes| {
            let mut parts = bytes.splitn(2, |byte| *byte == b'\n');
            let (key, raw) = (String::from_utf8_lossy(parts.next()?), parts.next()?);
            let files = Files::of(Arc::new(Config::from_iter([(&*key, raw)])));
            for file in files.iter().flat_map(Files::iter) {
                assert_eq!(std::path::Path::new(file.name).file_name(), Some(file.name.as_ref()));
                io::copy(&mut file.content(), &mut io::sink()).unwrap();
            }
            files.err()
        })
    }
}
