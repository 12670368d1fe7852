//! The lines of the input that a finding may quote.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Element, Snippet};
use portwarden_model::{Location, Span};

use super::inert;
use crate::input::{File, Input};

/// A longer line, such as minified JSON, is not quoted.
const MAX_QUOTED_LINE: usize = 2000;

pub fn title(file: &File) -> String {
    let suffix = if file.origin.is_rendered() { " (rendered)" } else { "" };
    format!("{}{suffix}", inert::line(file.source.name()))
}

/// Adjoining lines, each of which has a mark. No other line is shown, as it might be a Secret's.
pub struct Quote<'a> {
    file: &'a File,
    lines: Range<usize>,
    bytes: Range<usize>,
    marks: Vec<(AnnotationKind, Range<usize>, &'a str)>,
}

impl<'a> Quote<'a> {
    pub fn new(location: &'a Location, is_primary: bool, input: &'a Input) -> Option<Self> {
        let span: Span = location.span?;
        let file = input.file(span.source)?;
        let line = file.source.position(span.start).line;
        let bytes = file.source.line(line)?;
        let text =
            file.source.text().get(bytes.clone()).filter(|text| text.len() <= MAX_QUOTED_LINE)?;
        if location.object.kind == "Secret"
            || file.is_confidential(&bytes)
            || !inert::is_quotable(text)
        {
            return None;
        }
        let kind = if is_primary { AnnotationKind::Primary } else { AnnotationKind::Context };
        let marked = span.range().start.min(bytes.end)..span.range().end.min(bytes.end);
        file.source.text().get(marked.clone())?;
        Some(Self {
            file,
            lines: line..line + 1,
            bytes,
            marks: vec![(kind, marked, &location.label)],
        })
    }

    pub fn add_to(self, quotes: &mut Vec<Self>) {
        let adjoins = |other: &&mut Self| {
            other.file.source.id() == self.file.source.id()
                && other.lines.start <= self.lines.end
                && self.lines.start <= other.lines.end
        };
        let Some(other) = quotes.iter_mut().find(adjoins) else { return quotes.push(self) };
        let union = |a: &Range<usize>, b: &Range<usize>| a.start.min(b.start)..a.end.max(b.end);
        other.lines = union(&other.lines, &self.lines);
        other.bytes = union(&other.bytes, &self.bytes);
        other.marks.extend(self.marks);
    }

    pub fn snippet(&self) -> Element<'a> {
        let base = self.bytes.start;
        let annotations = self.marks.iter().map(|(kind, bytes, label)| {
            kind.span(bytes.start - base..bytes.end - base)
                .label((!label.is_empty()).then(|| inert::line(label)))
        });
        let text = self.file.source.text().get(self.bytes.clone()).unwrap_or_default();
        Snippet::source(text)
            .path(title(self.file))
            .line_start(self.lines.start)
            .annotations(annotations)
            .into()
    }
}
