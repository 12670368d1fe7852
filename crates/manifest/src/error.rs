//! Why a document cannot be read. No message quotes the input, which may be a Secret.

use std::ops::Range;

use crate::{MAX_ALIAS_BYTES, MAX_DEPTH};

/// A document that cannot be read.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("{problem}")]
#[non_exhaustive]
pub struct ParseError {
    /// What is wrong.
    pub problem: Problem,
    /// Where, in bytes; [`Source::position`](crate::Source::position) gives the line.
    pub offset: u32,
    /// The bytes of the whole document.
    pub document: Range<usize>,
}

/// What is wrong with a document.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// Not YAML.
    #[error("invalid YAML: {0}")]
    Yaml(String),
    /// Not JSON.
    #[error("invalid JSON: {0}")]
    Json(String),
    /// kubectl splits a stream at `---` before it parses.
    #[error("only a comment may follow `---` on its line")]
    Separator,
    /// Kubernetes objects are JSON, whose keys are text.
    #[error("a key must be a string, a number or a boolean")]
    Key,
    /// `<<` with something that cannot be merged.
    #[error("`<<` needs a mapping or a sequence of mappings")]
    Merge,
    /// Such as `!!int abc`.
    #[error("the value is not of the type that its tag names")]
    Tag,
    /// `.inf` or `.nan`.
    #[error("Kubernetes has no infinity or NaN; quote the value")]
    NotFinite,
    /// An alias inside its own anchor.
    #[error("an anchor contains itself")]
    Cycle,
    /// Past [`MAX_DEPTH`].
    #[error("nested deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
    /// Past [`MAX_ALIAS_BYTES`].
    #[error("aliases expand past the limit of {} MiB", MAX_ALIAS_BYTES >> 20)]
    TooManyAliases,
}

/// A problem and its byte offset.
pub(crate) type Failure = (Problem, usize);
