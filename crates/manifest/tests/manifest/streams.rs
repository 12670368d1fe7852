//! Streams, lists, encodings and limits.

use std::fmt::Write;

use portwarden_manifest::{Contents, DecodeError, MAX_DEPTH, Problem, Source};
use portwarden_model::SourceId;
use proptest::prelude::*;

use crate::{HEAD, read, source};

fn names(contents: &Contents) -> Vec<String> {
    contents.objects.iter().map(|object| object.reference().to_string()).collect()
}

#[test]
fn a_broken_document_has_its_line_and_spares_the_others() {
    let source = source(format!(
        "---\n{HEAD}--- # c\na: 1\nb: c: d\n---\n\n---\n# empty\n---\nx: 1\n---\n\u{FEFF}{HEAD}"
    ));
    let contents = source.read();
    assert_eq!(names(&contents), ["X/a", "X/a"]);
    assert_eq!(contents.others.len(), 1);
    let lines: Vec<_> =
        contents.errors.iter().map(|error| source.position(error.offset).line).collect();
    assert_eq!(lines, [7]);
}

#[test]
fn json_values_follow_one_another() {
    let pod =
        |name| format!(r#"{{"apiVersion":"v1","kind":"Pod","metadata":{{"name":"{name}"}}}}"#);
    let source = source(format!(
        "{}{}\n---\n{} # c\n---\n{}\n{{\"a\" 1}}",
        pod("a"),
        pod("b\\ud83d"),
        pod("c"),
        pod("d")
    ));
    let contents = source.read();
    assert_eq!(names(&contents), ["Pod/a", "Pod/b\u{FFFD}", "Pod/c", "Pod/d"]);
    assert_eq!(contents.errors[0].to_string(), "invalid JSON: expected `:`");
    assert_eq!(source.position(contents.errors[0].offset).line, 6);
}

#[test]
fn lists_are_flattened() {
    let text = "# Source: chart/templates/a.yaml\napiVersion: v1\nkind: List\nitems:\n\
                - {apiVersion: v1, kind: PodList, items: [{metadata: {name: a, namespace: b}}]}\n\
                - {apiVersion: batch/v1, kind: Job, metadata: {generateName: c-}}\n";
    let contents = source(text).read();
    assert_eq!(names(&contents), ["Pod/b/a", "Job/c-"]);
    assert_eq!((contents.objects[0].api_version(), contents.objects[1].group()), ("v1", "batch"));
    assert_eq!(contents.objects[1].helm_source(), Some("chart/templates/a.yaml"));
}

#[test]
fn every_encoding_reads_alike_and_is_written_back() {
    let text = format!("{HEAD}# é😀\r\n");
    let units = || "\u{FEFF}".encode_utf16().chain(text.encode_utf16());
    for bytes in [
        format!("\u{FEFF}{text}").into_bytes(),
        units().flat_map(u16::to_le_bytes).collect(),
        units().flat_map(u16::to_be_bytes).collect(),
        [HEAD.as_bytes(), b"# caf\xE9 \xEF\xBF\xBD \xF0\x9F\n"].concat(),
        [b"\xEF\xBB\xBF", HEAD.as_bytes(), b"# caf\xE9"].concat(),
    ] {
        let source = source(&bytes);
        assert_eq!(names(&source.read()), ["X/a"]);
        assert_eq!(source.encode(source.text()), Some(bytes));
    }
    assert_eq!(Source::decode(SourceId(0), "", b"a\0:\0").unwrap_err(), DecodeError::NotText);
    let lone_surrogate = source(b"\xFF\xFEa\0\x34\xD8");
    assert_eq!(lone_surrogate.encode(lone_surrogate.text()), None);
}

#[test]
fn limits_refuse_bombs() {
    let problem = |body: &str| read(body).errors.remove(0).problem;
    let mut bomb = "a0: &a0 [x]\n".to_owned();
    let mut chain = bomb.clone();
    for level in 1..=MAX_DEPTH {
        writeln!(bomb, "a{level}: &a{level} [*a{0}, *a{0}]", level - 1).unwrap();
        writeln!(chain, "a{level}: &a{level} [*a{}]", level - 1).unwrap();
    }
    assert_eq!(problem(&bomb), Problem::TooManyAliases);
    assert_eq!(problem(&chain), Problem::TooDeep);
    assert_eq!(problem(&format!("s: {}", "[".repeat(100_000))), Problem::TooDeep);
    assert_eq!(
        problem(&format!("---\n{{\"a\":{}{}}}", "[".repeat(100_000), "]".repeat(100_000))),
        Problem::TooDeep
    );
}

#[test]
fn errors_never_quote_the_input() {
    for body in [
        "s: *hunter2",
        "s: !!int hunter2",
        "s: \"hunter2",
        "s: @hunter2",
        "--- hunter2",
        "s: !h!unter2 a",
    ] {
        let message = read(body).errors[0].to_string();
        assert!(!message.contains("unter2") && !message.contains('@'), "{message}");
    }
}

proptest! {
    #[test]
    fn no_input_panics(text in r#"(---|\.\.\.|[\n\r\t :,#|>?'"\\{}\[\]é-]|<<|&a|\*a|!!int|a|1|: |\n  ){0,40}"#) {
        let source = source(&text);
        let contents = source.read();
        for error in &contents.errors {
            prop_assert!(source.line(source.position(error.offset).line).is_some());
        }
        for document in &contents.others {
            document.root().to_json();
            prop_assert!(source.slice(document.root().span().unwrap()).is_some());
        }
    }
}
