//! How values read. Every expectation here is also held against the real kubectl.

use std::io::Write;
use std::process::{Command, Stdio};

use portwarden_manifest::Problem;
use serde_json::{Value, json};

use crate::{HEAD, object, read};

fn accepted() -> Vec<(&'static str, Value)> {
    vec![
        (
            "s: [yes, y, N, on, Off, yEs, 'no']",
            json!([true, true, false, true, false, "yEs", "no"]),
        ),
        ("s: [~, Null, NULL, nULL, '']", json!([null, null, null, "nULL", ""])),
        (
            "s: [0644, 0o17, 0x1F, 0X1f, +0x1, 0b11, -0b11, 0b-1]",
            json!([420, 15, 31, 31, 1, 3, -3, -1]),
        ),
        ("s: [1_000, +5, 08, 0_8, 1__, -0, 0]", json!([1000, 5, 8, 8, 1, 0, 0])),
        (
            "s: [1e3, 80.0, 1., .5, -.5, .5_5, 1.5e300]",
            json!([1000, 80, 1, 0.5, -0.5, 0.55, 1.5e300]),
        ),
        (
            "s: [12e45678, 1:30, 2001-01-01, _1, ._5, 0x, +inf, 1.2.3]",
            json!(["12e45678", "1:30", "2001-01-01", "_1", "._5", "0x", "+inf", "1.2.3"]),
        ),
        (
            "s: [!!str 1, !!int '3', !!float 3, !!binary aGk=, !x 12, ! 12]",
            json!(["1", 3, 3, "hi", "12", "12"]),
        ),
        (
            "s: {1: a, yes: b, 0x10: c, 1.50: d}",
            json!({"1": "a", "true": "b", "16": "c", "1.5": "d"}),
        ),
        ("s: {a: {x: 1}, a: {z: 1}}", json!({"a": {"z": 1}})),
        ("b: &b {a: 1, c: 1}\ns: {<<: *b, a: 5}", json!({"a": 5, "c": 1})),
        ("b: &b {a: 1}\ns: {a: 0, <<: *b}", json!({"a": 1})),
        ("b: &b {a: 1}\nc: &c {a: 2, d: 2}\ns: {<<: [*b, *c]}", json!({"a": 1, "d": 2})),
        ("s: {'<<': {a: 1}, b: <<}", json!({"<<": {"a": 1}, "b": "<<"})),
        ("a: &p 1\nb: &p 2\ns: *p", json!(2)),
        ("s:\n  a:\n  b: 1", json!({"a": null, "b": 1})),
        ("s: [\n1,\n2\n]", json!([1, 2])),
        ("s: \"a\nb\"", json!("a b")),
        ("s:\tb", json!("b")),
        ("s: [a:b, {a:1}, \"a\":1]", json!(["a:b", {"a:1": null}, {"a": 1}])),
        ("s: |\n  a\n  ---\n  b", json!("a\n---\nb\n")),
        ("s: >-\r\n  a\r\n  b\r\n", json!("a b")),
        ("s: 1\n...\ns: 2", json!(1)),
        (r#"s: ["it\'s", "\\", 'a\']"#, json!(["it's", "\\", "a\\"])),
        ("s: \"a\"#b", json!("a")),
        ("s: [a]#b", json!(["a"])),
    ]
}

fn refused() -> Vec<(&'static str, Option<Problem>)> {
    vec![
        ("s: {~: a}", Some(Problem::Key)),
        ("s: {[a]: b}", Some(Problem::Key)),
        ("s: {{ .Values.s }}", Some(Problem::Key)),
        ("s: -.inf", Some(Problem::NotFinite)),
        ("s: {<<: 1}", Some(Problem::Merge)),
        ("s: !!int abc", Some(Problem::Tag)),
        ("s: &a [*a]", Some(Problem::Cycle)),
        ("--- {a: 1}", Some(Problem::Separator)),
        ("s: &a 1\n---\ns: *a", None),
        ("s: a\x1Bb", None),
        ("s:\n\t- a", None),
        ("s: a: b", None),
    ]
}

#[test]
fn values_read_as_in_kubernetes() {
    for (body, expected) in accepted() {
        assert_eq!(object(body).1.root().get("s").to_json(), expected, "{body}");
    }
}

#[test]
fn what_kubernetes_refuses_is_an_error() {
    for (body, expected) in refused() {
        let problems: Vec<_> = read(body).errors.into_iter().map(|error| error.problem).collect();
        match expected {
            Some(problem) => assert_eq!(problems, [problem], "{body}"),
            None => assert!(matches!(problems[..], [Problem::Yaml(_)]), "{body}: {problems:?}"),
        }
    }
}

fn kubectl_reads(body: &str) -> Option<Value> {
    let mut kubectl = Command::new("kubectl")
        .args(["label", "--local", "--filename=-", "--output=json", "a=b"])
        .env("KUBECONFIG", "/dev/null")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .expect("kubectl is on the PATH");
    write!(kubectl.stdin.take().unwrap(), "{HEAD}{body}").unwrap();
    let output = kubectl.wait_with_output().unwrap();
    output
        .status
        .success()
        .then(|| serde_json::from_slice::<Value>(&output.stdout).unwrap()["s"].take())
}

#[test]
#[ignore = "needs kubectl"]
fn kubectl_agrees() {
    for (body, expected) in accepted() {
        assert_eq!(kubectl_reads(body), Some(expected), "{body}");
    }
    for (body, _) in refused() {
        assert_eq!(kubectl_reads(body), None, "{body}");
    }
}
