//! A stream of documents. Like kubectl, it is cut at `---` lines before anything is parsed.

use std::ops::Range;
use std::sync::Arc;

use portwarden_model::SourceId;

use crate::builder::Builder;
use crate::error::{Failure, ParseError, Problem};
use crate::tree::narrow;
use crate::{Contents, Document, json, yaml};

/// The text between two `---` lines: one YAML document, or any number of JSON values.
#[derive(Clone)]
pub struct Section<'a> {
    source: Option<SourceId>,
    whole: &'a Arc<str>,
    range: Range<usize>,
    /// Text follows the `---` that opens it.
    bad_separator: bool,
}

pub(crate) fn sections(
    source: Option<SourceId>,
    whole: &Arc<str>,
) -> impl Iterator<Item = Section<'_>> {
    let bytes = whole.as_bytes();
    let starts_line = |&at: &usize| matches!(bytes.get(..at), Some([] | [.., b'\n' | b'\r']));
    let mut start = 0;
    let mut bad_separator = false;
    memchr::memmem::find_iter(bytes, "---").filter(starts_line).chain([bytes.len()]).map(
        move |end| {
            let section = Section { source, whole, range: start..end, bad_separator };
            let rest = whole
                .get(end + 3..)
                .and_then(|rest| rest.split(['\n', '\r']).next())
                .unwrap_or_default();
            bad_separator = !rest.trim_start().is_empty() && !rest.trim_start().starts_with('#');
            start = if bad_separator { end } else { end + 3 + rest.len() };
            section
        },
    )
}

impl Document {
    /// Reads the first document of a config file that is embedded in a manifest, such as a ConfigMap's value.
    ///
    /// Its nodes have no [`span`](crate::Node::span). Their ranges are offsets into `text`,
    /// which the outer node's [`span_of`](crate::Node::span_of) turns into a span.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        let text = Arc::from(text);
        let first = sections(None, &text).find_map(|section| section.documents().next());
        first.unwrap_or_else(|| Ok(Self::empty()))
    }
}

impl Section<'_> {
    /// Its bytes in the source.
    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    /// Parses it.
    pub fn read(&self) -> Contents {
        let mut contents = Contents::default();
        let template = self.helm_source();
        for document in self.documents() {
            match document {
                Ok(document) => contents.add(&document, template),
                Err(error) => contents.errors.push(error),
            }
        }
        contents
    }

    pub(crate) fn documents(&self) -> impl Iterator<Item = Result<Document, ParseError>> {
        let describe = |(problem, offset): Failure| ParseError {
            problem,
            offset: narrow(offset),
            document: self.range(),
        };
        self.parse().into_iter().filter_map(move |result| result.map_err(describe).transpose())
    }

    fn parse(&self) -> Vec<Result<Option<Document>, Failure>> {
        let (text, base) = (self.text(&self.range), self.range.start);
        let as_yaml = || {
            // Concatenated files leave a byte order mark after `---`.
            let body =
                text.trim_start_matches(['\r', '\n']).strip_prefix('\u{FEFF}').unwrap_or(text);
            yaml::read(|| self.builder(text.len()), body, base + text.len() - body.len())
        };
        if self.bad_separator {
            return vec![Err((Problem::Separator, base))];
        }
        let Some(inside) = text.trim_start().strip_prefix('{') else { return vec![as_yaml()] };
        let (values, mut failure) = json::split(text, base);
        if failure.is_some() && values.len() < 2 {
            let continues = values.first().is_some_and(|first| {
                self.text(&(first.end..self.range.end)).trim_start().starts_with('{')
            });
            match as_yaml() {
                Ok(document) if !continues => return vec![Ok(document)],
                Err(error) if !inside.trim_start().starts_with('"') => failure = Some(error),
                _ => {}
            }
        }
        let read = |value: Range<usize>| {
            json::read(self.builder(value.len()), self.text(&value), value.start)
        };
        values.into_iter().map(read).chain(failure.map(Err)).collect()
    }

    fn text(&self, range: &Range<usize>) -> &str {
        self.whole.get(range.clone()).unwrap_or_default()
    }

    fn builder(&self, bytes: usize) -> Builder {
        Builder::new(self.source, self.whole, bytes)
    }

    fn helm_source(&self) -> Option<&str> {
        let lines = self.text(&self.range).lines();
        let mut comments = lines.take_while(|line| line.is_empty() || line.starts_with('#'));
        comments.find_map(|line| line.strip_prefix("# Source: ")).map(str::trim)
    }
}
