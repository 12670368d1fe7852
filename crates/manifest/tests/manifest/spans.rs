//! Where values were written.

use portwarden_manifest::{Document, Node, Object, Position, Step};
use portwarden_model::{SourceId, Span};
use proptest::prelude::*;
use serde_json::json;

use crate::{object, source};

fn port_in(node: Node<'_>) -> std::ops::Range<usize> {
    let start = node.as_str().unwrap().rfind("8080").unwrap();
    start..start + 4
}

#[test]
fn a_part_of_a_string_is_found_in_every_style() {
    for body in [
        "s: 8080 é:8080",
        "s: 8080\n  é:8080",
        "s: '8080 it''s :8080'",
        "s: \"8080\\n\\u00e9\\\" \\\n  :8080\"",
        "s: |  # 8080\n  8080\n\n    listen: 8080\n",
        "s: |\r\n  \"8080\r\n  listen: 8080\"\r\n",
        "s: >-\n  8080\n  x 8080\n\nt: 1",
        "t: &a !!str 8080:8080\ns: *a",
    ] {
        let (source, object) = object(body);
        let node = object.root().get("s");
        let span = node.exact_span_of(port_in(node)).unwrap_or_else(|| panic!("{body}"));
        assert_eq!(span.start as usize, source.text().rfind("8080").unwrap(), "{body}");
        assert_eq!(source.slice(span), Some("8080"));
    }
}

#[test]
fn an_escaped_part_is_found_but_is_not_exact() {
    let (source, object) = object(r#"s: ":80\x380""#);
    let node = object.root().get("s");
    assert_eq!(source.slice(node.span_of(1..5).unwrap()), Some(r"80\x380"));
    assert_eq!(node.exact_span_of(1..5), None);
    assert_eq!(node.span_of(1..99), node.span());
}

#[test]
fn collections_end_with_their_last_value() {
    let (source, object) = object("s:\n  - a: [1, 2]\n    b: 'x' # c\n\n# d\nt: 1\n");
    let item = object.root().get("s").at(0);
    assert_eq!(source.slice(item.span().unwrap()), Some("a: [1, 2]\n    b: 'x'"));
    assert_eq!(source.slice(item.get("a").span().unwrap()), Some("[1, 2]"));
    assert_eq!(
        source.position(item.key("b").span().unwrap().start),
        Position { line: 6, column: 5 }
    );
}

#[test]
fn columns_count_characters() {
    for repeats in [1, 5000] {
        let (source, object) = object(&format!("\r\ns: [{}, 80]", "é😀".repeat(repeats)));
        let span = object.root().get("s").at(1).span().unwrap();
        assert_eq!(source.position(span.start), Position { line: 5, column: 7 + 2 * repeats });
    }
}

#[test]
fn an_embedded_file_leads_back_to_the_manifest() {
    let (source, object) = object("s: |\n  ---\n  web:\n    listen: ':8080'\n");
    let outer = object.root().get("s");
    let config = Document::parse(outer.as_str().unwrap()).unwrap();
    let inner = config.root().get("web").get("listen");
    let span = outer.span_of(inner.range_of(1..5).unwrap()).unwrap();
    assert_eq!((source.slice(span), source.position(span.start).line), (Some("8080"), 7));
    assert_eq!(inner.span(), None);
}

#[test]
fn rendered_values_keep_their_origin() {
    let (source, parent) = object("s: '--listen=:8080'");
    let (here, elsewhere) =
        (parent.root().get("s").span(), Some(Span { source: SourceId(9), start: 1, end: 2 }));
    let json = json!({"apiVersion": "v1", "kind": "Pod", "args": ["--listen=:8080", "--changed=8080", "x", "y"]});
    let rendered = parent.derive(&json, |path| match path {
        [Step::Key("args"), Step::Index(0 | 1)] => here,
        [Step::Key("args"), Step::Index(2)] => elsewhere,
        _ => None,
    });
    let args = rendered.root().get("args");
    assert_eq!(source.slice(args.at(0).span_of(10..14).unwrap()), Some("8080"));
    assert_eq!((args.at(1).span_of(10..14), args.at(1).exact_span_of(10..14)), (here, None));
    assert_eq!((args.at(2).span_of(0..1), args.at(3).span()), (elsewhere, None));
    assert_eq!(Object::from_json(&json).root().to_json(), json);
}

proptest! {
    #[test]
    fn json_strings_survive_both_parsers(before in any::<String>(), after in "[^8]*") {
        let value = format!("{before}8080{after}");
        let json = json!({"apiVersion": "v1", "kind": "X", "s": value, "n": [1.5, -2, true, null, {}]});
        let mut texts = vec![format!("{json:#}")];
        if !value.contains(|c: char| c.is_control() || c >= '\u{FFFE}') {
            texts.push(format!("# YAML\n{json}"));
        }
        for text in texts {
            let source = source(text);
            let contents = source.read();
            let root = contents.objects[0].root();
            prop_assert_eq!(&root.to_json(), &json);
            let span = root.get("s").exact_span_of(before.len()..before.len() + 4).unwrap();
            prop_assert_eq!(source.slice(span), Some("8080"));
        }
    }
}
