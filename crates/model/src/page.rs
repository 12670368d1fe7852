//! A rule's manual page, which is written in the file that raises the rule.

use crate::Rule;

/// Defines `RULE` and its `PAGE` from a doc comment and a variant of [`Rule`].
///
/// The comment is Markdown: a one-line summary, the effect, the severity in bold, and a YAML example.
#[macro_export]
macro_rules! page {
    ($(#[doc = $line:literal])+ $name:ident) => {
        pub(crate) const RULE: $crate::Rule = $crate::Rule::$name;

        $(#[doc = $line])+
        pub const PAGE: $crate::Page = $crate::Page::new(RULE, &[$($line),+]);
    };
}

/// What `portwarden explain`, SARIF and `docs/rules.md` say about a rule.
#[derive(Debug)]
pub struct Page {
    /// The rule that it describes.
    pub rule: Rule,
    lines: &'static [&'static str],
}

impl Page {
    /// A page from the lines of a doc comment. Use [`page!`].
    pub const fn new(rule: Rule, lines: &'static [&'static str]) -> Self {
        Self { rule, lines }
    }

    /// One sentence.
    pub fn summary(&self) -> &'static str {
        self.lines.first().map_or("", |line| line.trim())
    }

    /// The whole page, starting with the summary.
    pub fn markdown(&self) -> String {
        self.lines.iter().flat_map(|line| [line.strip_prefix(' ').unwrap_or(line), "\n"]).collect()
    }
}
