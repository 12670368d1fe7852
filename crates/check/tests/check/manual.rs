//! `docs/rules.md` is made of the rules' doc comments.

use std::fmt::Write;

use portwarden_check::Page;
use portwarden_manual::generated;

const INTRODUCTION: &str = "\
<!-- Generated from crates/check/src/rules. `cargo xtask docs` rewrites it. -->
<!-- Run by: crates/portwarden/tests/cli/manual/rules.rs -->

# Rules

What is certain is an error, what is inferred is a warning, and what is unknown is passed over in silence.
`portwarden explain RULE` prints one of these pages. [Listeners](listeners.md) says how ports are found.

| Rule | Raised when |
|---|---|
";

#[test]
fn the_manual_is_current() {
    let mut manual = INTRODUCTION.to_owned();
    for rule in Page::all() {
        writeln!(manual, "| [`{0}`](#{0}) | {1} |", rule.name(), rule.summary()).unwrap();
    }
    for rule in Page::all() {
        write!(manual, "\n## {}\n\n{}", rule.name(), rule.page().replace("\n## ", "\n### "))
            .unwrap();
    }
    generated::file("docs/rules.md", &manual);
}

#[test]
fn every_page_has_a_summary_and_the_same_sections() {
    for rule in Page::all() {
        assert!(rule.summary().ends_with('.'), "{}", rule.name());
        for section in ["## Why it matters", "## Severity", "## Example"] {
            assert!(rule.page().contains(section), "{} lacks {section}", rule.name());
        }
    }
}
