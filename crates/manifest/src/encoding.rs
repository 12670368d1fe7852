//! Bytes to text, and back to the same bytes.

use std::char::REPLACEMENT_CHARACTER;
use std::sync::Arc;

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

#[derive(Clone, Copy, Debug, Default)]
enum Form {
    #[default]
    Utf8,
    Utf8WithBom,
    Utf16Le,
    Utf16Be,
}

impl Form {
    fn bom(self) -> &'static [u8] {
        match self {
            Self::Utf8 => b"",
            Self::Utf8WithBom => b"\xEF\xBB\xBF",
            Self::Utf16Le => b"\xFF\xFE",
            Self::Utf16Be => b"\xFE\xFF",
        }
    }

    fn write(self, text: &str, out: &mut Vec<u8>) {
        match self {
            Self::Utf8 | Self::Utf8WithBom => out.extend_from_slice(text.as_bytes()),
            Self::Utf16Le => out.extend(text.encode_utf16().flat_map(u16::to_le_bytes)),
            Self::Utf16Be => out.extend(text.encode_utf16().flat_map(u16::to_be_bytes)),
        }
    }
}

/// How a text was saved.
#[derive(Clone, Debug, Default)]
pub(crate) struct Encoding {
    form: Form,
    /// The bytes behind each U+FFFD of a UTF-8 text that is not valid, such as Latin-1 in a comment.
    replaced: Vec<([u8; 3], u8)>,
    /// Broken UTF-16, which cannot be written back.
    damaged: bool,
}

impl Encoding {
    /// Like kubectl, trusts only a byte order mark and replaces what is not valid.
    pub(crate) fn decode(bytes: &[u8]) -> Result<(Self, Arc<str>), DecodeError> {
        if bytes.len() > MAX_SOURCE_BYTES {
            return Err(DecodeError::TooLarge);
        }
        let (form, body) = [Form::Utf8WithBom, Form::Utf16Le, Form::Utf16Be]
            .into_iter()
            .find_map(|form| Some((form, bytes.strip_prefix(form.bom())?)))
            .unwrap_or((Form::Utf8, bytes));
        let mut encoding = Self { form, ..Self::default() };
        let text = match form {
            Form::Utf16Le => encoding.utf16(body, u16::from_le_bytes),
            Form::Utf16Be => encoding.utf16(body, u16::from_be_bytes),
            _ if memchr::memchr(0, body).is_some() => return Err(DecodeError::NotText),
            _ => return Ok(encoding.utf8(body)),
        };
        if text.contains('\0') { Err(DecodeError::NotText) } else { Ok((encoding, text)) }
    }

    fn utf8(mut self, body: &[u8]) -> (Self, Arc<str>) {
        if let Ok(text) = str::from_utf8(body) {
            return (self, text.into());
        }
        for chunk in body.utf8_chunks() {
            let genuine = chunk.valid().matches(REPLACEMENT_CHARACTER).map(str::as_bytes);
            for original in genuine.chain([chunk.invalid()]).filter(|bytes| !bytes.is_empty()) {
                self.replaced.push(match *original {
                    [a] => ([a, 0, 0], 1),
                    [a, b] => ([a, b, 0], 2),
                    [a, b, c, ..] => ([a, b, c], 3),
                    [] => continue,
                });
            }
        }
        (self, String::from_utf8_lossy(body).into())
    }

    fn utf16(&mut self, body: &[u8], unit: fn([u8; 2]) -> u16) -> Arc<str> {
        let (pairs, odd) = body.as_chunks();
        self.damaged = !odd.is_empty();
        let characters = char::decode_utf16(pairs.iter().copied().map(unit)).map(|decoded| {
            self.damaged |= decoded.is_err();
            decoded.unwrap_or(REPLACEMENT_CHARACTER)
        });
        characters.collect::<String>().into()
    }

    pub(crate) fn encode(&self, text: &str) -> Option<Vec<u8>> {
        let mut out = self.form.bom().to_vec();
        if self.replaced.is_empty() {
            self.form.write(text, &mut out);
            return (!self.damaged).then_some(out);
        }
        let mut pieces = text.split(REPLACEMENT_CHARACTER);
        self.form.write(pieces.next()?, &mut out);
        for (bytes, len) in &self.replaced {
            out.extend(bytes.iter().take(usize::from(*len)));
            self.form.write(pieces.next()?, &mut out);
        }
        pieces.next().is_none().then_some(out)
    }
}
