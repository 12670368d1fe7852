//! Bytes to text, and back to the same bytes.

use std::char::REPLACEMENT_CHARACTER;
use std::sync::Arc;

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

use crate::MAX_SOURCE_BYTES;

/// Why bytes cannot be read as text.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// Past [`MAX_SOURCE_BYTES`].
    #[error("larger than the limit of {} MiB", MAX_SOURCE_BYTES >> 20)]
    TooLarge,
    /// NUL characters, which no YAML or JSON holds.
    #[error("not text, or in an encoding that kubectl does not read; save it as UTF-8")]
    NotText,
}

/// How a text was saved.
#[derive(Clone)]
pub(crate) struct Encoding {
    /// What the byte order mark names, if there is one.
    marked: Option<&'static encoding_rs::Encoding>,
    /// The bytes, kept only if some were malformed, such as Latin-1 in a comment.
    malformed: Option<Arc<[u8]>>,
}

impl Encoding {
    /// Like kubectl: UTF-8 unless a byte order mark says otherwise, with U+FFFD for malformed bytes.
    pub(crate) fn decode(bytes: &[u8]) -> Result<(Self, Arc<str>), DecodeError> {
        if bytes.len() > MAX_SOURCE_BYTES {
            return Err(DecodeError::TooLarge);
        }
        let (text, _, is_malformed) = UTF_8.decode(bytes);
        if text.contains('\0') {
            return Err(DecodeError::NotText);
        }
        let marked = encoding_rs::Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
        Ok((Self { marked, malformed: is_malformed.then(|| bytes.into()) }, text.into()))
    }

    /// `None` if bytes would be lost. `encoding_rs` has no encoder for UTF-16.
    pub(crate) fn encode(&self, text: &str) -> Option<Vec<u8>> {
        let text = [self.marked.map_or("", |_| "\u{FEFF}"), text].concat();
        let utf16 = |unit: fn(u16) -> [u8; 2]| {
            self.malformed.is_none().then(|| text.encode_utf16().flat_map(unit).collect())
        };
        match (self.marked, &self.malformed) {
            (Some(encoding), _) if encoding == UTF_16LE => utf16(u16::to_le_bytes),
            (Some(encoding), _) if encoding == UTF_16BE => utf16(u16::to_be_bytes),
            (_, Some(original)) => restore_malformed(&text, original),
            (_, None) => Some(text.into()),
        }
    }
}

/// Replaces each U+FFFD of `text` with the bytes of `original` that it stands for.
fn restore_malformed(text: &str, original: &[u8]) -> Option<Vec<u8>> {
    let replaced = original.utf8_chunks().flat_map(|chunk| {
        chunk.valid().matches(REPLACEMENT_CHARACTER).map(str::as_bytes).chain([chunk.invalid()])
    });
    let mut pieces = text.split(REPLACEMENT_CHARACTER).map(str::as_bytes);
    let mut restored = pieces.next()?.to_vec();
    for bytes in replaced.filter(|bytes| !bytes.is_empty()) {
        restored.extend([bytes, pieces.next()?].concat());
    }
    pieces.next().is_none().then_some(restored)
}
