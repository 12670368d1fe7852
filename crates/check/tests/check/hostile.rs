//! Input that is broken or made to be expensive.

use proptest::{collection::vec, prelude::*, sample::select};

use crate::support::{deployment, facts, findings, with_file};

const FRAGMENTS: &[&str] = &[
    "--listen",
    "port",
    "PORT",
    "=",
    ":",
    " ",
    "\n",
    "80",
    "$",
    "$(",
    "${",
    ")",
    "}",
    "{",
    "[",
    "]",
    "'",
    "\"",
    "\\",
    "`",
    "<<",
    ">",
    "&",
    ";",
    "#",
    "-",
    ",",
    ".",
    "é",
    "127.0.0.1",
    "::",
    "server {",
    "listen ",
    "if ",
    "sh -c ",
    "-D",
    "/",
    "_",
    "A",
    "env:",
    "bind",
    "enable",
];

fn noise() -> impl Strategy<Value = String> {
    vec(select(FRAGMENTS), 0..16).prop_map(|fragments| fragments.concat())
}

proptest! {
    #[test]
    fn no_text_makes_it_panic(text in noise(), name in noise(), file in select(&["a.yaml", "a.conf", "a.toml", "Corefile", "port"][..])) {
        let env = format!("env: [{{name: A, value: {text:?}}}, {{name: {name:?}, value: {text:?}}}]");
        for command in [format!("[sh, -c, {text:?}]"), format!("[app, {name:?}, {text:?}, '--listen=$(A)']")] {
            let yaml = with_file(file, &text, &format!("{env}, command: {command}, livenessProbe: {{tcpSocket: {{port: 80}}}}"));
            for span in findings(&yaml).iter().flat_map(|finding| &finding.locations).filter_map(|place| place.span) {
                prop_assert!(yaml.get(span.range()).is_some());
            }
        }
    }
}

#[test]
fn variables_that_double_each_other_end_as_unknown() {
    let doubling =
        (1..200).map(|level| format!("{{name: V{level}, value: '$(V{0})$(V{0})'}}", level - 1));
    let env = ["{name: V0, value: '8'}".to_owned()]
        .into_iter()
        .chain(doubling)
        .collect::<Vec<_>>()
        .join(", ");
    let facts = facts(&deployment(&[&format!("env: [{env}], args: ['--listen=:$(V199)']")]));
    assert!(facts.listening().is_empty());
}

#[test]
fn a_script_that_calls_itself_ends() {
    let yaml =
        with_file("run.sh", &"/etc/shop/run.sh &\n".repeat(2000), "command: [/etc/shop/run.sh]");
    assert!(facts(&yaml).listening().is_empty());
}
