//! Findings as a compiler shows them.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};
use portwarden_model::{Finding, Location, Severity, Span};

use super::inert;
use crate::input::{self, File, Input};

/// A longer line, such as minified JSON, is not quoted.
const LONGEST_QUOTED_LINE: usize = 2000;

/// Every finding, each followed by an empty line.
pub fn findings<'a>(findings: impl IntoIterator<Item = &'a Finding>, input: &Input) -> String {
    findings.into_iter().map(|each| finding(each, input)).collect()
}

/// Why a command could not run.
pub fn error(error: &anyhow::Error) -> String {
    remark(Level::ERROR, &format!("{error:#}"))
}

/// One line such as `note: ...`.
pub fn remark(level: Level<'_>, message: &str) -> String {
    Renderer::styled().render(&[Group::with_title(level.secondary_title(inert::line(message)))])
        + "\n"
}

fn finding(finding: &Finding, input: &Input) -> String {
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
    };
    let mut quotes: Vec<Quote<'_>> = Vec::new();
    let mut unquoted = Vec::new();
    for (index, location) in finding.locations.iter().enumerate() {
        match Quote::new(location, index == 0, input) {
            Some(quote) => quote.add_to(&mut quotes),
            None => unquoted.push(location),
        }
    }
    let remarks = finding.notes.iter().map(|note| Level::NOTE.message(inert::line(note)));
    let help = (!finding.help.is_empty()).then(|| Level::HELP.message(inert::line(&finding.help)));
    let group =
        Group::with_title(level.primary_title(inert::line(&finding.message)).id(finding.rule))
            .elements(quotes.iter().map(Quote::snippet))
            .elements(unquoted.into_iter().flat_map(|location| mention(location, input)))
            .elements(remarks.chain(help));
    Renderer::styled().render(&[group]) + "\n\n"
}

fn title(file: &File) -> String {
    let suffix = if matches!(file.origin, input::Origin::Rendered(_)) { " (rendered)" } else { "" };
    format!("{}{suffix}", inert::line(file.source.name()))
}

/// A location whose text cannot be shown.
fn mention<'a>(location: &Location, input: &Input) -> impl Iterator<Item = Element<'a>> {
    let origin = location.span.and_then(|span| {
        let file = input.file(span.source)?;
        let position = file.source.position(span.start);
        Some(Origin::path(title(file)).line(position.line).char_column(position.column).into())
    });
    let label = inert::line(&format!("{}: {}", location.object, location.label)).into_owned();
    origin
        .into_iter()
        .chain((!location.label.is_empty()).then(|| Level::NOTE.message(label).into()))
}

/// Adjoining lines, each of which has a mark. No other line is shown, as it might be a Secret's.
struct Quote<'a> {
    file: &'a File,
    lines: Range<usize>,
    bytes: Range<usize>,
    marks: Vec<(AnnotationKind, Range<usize>, &'a str)>,
}

impl<'a> Quote<'a> {
    fn new(location: &'a Location, is_primary: bool, input: &'a Input) -> Option<Self> {
        let span: Span = location.span?;
        let file = input.file(span.source)?;
        let line = file.source.position(span.start).line;
        let bytes = file.source.line(line)?;
        let text = file
            .source
            .text()
            .get(bytes.clone())
            .filter(|text| text.len() <= LONGEST_QUOTED_LINE)?;
        if location.object.kind == "Secret"
            || file.is_confidential(&bytes)
            || text.contains(|c| c != '\t' && inert::is_active(c))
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

    fn add_to(self, quotes: &mut Vec<Self>) {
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

    fn snippet(&self) -> Element<'a> {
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
