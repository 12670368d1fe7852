//! JUnit XML: a test case for each finding, and a skipped one for each thing that was not checked.

use portwarden_model::Severity;

use super::inert::markup;
use super::{Entry, Report, entries};
use crate::input::Input;

pub fn document(report: &Report, input: &Input, fails: impl Fn(Severity) -> bool) -> String {
    let entries = entries(&report.raised, input);
    let mut cases: Vec<_> =
        entries.iter().map(|entry| finding(entry, fails(entry.severity))).collect();
    for unchecked in &report.unchecked {
        let body = format!("<skipped message=\"{}\"/>", markup(&unchecked.reason));
        cases.push(case("not-checked", &unchecked.to_string(), "", &body));
    }
    if entries.is_empty() {
        // Some systems take a report with no test for a failure.
        let summary = markup(report.summary.sentences(&report.unchecked).trim_end());
        cases.push(case(
            "portwarden",
            "no faults",
            "",
            &format!("<system-out>{summary}</system-out>"),
        ));
    }
    let (tests, skipped) = (cases.len(), report.unchecked.len());
    let failures = entries.iter().filter(|entry| fails(entry.severity)).count();
    let totals = format!(r#"name="portwarden" tests="{tests}" failures="{failures}" errors="0""#);
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n  <testsuite {totals} skipped=\"{skipped}\">\n{}  </testsuite>\n</testsuites>\n",
        cases.concat(),
    )
}

fn finding(entry: &Entry<'_>, fails: bool) -> String {
    let details = markup(&entry.details());
    let body = if fails {
        let (severity, message) = (entry.severity, markup(entry.message));
        format!(r#"<failure type="{severity}" message="{message}">{details}</failure>"#)
    } else {
        format!("<system-out>{details}</system-out>")
    };
    match entry.primary() {
        Some(place) => {
            let attributes = format!(" file=\"{}\" line=\"{}\"", markup(place.file), place.line);
            case(entry.rule, &format!("{place}: {}", entry.message), &attributes, &body)
        }
        None => case(entry.rule, entry.message, "", &body),
    }
}

fn case(class: &str, name: &str, attributes: &str, body: &str) -> String {
    format!(
        "    <testcase classname=\"{class}\" name=\"{}\"{attributes}>\n      {body}\n    </testcase>\n",
        markup(name)
    )
}
