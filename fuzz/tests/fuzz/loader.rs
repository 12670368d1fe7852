//! Bytes to documents.

use portwarden_fuzz::{Target, files};
use portwarden_manifest::{Node, Source};
use serde_json::Value;

use crate::source;

const SEEDS: &[&[u8]] = &[
    b"a: &x {b: [1, -0x1F, 0o17, 1_000, .5e3, ~, yes]}\n<<: [*x, {c: !!binary aGk=}]\n? d\n: !!int '7'\n",
    b"a: |+\n  one\n\n   two\nb: >-\n  folded\n  text\nc: plain\n  over lines # comment\nd: 'it''s'\n",
    b"a: \"\\x41\\u00e9\\U0001D11E\\N\\\n  b\" #c\n--- # next\n# Source: chart/a.yaml\n- - 1\n  - k: v\n...\n",
    b"%YAML 1.1\n---\nkind: PodList\napiVersion: v1\nitems:\n- &a {metadata: {name: a}}\n- *a\n",
    br#"{"a": [1, -2.5e3, true, null, {"b": "\ud834\udd1e\n\"\/"}], "": {}, "a\u0000": 18446744073709551615}"#,
    br#"{"apiVersion": "v1", "kind": "A"} {"apiVersion": "v1", "kind": "B", "x": false}"#,
    b"\xef\xbb\xbfa: caf\xe9\r\nb: \xef\xbf\xbd\r\n",
    b"\xff\xfea\0:\0 \0\x34\xd8\x1e\xdd\n\0",
];

portwarden_fuzz::targets!(yaml_and_json, manifests);

fn yaml_and_json() -> Target {
    Target::bytes(SEEDS.iter().copied(), load)
}

fn manifests() -> Target {
    Target::bytes(files(&["crates/check/tests/cases", "fuzz/seeds/styles"]), load)
}

/// `fuzz/seeds/styles/NAME.STYLE.yaml` holds the objects of `fuzz/seeds/fix/NAME.yaml`.
#[test]
fn every_style_reads_as_the_same_objects() {
    let objects = |bytes: &Vec<u8>| -> Vec<Value> {
        let contents = source(bytes).unwrap().read();
        assert_eq!(contents.errors, []);
        contents.objects.iter().map(|object| object.root().to_json()).collect()
    };
    let mut styled: Vec<_> = files(&["fuzz/seeds/styles"]).iter().map(objects).collect();
    styled.dedup();
    assert_eq!(styled, files(&["fuzz/seeds/fix"]).iter().map(objects).collect::<Vec<_>>());
}

fn load(bytes: &[u8]) -> Option<Vec<String>> {
    let source = source(bytes)?;
    assert!(source.encode(source.text()).is_none_or(|again| again == bytes), "bytes are lost");
    let contents = source.read();
    let objects = contents.objects.iter().map(portwarden_manifest::Object::root);
    let roots: Vec<_> =
        objects.chain(contents.others.iter().map(|document| document.root())).collect();
    for root in &roots {
        assert_spans(*root, &source);
    }
    if let Ok(json @ Value::Object(_)) = serde_json::from_str(source.text())
        && let [root] = roots[..]
        && json.get("kind").is_none()
    {
        assert!(is_same(&root.to_json(), &json), "serde_json reads {json}");
    }
    let errors = contents.errors.iter().map(|error| {
        assert!(source.line(source.position(error.offset).line).is_some());
        error.to_string()
    });
    Some(errors.collect())
}

fn assert_spans(node: Node<'_>, source: &Source) {
    assert!(node.span().is_some_and(|span| source.slice(span).is_some()), "{node:?} is misplaced");
    let text = node.as_str().unwrap_or_default();
    for part in [0..text.len(), text.floor_char_boundary(text.len() / 2)..text.len()] {
        assert!(node.span_of(part.clone()).is_some_and(|span| source.slice(span).is_some()));
        assert!(
            node.exact_span_of(part.clone())
                .is_none_or(|span| source.slice(span) == text.get(part))
        );
    }
    for child in node.items().chain(node.keys()).chain(node.entries().map(|(_, value)| value)) {
        assert_spans(child, source);
    }
}

/// Kubernetes does not tell `1.0` from `1`, and `serde_json` may round the last digit another way.
fn is_same(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Number(a), Value::Number(b)) => {
            let [a, b] = [a, b].map(|number| number.as_f64().unwrap());
            (a - b).abs() <= b.abs() * 1e-12
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_same(a, b)))
        }
        _ => ours == theirs,
    }
}
