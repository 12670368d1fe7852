//! One YAML document, from the parser's events.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use granit_parser::{ErrorKind, Event, Parser, ScanError, StructureStyle, Tag};
use portwarden_model::base64;

use crate::builder::Builder;
use crate::document::Document;
use crate::error::{Failure, Problem};
use crate::limits::{MAX_ALIAS_BYTES, MAX_DEPTH};
use crate::tree::{Place, Slot, Value};
use crate::{leniency, scalar};

const BYTES_PER_VALUE: usize = 16;

/// Each repair costs another pass over the document.
const MAX_REPAIRS: usize = 32;

enum Stop {
    Syntax(ScanError),
    Meaning(Failure),
}

/// Reads the first document of `text`, which begins at byte `base` of its source.
pub(crate) fn read(
    builder: impl Fn() -> Builder,
    text: &str,
    base: usize,
) -> Result<Option<Document>, Failure> {
    let mut text = Cow::Borrowed(text);
    let mut repairs = 0..MAX_REPAIRS;
    loop {
        match read_strictly(builder(), &text, base) {
            Ok(document) => return Ok(document),
            Err(Stop::Meaning(failure)) => return Err(failure),
            Err(Stop::Syntax(error)) => {
                let repaired = repairs.next().and_then(|_| leniency::repair(&text, &error));
                text = repaired.ok_or_else(|| failure(&error, base))?.into();
            }
        }
    }
}

fn read_strictly(builder: Builder, text: &str, base: usize) -> Result<Option<Document>, Stop> {
    let mut reader = Reader {
        builder,
        anchors: HashMap::new(),
        open: Vec::with_capacity(16),
        size: 0,
        repeated: 0,
        end: base,
    };
    for event in
        Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false })
    {
        let (event, span) = event.map_err(Stop::Syntax)?;
        if matches!(event, Event::DocumentEnd { .. }) {
            break;
        }
        let written = span.byte_range().unwrap_or_default();
        let at = base + written.start;
        reader
            .take(event, at..at + written.len())
            .map_err(|problem| Stop::Meaning((problem, at)))?;
    }
    Ok(reader.builder.finish())
}

fn failure(error: &ScanError, base: usize) -> Failure {
    let problem = match error.kind() {
        ErrorKind::RecursionLimitExceeded => Problem::TooDeep,
        ErrorKind::UnexpectedCharacter { .. } => Problem::Yaml("unexpected character".to_owned()),
        _ => Problem::Yaml(error.info()),
    };
    (problem, base + error.marker().byte_offset().unwrap_or_default())
}

/// A finished value, and what it would take to write it out.
#[derive(Clone, Copy)]
struct Measured {
    slot: Slot,
    size: usize,
    height: usize,
}

struct Collection {
    anchor: usize,
    is_flow: bool,
    size_before: usize,
    height: usize,
}

struct Reader {
    builder: Builder,
    anchors: HashMap<usize, Measured>,
    open: Vec<Collection>,
    /// Of everything so far, with aliases expanded.
    size: usize,
    /// The part of `size` that aliases make up.
    repeated: usize,
    /// Where the last value ended. A block collection's own end lies past any trailing comments.
    end: usize,
}

impl Reader {
    fn take(&mut self, event: Event<'_>, written: Range<usize>) -> Result<(), Problem> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                if value == "<<" && style.is_plain() && self.builder.expects_key() {
                    self.builder.merge_next();
                    return Ok(());
                }
                let size = BYTES_PER_VALUE + value.len();
                self.size += size;
                self.end = self.end.max(written.end);
                let value = self.scalar(&value, style.is_plain(), tag.as_deref(), &written)?;
                self.add(
                    Measured {
                        slot: Slot { value, place: Place::Here(written.into()) },
                        size,
                        height: 0,
                    },
                    anchor_id,
                )
            }
            Event::Alias { anchor_id, .. } => {
                self.end = written.end;
                self.alias(anchor_id)
            }
            Event::MappingStart { style, anchor_id, .. } => {
                self.open(true, style, anchor_id, written.start)
            }
            Event::SequenceStart { style, anchor_id, .. } => {
                self.open(false, style, anchor_id, written.start)
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => self.close(written.end),
            _ => Ok(()),
        }
    }

    fn scalar(
        &mut self,
        text: &str,
        is_plain: bool,
        tag: Option<&Tag>,
        written: &Range<usize>,
    ) -> Result<Value, Problem> {
        let Some(tag) = tag else {
            let resolved = if is_plain { scalar::resolve(text)? } else { None };
            return Ok(resolved.unwrap_or_else(|| self.builder.string(text, written)));
        };
        match tag.suffix_in_namespace("tag:yaml.org,2002:").as_deref() {
            Some("binary") => {
                let bytes = base64::decode(text).ok_or(Problem::Tag)?;
                Ok(self.builder.string(&String::from_utf8_lossy(&bytes), written))
            }
            Some(name @ ("null" | "bool" | "int" | "float")) => {
                match (name, scalar::resolve(text)?) {
                    ("null", Some(value @ Value::Null))
                    | ("bool", Some(value @ Value::Bool(_)))
                    | ("int" | "float", Some(value @ Value::Int(_)))
                    | ("float", Some(value @ Value::Float(_))) => Ok(value),
                    _ => Err(Problem::Tag),
                }
            }
            _ => Ok(self.builder.string(text, written)),
        }
    }

    fn alias(&mut self, anchor: usize) -> Result<(), Problem> {
        let target = *self.anchors.get(&anchor).ok_or(Problem::Cycle)?;
        self.size += target.size;
        self.repeated += target.size;
        if self.repeated > MAX_ALIAS_BYTES {
            return Err(Problem::TooManyAliases);
        }
        if self.builder.depth() + target.height > MAX_DEPTH {
            return Err(Problem::TooDeep);
        }
        self.add(target, 0)
    }

    fn open(
        &mut self,
        is_mapping: bool,
        style: StructureStyle,
        anchor: usize,
        offset: usize,
    ) -> Result<(), Problem> {
        if self.builder.expects_key() {
            return Err(Problem::Key);
        }
        self.open.push(Collection {
            anchor,
            is_flow: style == StructureStyle::Flow,
            size_before: self.size,
            height: 1,
        });
        self.size += BYTES_PER_VALUE;
        self.builder.open(is_mapping, offset)
    }

    fn close(&mut self, end: usize) -> Result<(), Problem> {
        let Some(open) = self.open.pop() else { return Ok(()) };
        if open.is_flow {
            self.end = self.end.max(end);
        }
        let Some(slot) = self.builder.close(self.end) else { return Ok(()) };
        self.add(
            Measured { slot, size: self.size - open.size_before, height: open.height },
            open.anchor,
        )
    }

    fn add(&mut self, value: Measured, anchor: usize) -> Result<(), Problem> {
        if anchor != 0 {
            self.anchors.insert(anchor, value);
        }
        if let Some(parent) = self.open.last_mut() {
            parent.height = parent.height.max(value.height + 1);
        }
        self.builder.push(value.slot)
    }
}
