//! A span, as file, line and column.

use std::fmt;

use portwarden_model::Span;
use serde::Serialize;

use crate::input::Input;

#[derive(Serialize)]
pub struct Place<'a> {
    pub file: &'a str,
    pub line: usize,
    pub column: usize,
    pub end_line: usize,
    pub end_column: usize,
    /// The position is in the output of helm or kubectl, not in the file.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rendered: bool,
    /// From the `# Source:` comment of saved Helm output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<&'a str>,
}

impl<'a> Place<'a> {
    pub fn of(span: Span, input: &'a Input) -> Option<Self> {
        let file = input.file(span.source)?;
        let (start, end) = (file.source.position(span.start), file.source.position(span.end));
        Some(Self {
            file: file.source.name(),
            line: start.line,
            column: start.column,
            end_line: end.line,
            end_column: end.column,
            rendered: file.origin.is_rendered(),
            template: file.object_at(span).and_then(|object| object.helm_source()),
        })
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, line, column, .. } = self;
        write!(f, "{file}{}:{line}:{column}", if self.rendered { " (rendered)" } else { "" })
    }
}
