//! `docs/rules.md` is made of the rules' doc comments.

use std::{env, fmt::Write, fs};

use portwarden_check::Rule;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/rules.md");

const INTRODUCTION: &str = "\
<!-- Generated from crates/check/src/rules. Rewrite it with `UPDATE_DOCS=1 cargo test -p portwarden-check manual`. -->

# Rules

What is certain is an error, what is inferred is a warning, and what is unknown is passed over in silence.
`portwarden explain RULE` prints one of these pages. [Listeners](listeners.md) says how ports are found.

| Rule | Raised when |
|---|---|
";

#[test]
fn the_manual_is_current() {
    let mut manual = INTRODUCTION.to_owned();
    for rule in Rule::all() {
        writeln!(manual, "| [`{0}`](#{0}) | {1} |", rule.name(), rule.summary()).unwrap();
    }
    for rule in Rule::all() {
        write!(manual, "\n## {}\n\n{}", rule.name(), rule.page().replace("\n## ", "\n### "))
            .unwrap();
    }
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PATH, &manual).unwrap();
    }
    assert!(
        fs::read_to_string(PATH).unwrap() == manual,
        "docs/rules.md is stale; its first line says how to rewrite it"
    );
}

#[test]
fn every_page_has_a_summary_and_the_same_sections() {
    for rule in Rule::all() {
        assert!(rule.summary().ends_with('.'), "{}", rule.name());
        for section in ["## Why it matters", "## Severity", "## Example"] {
            assert!(rule.page().contains(section), "{} lacks {section}", rule.name());
        }
    }
}
