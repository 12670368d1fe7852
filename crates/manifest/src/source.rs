//! One input, as text.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use portwarden_model::{SourceId, Span};

use crate::Contents;
use crate::encoding::{DecodeError, Encoding};
use crate::stream::{self, Section};

const BLOCK: usize = 4096;

/// A file, standard input or a program's output, decoded. Every [`Span`] points into one.
#[derive(Clone)]
pub struct Source {
    id: SourceId,
    name: String,
    text: Arc<str>,
    encoding: Encoding,
    line_starts: OnceLock<Vec<usize>>,
    /// How many characters come before each [`BLOCK`], so that columns are cheap in minified JSON.
    block_starts: OnceLock<Vec<usize>>,
}

/// A place as an editor shows it.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Position {
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
}

impl Source {
    /// Decodes UTF-8, or UTF-16 with a byte order mark. Line endings stay as they are.
    pub fn decode(
        id: SourceId,
        name: impl Into<String>,
        bytes: &[u8],
    ) -> Result<Self, DecodeError> {
        let (encoding, text) = Encoding::decode(bytes)?;
        Ok(Self {
            id,
            name: name.into(),
            text,
            encoding,
            line_starts: OnceLock::new(),
            block_starts: OnceLock::new(),
        })
    }

    /// What spans call this source.
    pub fn id(&self) -> SourceId {
        self.id
    }

    /// What reports call this source.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The decoded text, without a byte order mark.
    pub fn text(&self) -> &Arc<str> {
        &self.text
    }

    /// Encodes an edited text the way that this source was saved; `None` if bytes would be lost.
    pub fn encode(&self, text: &str) -> Option<Vec<u8>> {
        self.encoding.encode(text)
    }

    /// Reads every document. A broken one does not hide the others.
    pub fn read(&self) -> Contents {
        self.sections().map(|section| section.read()).collect()
    }

    /// The sections between `---` lines, which can be read in parallel.
    pub fn sections(&self) -> impl Iterator<Item = Section<'_>> {
        stream::sections(Some(self.id), &self.text)
    }

    /// The text under a span of this source.
    pub fn slice(&self, span: Span) -> Option<&str> {
        self.text.get(span.range()).filter(|_| span.source == self.id)
    }

    /// The line and column of a byte offset.
    pub fn position(&self, offset: u32) -> Position {
        let offset = self.text.floor_char_boundary(offset as usize);
        let line = self.line_starts().partition_point(|&start| start <= offset);
        let start = self.line(line).map_or(offset, |range| range.start);
        let before = if offset - start <= BLOCK {
            self.characters(start..offset)
        } else {
            self.characters_before(offset) - self.characters_before(start)
        };
        Position { line, column: before + 1 }
    }

    /// How many characters begin in these bytes.
    fn characters(&self, bytes: Range<usize>) -> usize {
        let is_continuation = |byte: u8| byte & 0xC0 == 0x80;
        self.text
            .as_bytes()
            .get(bytes)
            .unwrap_or_default()
            .iter()
            .filter(|&&byte| !is_continuation(byte))
            .count()
    }

    fn characters_before(&self, offset: usize) -> usize {
        let starts = self.block_starts.get_or_init(|| {
            let mut total = 0;
            let whole_blocks = (0..self.text.len() / BLOCK).map(|block| {
                total += self.characters(block * BLOCK..(block + 1) * BLOCK);
                total
            });
            [0].into_iter().chain(whole_blocks).collect()
        });
        starts.get(offset / BLOCK).copied().unwrap_or_default()
            + self.characters(offset - offset % BLOCK..offset)
    }

    /// The bytes of a line (counted from 1), without its line break.
    pub fn line(&self, line: usize) -> Option<Range<usize>> {
        let start = *self.line_starts().get(line.checked_sub(1)?)?;
        let end = self.line_starts().get(line).copied().unwrap_or(self.text.len());
        Some(start..start + self.text.get(start..end)?.trim_end_matches(['\r', '\n']).len())
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let bytes = self.text.as_bytes();
            let breaks = memchr::memchr2_iter(b'\n', b'\r', bytes)
                .filter(|&at| bytes.get(at..at + 2) != Some(b"\r\n"));
            [0].into_iter().chain(breaks.map(|at| at + 1)).collect()
        })
    }
}

// Without the text, which may hold Secrets.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source")
            .field("id", &self.id)
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
